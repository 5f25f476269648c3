package adopt

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// name is the node name that it runs under.
func (n Node) name() string {
	return strings.ToLower(cmp.Or(n.Runs.Text("node-name"), n.Live.Facts.Hostname))
}

// namedByHosts reports whether one line can name all nodes, as RKE2 does by default.
func (c *comparer) namedByHosts() bool {
	return len(c.Nodes) == len(c.Cluster.Nodes) && !slices.ContainsFunc(c.Nodes, func(n Node) bool {
		return !strings.EqualFold(n.name(), n.Live.Facts.Hostname) || c.given(n, "kube_override_hostname") ||
			(n.Preparation.Hostname != "" && c.given(n, "override_system_hostname"))
	})
}

func (c *comparer) compareIdentity(n Node) {
	if n.Preparation.Hostname != "" && n.Preparation.Hostname != n.Live.Facts.Hostname {
		c.keep(n, ofCluster, "override_system_hostname", false, true, "unset, each host would be renamed as the inventory calls it")
	}
	if n.name() != n.Name && c.namedByHosts() {
		c.Lines.set(n, ofCluster, "kube_override_hostname", "", "each node keeps its host's name")
	} else {
		c.fix(n, ofHost, "kube_override_hostname", n.name(), n.Name)
	}
	c.fix(n, ofHost, "rke2_data_dir", path.Clean(cmp.Or(n.Runs.Text("data-dir"), rke2.DefaultDataDir)), n.DataDir)

	live, wanted := n.Runs.Words("node-ip"), strings.Split(rke2.JoinCommas(n.IPs), ",")
	if n.EtcdAddress != "" {
		live = append([]string{n.EtcdAddress}, live...)
	}
	for i, variable := range []string{"ip", "ip6"} {
		switch address := ofFamily(live, i == 1); address {
		case "":
		case n.EtcdAddress:
			c.fix(n, ofHost, variable, address, ofFamily(wanted, i == 1))
		default:
			c.keep(n, ofHost, variable, address, ofFamily(wanted, i == 1), "unset, the address of the default route would be taken")
		}
	}
	if target := n.Runs.JoinHost(); target != "" && !c.isServer(target) {
		c.keep(n, ofCluster, "rke2_registration_address", target, c.Cluster.Endpoint.Registration, "unset, nodes would join through a server's own address")
	}
	if taints := n.Runs.Words("node-taint"); slices.ContainsFunc(taints, func(taint string) bool {
		return !slices.ContainsFunc(n.Taints, func(t spec.Taint) bool { return t.String() == strings.Replace(taint, "=:", ":", 1) })
	}) {
		c.Lines.set(n, ofHost, "node_taints", taints, "the taints that it registers with")
	}
	c.keep(n, ofCluster, "rke2_profile", n.Runs.Text("profile"), n.Config.Text("profile"), "unset, the hardening would be turned off")
}

func (c *comparer) compareProxyMode(n Node) {
	const why = "unset, kube-proxy would run in Kubespray's mode, ipvs"
	if n.Role.ControlPlane {
		c.keep(n, ofCluster, "kube_proxy_remove", n.Runs.Bool("disable-kube-proxy"), n.Config.Bool("disable-kube-proxy"), "unset, kube-proxy would be started")
	}
	live, wanted := cmp.Or(flagsOf(n.Runs, "kube-proxy-arg")["proxy-mode"], "iptables"), flagsOf(n.Config, "kube-proxy-arg")["proxy-mode"]
	if wanted == "" || slices.ContainsFunc(c.Nodes, func(other Node) bool { return other.Runs.Bool("disable-kube-proxy") }) {
		return
	}
	if live != wanted && !c.given(n, "kube_proxy_mode") && wanted != "ipvs" { // a raw key sets it
		c.change("kube-proxy's mode goes from %s to %s", live, wanted)
		return
	}
	c.keep(n, ofCluster, "kube_proxy_mode", live, wanted, why)
}

