package contract

import (
	"cmp"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/spec"
)

var (
	sysctlName = regexp.MustCompile(`^[a-z0-9_]+([./][-A-Za-z0-9_:@]+)+$`)
	moduleName = regexp.MustCompile(`^[A-Za-z0-9_][-A-Za-z0-9_]*$`)
	timeZone   = regexp.MustCompile(`^[A-Za-z0-9_+][-A-Za-z0-9_+/]*$`)
)

// protectedKernelValues are those that a kubelet with protect-kernel-defaults insists on.
var protectedKernelValues = []spec.Sysctl{
	{Name: "vm.overcommit_memory", Value: "1"}, {Name: "vm.panic_on_oom", Value: "0"},
	{Name: "kernel.panic", Value: "10"}, {Name: "kernel.panic_on_oops", Value: "1"},
	{Name: "kernel.keys.root_maxkeys", Value: "1000000"}, {Name: "kernel.keys.root_maxbytes", Value: "25000000"},
}

// addPreparation says what the operating system needs for the node's finished configuration.
func (t *translator) addPreparation(r *reader, node *spec.Node) {
	p := &node.Preparation
	p.DisableSwap = r.turnsSwapOff()
	p.Hostname = r.hostNameToSet()
	p.Modules = []string{"overlay", "br_netfilter"}
	if r.Text("kube_proxy_mode") == "ipvs" {
		p.Modules = append(appendNew(p.Modules, r.Words("kube_proxy_ipvs_modules")...), "nf_conntrack")
	}
	p.Sysctls, p.IgnoreUnknownSysctls = t.readSysctls(r, node), r.On("sysctl_ignore_unknown_keys")
	p.Time = r.readTimeSync()
	t.addNetworkNeeds(r, node)
	if r.given("preinstall_selinux_state") {
		p.SELinux = r.Text("preinstall_selinux_state")
	}
	p.StopFapolicyd = r.given("disable_fapolicyd") && r.On("disable_fapolicyd")
	p.EtcdAccount = node.Role.Server() && r.given("rke2_profile")
	if node.Role.Etcd {
		p.Directories = appendNew(p.Directories, node.Config.Text("etcd-snapshot-dir")) // RKE2 makes only its default one
	}
	if r.On("auto_renew_certificates") {
		const calendar = "auto_renew_certificates_systemd_calendar"
		p.CertificateRenewal = flagText(table.Lookup(calendar).Default)
		if node.Role.ControlPlane {
			p.CertificateRenewal = cmp.Or(r.Text(calendar), p.CertificateRenewal)
		}
	}
	if node.Role.ControlPlane {
		p.KubectlDir, p.RootKubeconfig = r.Text("bin_dir"), true
	}
}

func (t *translator) readSysctls(r *reader, node *spec.Node) []spec.Sysctl {
	sysctls := []spec.Sysctl{
		{Name: "net.ipv4.ip_forward", Value: "1"},
		{Name: "net.bridge.bridge-nf-call-iptables", Value: "1"},
		{Name: "net.bridge.bridge-nf-call-ip6tables", Value: "1"},
		{Name: "net.ipv4.ip_local_reserved_ports", Value: r.Text("kube_apiserver_node_port_range")},
		{Name: "fs.inotify.max_user_instances", Value: "8192", AtLeast: true},
	}
	if r.On("ipv6_stack") {
		sysctls = append(sysctls, spec.Sysctl{Name: "net.ipv6.conf.all.forwarding", Value: "1"})
	}
	protected := node.Config.Bool("protect-kernel-defaults")
	if r.Text("rke2_profile") == "cis" && !protected {
		r.refuse("kubelet_protect_kernel_defaults", "RKE2 does not start with the CIS profile while it is false")
	}
	if protected {
		sysctls = append(sysctls, protectedKernelValues...)
	}
	for _, e := range r.entriesOf("additional_sysctl", "name", "value") {
		if !e.require("name", "value") {
			continue
		}
		sysctl := spec.Sysctl{Name: e.text("name", table.Text), Value: e.text("value", table.Text)}
		if !sysctlName.MatchString(sysctl.Name) {
			e.refuse("%q is not the name of a kernel setting", sysctl.Name)
		}
		named := func(other spec.Sysctl) bool { return other.Name == sysctl.Name }
		if i := slices.IndexFunc(protectedKernelValues, named); protected && i >= 0 && protectedKernelValues[i] != sysctl {
			e.refuse("the kubelet does not start unless %s is %s", sysctl.Name, protectedKernelValues[i].Value).
				instead("Remove the item, or set kubelet_protect_kernel_defaults: false.")
		}
		sysctls = append(slices.DeleteFunc(sysctls, named), sysctl)
	}
	return slices.DeleteFunc(sysctls, func(s spec.Sysctl) bool { return s.Value == "" })
}

