package rke2

import "strings"

// Registries is the content of registries.yaml.
type Registries struct {
	// Mirrors is keyed by the registry that an image names, or "*".
	Mirrors map[string]Mirror `yaml:"mirrors,omitempty"`
	// Configs is keyed by the host[:port] that is actually contacted.
	Configs map[string]RegistryConfig `yaml:"configs,omitempty"`
}

// Mirror lists where to pull a registry's images from.
type Mirror struct {
	Endpoints []string          `yaml:"endpoint,omitempty"`
	Rewrite   map[string]string `yaml:"rewrite,omitempty"`
}

type RegistryConfig struct {
	Auth RegistryAuth `yaml:"auth,omitempty"`
	TLS  RegistryTLS  `yaml:"tls,omitempty"`
}

type RegistryAuth struct {
	Username      string `yaml:"username,omitempty"`
	Password      string `yaml:"password,omitempty"`
	Auth          string `yaml:"auth,omitempty"`
	IdentityToken string `yaml:"identity_token,omitempty"`
}

// RegistryTLS names files on the node.
type RegistryTLS struct {
	CAFile             string `yaml:"ca_file,omitempty"`
	CertFile           string `yaml:"cert_file,omitempty"`
	KeyFile            string `yaml:"key_file,omitempty"`
	InsecureSkipVerify bool   `yaml:"insecure_skip_verify,omitempty"`
}

func (r Registries) Empty() bool { return len(r.Mirrors) == 0 && len(r.Configs) == 0 }

func (r Registries) File() (File, error) { return YAMLFile(RegistriesPath, r) }

// ContainerdTemplate renders the template that appends TOML tables to RKE2's own containerd configuration.
// The tables stay text: braces in them are not template actions.
func ContainerdTemplate(data DataDir, tables string) File {
	text := Header + "{{ template \"base\" . }}\n" + strings.ReplaceAll(tables, "{{", `{{ "{{" }}`)
	return File{Path: data.Join("agent/etc/containerd/config-v3.toml.tmpl"), Mode: 0o600, Content: []byte(text)}
}
