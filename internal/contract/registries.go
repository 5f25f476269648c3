package contract

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

const dockerHub = "docker.io"

// imageRepos pairs Kubespray's variables with the registries that they stand in for.
var imageRepos = [][2]string{
	{"docker_image_repo", dockerHub}, {"kube_image_repo", "registry.k8s.io"}, {"gcr_image_repo", "gcr.io"},
	{"quay_image_repo", "quay.io"}, {"github_image_repo", "ghcr.io"},
}

// registries gathers one node's registries.yaml from all of Kubespray's spellings.
type registries struct {
	rke2.Registries
	r *reader
	// credited names the variable that gave each host its credentials.
	credited map[string]string
}

func (t *translator) readRegistries(r *reader, node *spec.Node) rke2.Registries {
	g := &registries{r: r, credited: map[string]string{}}
	g.readPlainMirrors("containerd_registries", false)
	g.readPlainMirrors("containerd_insecure_registries", true)
	g.readMirrors()
	g.readImageRepos()
	for _, e := range r.entriesOf("containerd_registry_auth", "registry", "username", "password", "auth") {
		if e.require("registry") && (e.has("auth") || e.require("username", "password")) {
			g.credit(e, registryHost(e.text("registry", table.Text)), e.credentials())
		}
	}
	g.readNative()
	g.warnOfIdleCredentials()
	for _, host := range slices.Sorted(maps.Keys(g.Configs)) {
		tls := g.Configs[host].TLS
		node.Preparation.RequiredFiles = appendNew(node.Preparation.RequiredFiles, tls.CAFile, tls.CertFile, tls.KeyFile)
	}
	return g.Registries
}

// registryHost returns the host and port of a URL, or of an image name's start.
func registryHost(text string) string {
	if _, rest, found := strings.Cut(text, "://"); found {
		text = rest
	}
	host, _, _ := strings.Cut(text, "/")
	return host
}

func (g *registries) mirror(registry string, change func(*rke2.Mirror)) {
	if g.Mirrors == nil {
		g.Mirrors = map[string]rke2.Mirror{}
	}
	if registry == "_default" {
		registry = "*"
	}
	mirror := g.Mirrors[registry]
	change(&mirror)
	g.Mirrors[registry] = mirror
}

func (g *registries) config(host string, change func(*rke2.RegistryConfig)) {
	config := g.Configs[host]
	if change(&config); config == (rke2.RegistryConfig{}) {
		return
	}
	if g.Configs == nil {
		g.Configs = map[string]rke2.RegistryConfig{}
	}
	g.Configs[host] = config
}

// addEndpoint returns the endpoint's host, or nothing for a bad one.
func (g *registries) addEndpoint(e entry, registry, endpoint string) string {
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http" {
		e.refuse("an endpoint of %s is no HTTP(S) URL without credentials", registry).instead("Credentials go into containerd_registry_auth.")
		return ""
	}
	endpoint = strings.TrimRight(endpoint, "/")
	if endpoint != "https://"+registry && (registry != dockerHub || endpoint != "https://registry-1.docker.io") ||
		len(g.Mirrors[registry].Endpoints) > 0 {
		g.mirror(registry, func(m *rke2.Mirror) { m.Endpoints = appendNew(m.Endpoints, endpoint) })
	}
	return u.Host
}

func (g *registries) credit(e entry, host string, auth rke2.RegistryAuth) {
	if auth == (rke2.RegistryAuth{}) {
		return
	}
	g.credited[host] = e.variable
	g.config(host, func(c *rke2.RegistryConfig) { c.Auth = auth })
}

func (e entry) credentials() rke2.RegistryAuth {
	auth := rke2.RegistryAuth{Username: e.text("username", table.Text), Password: e.secret("password"), Auth: e.secret("auth"),
		IdentityToken: e.secret("identity_token")}
	if plain, err := base64.StdEncoding.DecodeString(auth.Auth); auth.Auth != "" && (err != nil || !strings.Contains(string(plain), ":")) {
		e.refuse("auth must be the base64 of user:password")
	}
	return auth
}

