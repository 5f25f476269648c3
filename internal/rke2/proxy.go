package rke2

import (
	"bytes"
	"slices"
	"strings"
)

// proxyBaseKey records the part of NO_PROXY that does not come from the list of nodes.
const proxyBaseKey = "# Without the nodes: "

// ProxyPath is the environment file that the role's unit reads.
func ProxyPath(role Role) string { return "/etc/default/" + role.Unit() }

// ProxyFile renders the unit's proxy environment. It may hold a password, so only root reads it.
func ProxyFile(role Role, httpProxy, httpsProxy string, noProxy, noProxyNodes []string) File {
	var out strings.Builder
	out.WriteString(Header)
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
	set := func(name, value string) {
		if value != "" {
			out.WriteString(name + `="` + escape.Replace(value) + "\"\n")
		}
	}
	set("HTTP_PROXY", httpProxy)
	set("HTTPS_PROXY", httpsProxy)
	out.WriteString(proxyBaseKey + strings.Join(strings.Fields(strings.Join(noProxy, ",")), " ") + "\n")
	set("NO_PROXY", strings.Join(slices.Concat(noProxy, noProxyNodes), ","))
	return File{Path: ProxyPath(role), Mode: 0o600, Content: []byte(out.String())}
}

// SameProxyButForNodes reports whether two proxy files differ at most in the nodes that NO_PROXY lists.
func SameProxyButForNodes(a, b []byte) bool {
	beforeNoProxy := func(content []byte) []byte {
		head, _, _ := bytes.Cut(content, []byte("\nNO_PROXY="))
		return bytes.TrimSpace(head)
	}
	return bytes.Contains(a, []byte(proxyBaseKey)) && bytes.Equal(beforeNoProxy(a), beforeNoProxy(b))
}
