package adopt

import (
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// compareRegistries matters only where drover would write the file. Otherwise it stays as it is.
func (c *comparer) compareRegistries(n Node) {
	file, exists := n.Live.Files[rke2.RegistriesPath]
	var live rke2.Registries
	if !exists || yaml.Unmarshal(file.Content, &live) != nil || live.Empty() {
		return
	}
	if n.Registries.Empty() {
		c.change("%s is left as it is, and nodes that join later get none unless rke2_registries is set", rke2.RegistriesPath)
		return
	}
	mirrors, configs := map[string]any{}, map[string]any{}
	for registry, mirror := range live.Mirrors {
		if _, kept := n.Registries.Mirrors[registry]; !kept {
			mirrors[registry] = mirror
		}
	}
	for host, config := range live.Configs {
		wanted := n.Registries.Configs[host]
		if (config.Auth != rke2.RegistryAuth{} && wanted.Auth == rke2.RegistryAuth{}) ||
			(config.TLS != rke2.RegistryTLS{} && wanted.TLS == rke2.RegistryTLS{}) {
			configs[host] = registryConfig(host, config)
		}
	}
	lost := map[string]any{"mirrors": mirrors, "configs": configs}
	maps.DeleteFunc(lost, func(_ string, entries any) bool { return len(entries.(map[string]any)) == 0 })
	if len(lost) > 0 {
		c.Lines.set(n, ofHost, "rke2_registries", lost, "what "+rke2.RegistriesPath+" has and the inventory lacks")
	}
}

func registryConfig(host string, config rke2.RegistryConfig) map[string]any {
	entry, auth := map[string]any{}, map[string]any{}
	for key, text := range map[string]string{
		"password": config.Auth.Password, "auth": config.Auth.Auth, "identity_token": config.Auth.IdentityToken,
	} {
		if text != "" {
			auth[key] = vaulted(host + "-" + key)
		}
	}
	if config.Auth.Username != "" {
		auth["username"] = literal(config.Auth.Username)
	}
	if len(auth) > 0 {
		entry["auth"] = auth
	}
	if config.TLS != (rke2.RegistryTLS{}) {
		entry["tls"] = config.TLS
	}
	return entry
}

// compareEnvironment looks at the unit's environment file, which drover writes where the inventory has a proxy.
func (c *comparer) compareEnvironment(n Node) {
	file := rke2.ProxyPath(n.Role)
	live := map[string]string{}
	for line := range strings.Lines(string(n.Live.Files[file].Content)) {
		if name, value, found := strings.Cut(strings.TrimSpace(line), "="); found && !strings.HasPrefix(name, "#") {
			live[strings.ToUpper(strings.TrimSpace(name))] = strings.Trim(value, `"' `)
		}
	}
	if len(live) == 0 {
		return
	}
	if n.Proxy.HTTP == "" && n.Proxy.HTTPS == "" {
		if slices.ContainsFunc(slices.Collect(maps.Keys(live)), func(name string) bool { return !keptInSiteFile(n, name) }) {
			c.change("%s is left as it is, and nodes that join later get none", file)
		}
		return
	}
	for _, proxy := range [][2]string{{"http_proxy", n.Proxy.HTTP}, {"https_proxy", n.Proxy.HTTPS}} {
		var value any = literal(live[strings.ToUpper(proxy[0])])
		if strings.Contains(live[strings.ToUpper(proxy[0])], "@") {
			value = vaulted(proxy[0])
		}
		if value != literal("") && proxy[1] == "" {
			c.Lines.set(n, ofHost, proxy[0], value, "from "+file)
		}
	}
	exempt := rke2.Config{"": live["NO_PROXY"]}.Words("")
	if !c.given(n, "no_proxy") && slices.ContainsFunc(exempt, func(item string) bool {
		return !slices.Contains(n.Proxy.NoProxy, item) && !slices.Contains(n.Proxy.NoProxyNodes, item)
	}) {
		c.Lines.set(n, ofHost, "additional_no_proxy", literal(strings.Join(exempt, ",")), "from "+file)
	}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(live)), func(name string) bool {
		return slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}, name) || keptInSiteFile(n, name)
	})
	if len(others) > 0 {
		c.obstacle(n, "drover would write its proxy settings over %s, which also sets %s.\n"+
			"Move those lines to /etc/sysconfig/%s, which the unit reads too.", file, words.List(others), n.Role.Unit())
	}
}

// EnvironmentPath is where an import puts the rest of the unit's environment, which a drop-in then has the unit read.
const EnvironmentPath = rke2.ConfigDir + "/environment"

func keptInSiteFile(n Node, name string) bool {
	return slices.ContainsFunc(n.Site.Files, func(file spec.SiteFile) bool {
		return file.Dest == EnvironmentPath && strings.Contains("\n"+strings.ToUpper(string(file.Content)), "\n"+name+"=")
	})
}
