package contract

import (
	"cmp"
	"net"
	"slices"
	"strconv"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// readEndpoint decides where nodes join and where the kubeconfig points. Nodes join through a balancer only
// when asked to, since one built for Kubespray does not forward port 9345.
func (t *translator) readEndpoint() {
	r, endpoint := t.shared, &t.cluster.Endpoint
	balancer := r.entryOf("loadbalancer_apiserver", "address", "port")
	address, name := balancer.text("address", table.Host), r.Text("apiserver_loadbalancer_domain_name")
	port := rke2.APIPort
	if given, ok := balancer.get("port", table.Int).(int); ok {
		if port = given; !isPort(port) {
			balancer.refuse("%d is not a port", port)
		}
	}
	var front, vip string
	if balancer.fields != nil {
		if front = cmp.Or(name, address); front == "" {
			balancer.require("address")
		}
	}
	if r.On("kube_vip_controlplane_enabled") {
		vip = t.virtualAddress()
		front = cmp.Or(front, vip)
	}
	endpoint.Registration = r.Text("rke2_registration_address")

	modes := r.entryOf("rke2_endpoint", "mode")
	switch mode := modes.text("mode", table.Text); mode {
	case "", "direct":
	case "external":
		endpoint.Registration = cmp.Or(endpoint.Registration, front, name)
		if front = cmp.Or(front, endpoint.Registration); front == "" && !r.get("rke2_registration_address").unknown {
			modes.refuse("the mode external needs the balancer's address").instead("Set rke2_registration_address or loadbalancer_apiserver.")
		}
	case "kube_vip":
		if endpoint.Registration = cmp.Or(endpoint.Registration, vip); !r.On("kube_vip_controlplane_enabled") {
			modes.refuse("the mode kube_vip needs kube_vip_enabled and kube_vip_controlplane_enabled to be true, or unset")
		}
	default:
		modes.refuse("mode must be direct, external or kube_vip; it is %q", mode)
	}
	t.endpointNames = appendNew(nil, name, address, vip, endpoint.Registration)
	// kube-vip needs an API server, and a server that lacks etcd or the API cannot start without the address that it joins through.
	if endpoint.Registration == vip && slices.ContainsFunc(t.cluster.Nodes, func(n *spec.Node) bool { return n.Role.Switches() != nil }) {
		endpoint.Registration = ""
	}
	if front != "" {
		endpoint.API = net.JoinHostPort(front, strconv.Itoa(port))
		endpoint.ExternalBalancer = vip == "" || address != "" && address != vip
	}
	if vip != "" && address == vip && port != rke2.APIPort {
		balancer.refuse("kube-vip puts its address on a server, where the API listens on 6443, not on %d", port).instead("Set port: 6443.")
	}

	t.cluster.Local = spec.Local{
		CredentialsDir:           t.readCredentialsDir(),
		ArtifactsDir:             t.readArtifactsDir(),
		KubeconfigUsesSSHAddress: r.On("kubeconfig_localhost_ansible_host"),
		FetchKubectl:             r.On("kubectl_localhost"),
		SnapshotRecipients:       r.snapshotRecipients(),
	}
	r.needed("credentials_dir", "artifacts_dir")
}

// addServerNames lists the shared endpoints and the server's own names, and never another server's. Nor does it take
// names from the host, which preparation may rename. RKE2 adds the node's addresses itself.
func (t *translator) addServerNames(r *reader, node *spec.Node, s settings) {
	const supplementary = "supplementary_addresses_in_ssl_keys"
	s.add("tls-san", t.endpointNames...)
	for _, name := range r.Words(supplementary) {
		if !isHost(name) {
			r.refuse(supplementary, "%q is not a host name or an IP address", name)
		}
	}
	s.add("tls-san", r.Words(supplementary)...)
	s.add("tls-san", node.Name, r.Text("access_ip"), r.Text("access_ip6"))
	if t.cluster.Local.KubeconfigUsesSSHAddress && isHost(node.Access.Address) {
		s.add("tls-san", node.Access.Address)
	}
}