// kubeletDefaults pairs each field that an unset variable fills with what the kubelet does without it.
var kubeletDefaults = []struct{ variable, field, without string }{
	{"kube_cpu_reserved", "kubeReserved.cpu", "0"},
	{"kube_memory_reserved", "kubeReserved.memory", "0"},
	{"kube_ephemeral_storage_reserved", "kubeReserved.ephemeral-storage", "0"},
	{"kube_pid_reserved", "kubeReserved.pid", "0"},
	{"system_cpu_reserved", "systemReserved.cpu", "0"},
	{"system_memory_reserved", "systemReserved.memory", "0"},
	{"system_ephemeral_storage_reserved", "systemReserved.ephemeral-storage", "0"},
	{"system_pid_reserved", "systemReserved.pid", "0"},
	{"kubelet_shutdown_grace_period", "shutdownGracePeriod", "0s"},
	{"kubelet_shutdown_grace_period_critical_pods", "shutdownGracePeriodCriticalPods", "0s"},
}

// flatten reads a kubelet configuration into its fields, with a dot between two levels.
func flatten(into map[string]string, content []byte) {
	var document map[string]yaml.Node
	_ = yaml.Unmarshal(content, &document) // the kubelet would not run with one that is broken
	for key, value := range document {
		into[key] = value.Value
		for i := 0; value.Kind == yaml.MappingNode && i+1 < len(value.Content); i += 2 {
			into[key+"."+value.Content[i].Value] = value.Content[i+1].Value
		}
	}
}

func fieldsUnder(fields map[string]string, key string) map[string]string {
	under := map[string]string{}
	for field, value := range fields {
		if name, found := strings.CutPrefix(field, key+"."); found {
			under[name] = value
		}
	}
	return under
}

func (c *comparer) compareKubelet(n Node) {
	const why = "unset, the kubelet would take Kubespray's defaults, and pods that no longer fit would be evicted"
	live, wanted := map[string]string{"evictionHard.imagefs.available": "5%", "evictionHard.nodefs.available": "5%"}, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(n.Live.Files)) {
		if path.Ext(name) == ".conf" && path.Base(path.Dir(name)) == "kubelet.conf.d" {
			flatten(live, n.Live.Files[name].Content)
		}
	}
	if text, err := rke2.MarshalYAML(n.Kubelet); err == nil {
		flatten(wanted, text)
	}
	for _, d := range kubeletDefaults {
		c.keep(n, ofHost, d.variable, cmp.Or(live[d.field], d.without), cmp.Or(wanted[d.field], d.without), why)
	}
	if thresholds := fieldsUnder(wanted, "evictionHard"); len(thresholds) > 0 {
		c.keep(n, ofHost, "eviction_hard", fieldsUnder(live, "evictionHard"), thresholds, why)
	}
	if strings.Contains(string(n.Live.Files["/proc/swaps"].Content), "\n/") && n.Preparation.DisableSwap {
		const swap = "unset, swap would be turned off"
		c.keep(n, ofHost, "kubelet_fail_swap_on", false, true, swap)
		if !c.given(n, "kubelet_fail_swap_on") {
			c.keep(n, ofHost, "kubelet_swap_behavior", cmp.Or(live["memorySwap.swapBehavior"], "NoSwap"), "", swap)
		}
	}
	protects := n.Runs.Bool("protect-kernel-defaults") || n.Runs.Text("profile") == "cis"
	c.keep(n, ofHost, "kubelet_protect_kernel_defaults", protects, n.Config.Bool("protect-kernel-defaults"), why)
	if level, set := flagsOf(n.Config, "kubelet-arg")["v"]; set {
		number, _ := strconv.Atoi(flagsOf(n.Runs, "kubelet-arg")["v"])
		c.keep(n, ofHost, "kube_log_level", number, level, why)
	}
}

func splitFlag(item string) (name, value string) {
	name, value, found := strings.Cut(strings.TrimLeft(item, "-"), "=")
	if !found {
		value = "true"
	}
	return name, value
}

// flagsOf reads one component's arguments.
func flagsOf(config rke2.Config, key string) map[string]string {
	flags := map[string]string{}
	for _, item := range config.List(key) {
		name, value := splitFlag(item)
		flags[name] = value
	}
	return flags
}

