package prepare

import (
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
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

// networkManager adds to the host's own list of unmanaged devices. NetworkManager would otherwise drop the CNI's routes.
func (n *Needs) networkManager() {
	content := rke2.Header + "[keyfile]\nunmanaged-devices+=interface-name:" + strings.Join(cniInterfaces, ";interface-name:") + "\n"
	n.add(Setting{
		Name:  "keep NetworkManager off the CNI's interfaces",
		Check: fmt.Sprintf("[ ! -d %s ] || [ -f %s ]", networkManagerDir, networkManagerPath),
		Apply: remote.WriteFileScript(networkManagerPath, 0o644,
			[]byte(content)) + "if systemctl is-active --quiet NetworkManager; then systemctl reload NetworkManager; fi",
	})
}