func (r *reader) readTimeSync() *spec.TimeSync {
	if !r.On("ntp_enabled") {
		return nil
	}
	sync := &spec.TimeSync{
		Package: r.Text("ntp_package"), Servers: r.Words("ntp_servers"), Timezone: r.Text("ntp_timezone"),
		StepNow: r.On("ntp_force_sync_immediately"),
	}
	if sync.Timezone != "" && !timeZone.MatchString(sync.Timezone) {
		r.refuse("ntp_timezone", "must be a zone such as Europe/Berlin")
	}
	return sync
}

func (t *translator) readProxy(r *reader) spec.Proxy {
	read := func(name string) string {
		text := r.Text(name)
		if text != "" && !strings.Contains(text, "://") {
			text = "http://" + text // as curl and Go read it
		}
		if _, err := coerce(table.URL, text); err != nil {
			r.refuse(name, "%v", err)
		}
		return text
	}
	proxy := spec.Proxy{HTTP: read("http_proxy"), HTTPS: read("https_proxy"), CAFile: r.Text("https_proxy_cert_file")}
	if proxy.HTTP == "" && proxy.HTTPS == "" {
		return proxy
	}
	if proxy.NoProxy = r.Words("no_proxy"); len(proxy.NoProxy) > 0 {
		return proxy
	}
	network := t.cluster.Network
	proxy.NoProxy = appendNew(nil, slices.Concat(
		[]string{"127.0.0.1", net.IPv6loopback.String(), "localhost"}, t.endpointNames,
		r.Words("additional_no_proxy"), r.Words("additional_no_proxy_list"),
		texts(network.ServiceCIDRs), texts(network.PodCIDRs), []string{"svc", "svc." + network.Domain},
	)...)
	proxy.NoProxyNodes = t.nodesForNoProxy(r.On("no_proxy_exclude_workers"))
	return proxy
}

func (t *translator) nodesForNoProxy(serversOnly bool) []string {
	if list, built := t.noProxyNodes[serversOnly]; built {
		return list
	}
	var list []string
	for _, node := range t.cluster.Nodes {
		if node.Role.Server() || !serversOnly {
			own := append(texts(node.IPs), node.Name)
			if node.AccessAddress.IsValid() {
				own = appendNew(own, node.AccessAddress.String())
			}
			list = append(list, own...)
		}
	}
	// Linux starts no program with a longer variable.
	const longestVariable = 120 << 10
	if len(strings.Join(list, ",")) > longestVariable {
		t.shared.refuse(t.shared.firstGiven("https_proxy", "http_proxy"), "NO_PROXY would be too long with every node in it").
			instead("Set no_proxy_exclude_workers: true, and put the nodes' network into additional_no_proxy.")
	}
	t.noProxyNodes[serversOnly] = slices.Clip(list)
	return t.noProxyNodes[serversOnly]
}

func (t *translator) readHelmClient() {
	r := t.shared
	if !r.On("helm_enabled") {
		return
	}
	client := &spec.HelmClient{
		Version: "v" + strings.TrimPrefix(cmp.Or(r.Text("helm_version"), table.HelmVersion), "v"),
		SHA256:  strings.TrimPrefix(r.Text("helm_archive_checksum"), "sha256:"),
	}
	client.URL = cmp.Or(r.Text("helm_download_url"), "https://get.helm.sh/helm-"+client.Version+"-linux-"+spec.HelmArch+".tar.gz")
	if client.SHA256 != "" && !sha256Sum.MatchString(client.SHA256) {
		r.refuse("helm_archive_checksum", "must be a SHA-256 sum of 64 hex digits")
	}
	for _, node := range t.cluster.Nodes {
		if node.Role.ControlPlane {
			own := *client
			own.Dir = cmp.Or(node.Preparation.KubectlDir, "/usr/local/bin")
			node.Preparation.Helm = &own
		}
	}
}
