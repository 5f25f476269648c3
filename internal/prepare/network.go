package prepare

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

const (
	networkManagerDir  = "/etc/NetworkManager/conf.d"
	networkManagerPath = networkManagerDir + "/zz-drover-cni.conf"
)

// cniInterfaces are the names that the CNIs, kube-proxy and node-local DNS give their interfaces.
var cniInterfaces = []string{
	"cali*", "tunl*", "vxlan.calico", "vxlan-v6.calico", "wireguard.cali", "wg-v6.cali",
	"flannel*", "cni0", "cilium_*", "lxc*", "kube-ipvs0", "nodelocaldns",
}

// IsCNIInterface reports whether an interface is one that the cluster itself makes.
func IsCNIInterface(name string) bool {
	return slices.ContainsFunc(append([]string{"bpfin.cali", "bpfout.cali"}, cniInterfaces...), func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // the patterns are sound
		return matches
	})
}

// networkManager adds to the host's own list of unmanaged devices. NetworkManager would otherwise drop the CNI's routes.
func (n *Needs) networkManager() {
	content := rke2.Header + "[keyfile]\nunmanaged-devices+=interface-name:" + strings.Join(cniInterfaces, ";interface-name:") + "\n"
	n.add(Setting{
		Name:  "keep NetworkManager off the CNI's interfaces",
		Check: fmt.Sprintf("[ ! -d %s ] || [ -f %s ]", networkManagerDir, networkManagerPath),
		Apply: remote.WriteFileScript(networkManagerPath, 0o644, []byte(content)) +
			"if systemctl is-active --quiet NetworkManager; then systemctl reload NetworkManager; fi",
	})
}

// ExportProxy is shell text that points downloads at the node's proxy.
func ExportProxy(proxy spec.Proxy) string {
	var text strings.Builder
	export := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&text, "export %s=%s\n", name, shell.Quote(value))
		}
	}
	export("http_proxy", proxy.HTTP)
	export("https_proxy", proxy.HTTPS)
	export("no_proxy", strings.Join(slices.Concat(proxy.NoProxy, proxy.NoProxyNodes), ","))
	export("CURL_CA_BUNDLE", proxy.CAFile)
	return text.String()
}

// TrustMeanwhile is shell text after which curl also trusts those CAs, until the script ends.
func TrustMeanwhile(cas string) string {
	if cas == "" {
		return ""
	}
	return script("trust-meanwhile", shell.Vars{"cas": cas})
}