// readPlainMirrors reads the maps of registry to URLs that Kubespray had up to 2.23, and the older list of hosts.
func (g *registries) readPlainMirrors(name string, insecure bool) {
	data := spelled(g.r.get(name).data)
	if hosts, isList := data.([]any); isList {
		byHost := tree{}
		for _, host := range hosts {
			byHost[registryHost(flagText(host))] = host
		}
		data = byHost
	}
	e := entry{r: g.r, variable: name}.child("", data, nil)
	for _, registry := range e.keys() {
		for _, endpoint := range e.words(registry) {
			if host := g.addEndpoint(e, registry, endpoint); insecure && host != "" {
				g.config(host, func(c *rke2.RegistryConfig) { c.TLS.InsecureSkipVerify = true })
			}
		}
	}
}

func (g *registries) readMirrors() {
	for _, e := range g.r.entriesOf("containerd_registries_mirrors", "prefix", "server", "mirrors", "rewrite") {
		if !e.require("prefix") {
			continue
		}
		registry := e.text("prefix", table.Text)
		if registryHost(registry) != registry {
			e.refuse("prefix must be a registry's host, without a scheme or a path")
		}
		keys := []string{"host", "capabilities", "skip_verify", "override_path", "ca", "client", "header", "dial_timeout"}
		for _, mirror := range e.entries("mirrors", keys...) {
			if mirror.require("host") {
				g.readMirror(mirror, registry)
			}
		}
		if server := e.text("server", table.Text); server != "" {
			g.addEndpoint(e, registry, server)
		}
		g.addRewrites(e, registry)
	}
}

func (g *registries) readMirror(e entry, registry string) {
	if can := e.words("capabilities"); can != nil && (!slices.Contains(can, "pull") || !slices.Contains(can, "resolve")) {
		e.refuse("RKE2 lets every mirror both pull and resolve tags, which these forbid").instead("List pull and resolve, or remove the mirror.")
	}
	if e.has("dial_timeout") {
		e.refuse("registries.yaml has no dial_timeout").instead("Remove the key.")
	}
	// containerd appends /v2 to a path unless told not to; RKE2 takes any path as it is.
	endpoint := strings.TrimRight(e.text("host", table.Text), "/")
	if !strings.HasSuffix(endpoint, registryHost(endpoint)) && !e.on("override_path") && !strings.HasSuffix(endpoint, "/v2") {
		endpoint += "/v2"
	}
	host := g.addEndpoint(e, registry, endpoint)
	tls := rke2.RegistryTLS{InsecureSkipVerify: e.on("skip_verify")}
	if authorities := e.words("ca"); len(authorities) > 1 {
		e.refuse("registries.yaml takes one CA file for a host").instead("Put the certificates into one file.")
	} else if len(authorities) == 1 {
		tls.CAFile = authorities[0]
	}
	switch pair := leaves(spelled(e.fields["client"])); len(pair) {
	case 0:
	case 1, 2: // one file may hold both
		tls.CertFile, tls.KeyFile = pair[0], cmp.Or(pair[len(pair)-1], pair[0])
	default:
		e.refuse("registries.yaml takes one client certificate for a host").instead("Keep one pair of certificate and key.")
	}
	g.addTLS(e, host, tls)

	headers := e.entry("header")
	for _, name := range headers.keys() {
		text := strings.Join(headers.words(name), " ")
		g.r.t.keepSecret(text)
		if encoded, basic := strings.CutPrefix(text, "Basic "); basic && strings.EqualFold(name, "Authorization") {
			headers.fields = merged(headers.fields, tree{"auth": encoded})
			g.credit(e, host, rke2.RegistryAuth{Auth: headers.credentials().Auth})
		} else {
			headers.refuse("registries.yaml can send no header but Basic authorization, so not this %s", name).instead("Remove it.")
		}
	}
}

func (g *registries) addTLS(e entry, host string, tls rke2.RegistryTLS) {
	for _, file := range []string{tls.CAFile, tls.CertFile, tls.KeyFile} {
		if file != "" && !strings.HasPrefix(file, "/") {
			e.refuse("certificates and keys must be absolute paths on the nodes")
		}
	}
	if (tls.CertFile == "") != (tls.KeyFile == "") {
		e.refuse("needs both cert_file and key_file")
	}
	g.config(host, func(c *rke2.RegistryConfig) {
		c.TLS = rke2.RegistryTLS{
			CAFile: cmp.Or(tls.CAFile, c.TLS.CAFile), CertFile: cmp.Or(tls.CertFile, c.TLS.CertFile), KeyFile: cmp.Or(tls.KeyFile, c.TLS.KeyFile),
			InsecureSkipVerify: tls.InsecureSkipVerify || c.TLS.InsecureSkipVerify,
		}
	})
}