var (
	// comparedElsewhere are the keys with a variable of their own, and those that mean nothing to a running member.
	comparedElsewhere = strings.Fields(`server token token-file agent-token agent-token-file node-name node-ip node-taint data-dir
		cluster-cidr service-cidr cluster-dns cluster-domain cni profile ingress-controller disable-kube-proxy protect-kernel-defaults
		disable-etcd disable-apiserver disable-controller-manager disable-scheduler secrets-encryption cluster-reset cluster-reset-restore-path
		datastore-endpoint datastore-cafile datastore-certfile datastore-keyfile`)
	// flagsElsewhere are the components' flags with a variable of their own.
	flagsElsewhere = map[string][]string{
		"kubelet-arg": {"v"}, "kube-proxy-arg": {"proxy-mode"},
		"kube-controller-manager-arg": {"node-cidr-mask-size", "node-cidr-mask-size-ipv4", "node-cidr-mask-size-ipv6"},
	}
	// unkeepable are the keys that no inventory can set, each with the value that drover relies on.
	unkeepable = map[string]string{
		"private-registry": rke2.RegistriesPath, "write-kubeconfig": rke2.KubeconfigPath, "config": rke2.ConfigPath,
		"with-node-id": "false", "node-name-from-cloud-provider-metadata": "false", "disable-agent": "false",
	}
	secretName = regexp.MustCompile(`(?i)(password|passwd|secret|token|secret.?key|access.?key)$`)
)

// compareKeys finds what the node's configuration has and the inventory lacks.
func (c *comparer) compareKeys(n Node) {
	for _, key := range slices.Sorted(maps.Keys(n.Runs)) {
		known, exists := rke2.LookupConfigKey(key)
		_, wanted := n.Config[key]
		switch relied, owned := unkeepable[key]; {
		case !exists || (known.ServerOnly && !n.Role.Server()) || slices.Contains(comparedElsewhere, key): // RKE2 skips the first two kinds
		case owned && n.Runs.Text(key) != relied:
			c.obstacle(n, "it runs with %s: %s, which drover cannot keep.\nGive it what RKE2 has by default (%s), restart it, and run again.", key, n.Runs.Text(key), relied)
		case owned:
		case known.Type == rke2.KeyList:
			c.compareList(n, key)
		case wanted && !known.Secret && n.Runs.Text(key) != n.Config.Text(key):
			c.change("%s goes from %s to %s", key, n.Runs.Text(key), n.Config.Text(key))
		case !wanted && n.Runs.Text(key) != "":
			c.Lines.setKey(n, key, scalar(n.Runs, key, known))
		}
	}
	// An RPM turns it on through the unit's environment.
	if n.Config.Bool("selinux") && n.Runs["selinux"] == nil && n.Live.Install.Prefix != rke2.RPMPrefix && !c.given(n, "preinstall_selinux_state") && n.Live.Facts.SELinuxEnforced {
		c.Lines.setKey(n, "selinux", false)
	}
}

func scalar(config rke2.Config, key string, known rke2.ConfigKey) any {
	if number, err := strconv.Atoi(config.Text(key)); err == nil && known.Type == rke2.KeyInt {
		return number
	}
	switch {
	case known.Secret:
		return vaulted(key)
	case known.Type == rke2.KeyBool:
		return config.Bool(key)
	}
	return literal(config.Text(key))
}

// compareList gives the whole list if any of it is missing, so that it can replace one that the inventory has.
func (c *comparer) compareList(n Node, key string) {
	live := n.Runs.List(key)
	if slices.Contains([]string{"disable", "tls-san", "node-label", "node-external-ip"}, key) {
		live = n.Runs.Words(key)
	}
	var items []any
	missing := false
	for _, item := range live {
		name, value := splitFlag(item)
		wanted, set := flagsOf(n.Config, key)[name]
		label, labelled := n.Labels[name]
		switch isFlag := strings.HasSuffix(key, "-arg"); {
		case slices.Contains(flagsElsewhere[key], name) || (key == "node-label" && labelled && label == value):
			continue
		case key == "disable": // its other lines may take the item out of the inventory's list
			missing = missing || !slices.Contains(n.Config.Words(key), item) || !c.Lines.Empty()
		case !isFlag:
			missing = missing || !slices.Contains(n.Config.List(key), item)
		case !set || (name == "cluster-dns" && !c.given(n, "enable_nodelocaldns")):
			missing = true
		case wanted != value:
			c.change("%s: %s takes another value", key, name)
			continue
		}
		if secretName.MatchString(name) && strings.Contains(item, "=") {
			items = append(items, vaulted(key+"-"+name))
		} else {
			items = append(items, literal(item))
		}
	}
	if missing {
		c.Lines.setKey(n, key, items)
	}
}
