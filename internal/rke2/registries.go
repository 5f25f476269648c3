package rke2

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

// RegistryConfig says how to talk to one registry host.
type RegistryConfig struct {
	Auth RegistryAuth `yaml:"auth,omitempty"`
	TLS  RegistryTLS  `yaml:"tls,omitempty"`
}

// RegistryAuth holds a registry's credentials.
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

// Empty reports whether there is nothing to write.
func (r Registries) Empty() bool { return len(r.Mirrors) == 0 && len(r.Configs) == 0 }

// File renders registries.yaml.
func (r Registries) File() (File, error) { return YAMLFile(RegistriesPath, r) }