func (g *registries) addRewrites(e entry, registry string) {
	rewrites := e.entry("rewrite")
	for _, pattern := range rewrites.keys() {
		if _, err := regexp.Compile(pattern); err != nil {
			rewrites.refuse("%v", err)
		}
	}
	if rewrites.fields != nil {
		g.mirror(registry, func(m *rke2.Mirror) { m.Rewrite = rewrites.texts() })
	}
}

// readImageRepos turns a replaced registry into a mirror. Its path goes into the endpoint,
// since a rewrite would also bend the registry's other mirrors.
func (g *registries) readImageRepos() {
	for _, pair := range imageRepos {
		name, registry := pair[0], pair[1]
		host, folder, _ := strings.Cut(strings.Trim(g.r.Text(name), "/"), "/")
		formerly := registry == "registry.k8s.io" && (host == "k8s.gcr.io" || host == "gcr.io")
		if host == "" || host == registry || formerly || registry == dockerHub && folder == "" {
			continue
		}
		if strings.HasSuffix(host, ":") {
			g.r.refuse(name, "must be a registry such as registry.example.org:5000/folder, without a scheme")
			continue
		}
		endpoint := "https://" + host
		if slices.Contains(g.Mirrors[host].Endpoints, "http://"+host) {
			endpoint = "http://" + host
		}
		if folder != "" {
			endpoint += "/v2/" + folder
		}
		g.addEndpoint(entry{r: g.r, variable: name}, registry, endpoint)
	}
}

// readNative lays rke2_registries over the rest: its endpoints replace a registry's others.
func (g *registries) readNative() {
	native := g.r.entryOf("rke2_registries", "mirrors", "configs")
	mirrors, configs := native.entry("mirrors"), native.entry("configs")
	for _, registry := range mirrors.keys() {
		e := mirrors.entry(registry, "endpoint", "rewrite")
		g.mirror(registry, func(m *rke2.Mirror) { // an empty entry has a meaning for the embedded registry
			if e.has("endpoint") {
				m.Endpoints = nil
			}
		})
		for _, endpoint := range e.words("endpoint") {
			g.addEndpoint(e, registry, endpoint)
		}
		g.addRewrites(e, registry)
	}
	for _, host := range configs.keys() {
		e := configs.entry(host, "auth", "tls")
		g.credit(e, host, e.entry("auth", "username", "password", "auth", "identity_token").credentials())
		tls := e.entry("tls", "ca_file", "cert_file", "key_file", "insecure_skip_verify")
		g.addTLS(tls, host, rke2.RegistryTLS{
			CAFile: tls.text("ca_file", table.Text), CertFile: tls.text("cert_file", table.Text), KeyFile: tls.text("key_file", table.Text),
			InsecureSkipVerify: tls.on("insecure_skip_verify"),
		})
	}
}

// warnOfIdleCredentials catches credentials keyed by the wrong host: RKE2 looks them up by the one that it contacts.
func (g *registries) warnOfIdleCredentials() {
	if len(g.credited) == 0 {
		return
	}
	contacted := []string{"*", registryHost(g.r.Text("docker_image_repo")), "registry-1.docker.io"}
	for _, mirror := range g.Mirrors {
		contacted = append(contacted, pick.Map(mirror.Endpoints, registryHost)...)
	}
	for _, host := range slices.Sorted(maps.Keys(g.credited)) {
		switch mirrors := g.Mirrors[host].Endpoints; {
		case len(mirrors) > 0 && !slices.ContainsFunc(mirrors, func(e string) bool { return g.credited[registryHost(e)] != "" }):
			g.r.warn(g.credited[host], "the credentials for %s are not sent to its mirror %s", host, registryHost(mirrors[0])).
				instead("If they are the mirror's, key them by the mirror's host.")
		case len(mirrors) == 0 && !slices.Contains(contacted, host):
			g.r.warn(g.credited[host],
				"the credentials for %s match no mirror's endpoint, so they serve only images whose names start with that host", host).
				instead("If they are a mirror's, spell its host and port as in its endpoint.")
		}
	}
}
