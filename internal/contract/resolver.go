package contract

import (
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// addResolver gives the kubelet the file that CoreDNS, the cache and pods on the host's network inherit.
func (r *reader) addResolver(node *spec.Node, s settings) {
	servers, own := r.addresses("upstream_dns_servers"), r.Text("kube_resolv_conf")
	if own == "/etc/resolv.conf" {
		own = ""
	}
	if len(servers) == 0 {
		s.setAny(table.Config, "resolv-conf", own)
		node.Preparation.RequiredFiles = appendNew(node.Preparation.RequiredFiles, own)
		if r.given("searchdomains") {
			r.warn("searchdomains", "drover leaves the hosts' resolver alone, and writes one for pods only with upstream_dns_servers").
				instead("Set upstream_dns_servers, or put the domains into the hosts' own resolver.")
		}
		return
	}
	if own != "" {
		r.warn("kube_resolv_conf", "upstream_dns_servers takes its place").instead("Keep one of the two.")
	}
	if len(servers) > mostNameservers {
		r.warn("upstream_dns_servers", "a resolver file holds three servers, so %s is left out", strings.Join(servers[mostNameservers:], ", "))
	}
	text := rke2.Header + "nameserver " + strings.Join(servers[:min(len(servers), mostNameservers)], "\nnameserver ") + "\n"
	if domains := r.Words("searchdomains"); domains != nil {
		text += "search " + strings.Join(domains, " ") + "\n"
	}
	node.ExtraFiles = append(node.ExtraFiles, rke2.File{Path: resolverPath, Mode: 0o644, Content: []byte(text)})
	s.set(table.Config, "resolv-conf", resolverPath)
}
