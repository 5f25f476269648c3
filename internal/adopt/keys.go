package adopt

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/inventory/secrecy"
)

func flagsOf(config rke2.Config, key string) map[string]string {
	flags := map[string]string{}
	for _, item := range config.List(key) {
		name, value := rke2.SplitFlag(item)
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
)

// compareKeys finds what the node's configuration has and the inventory lacks.
func (c *comparer) compareKeys(n Node) {
	for _, key := range slices.Sorted(maps.Keys(n.Runs)) {
		known, exists := rke2.LookupConfigKey(key)
		_, wanted := n.Config[key]
		switch relied, owned := unkeepable[key]; {
		case !exists || (known.ServerOnly && !n.Role.Server()) || slices.Contains(comparedElsewhere, key): // RKE2 skips the first two kinds
		case owned && n.Runs.Text(key) != relied:
			c.obstacle(n, "it runs with %s: %s, which drover cannot keep.\nGive it what RKE2 has by default (%s), restart it, and run again.",
				key, n.Runs.Text(key), relied)
		case owned, !wanted && key == "snapshotter" && n.Runs.Text(key) == "overlayfs": // that is RKE2's default
		case known.Type == rke2.KeyList:
			c.compareList(n, key)
		case wanted && !known.Secret && n.Runs.Text(key) != n.Config.Text(key):
			c.change("%s goes from %s to %s", key, n.Runs.Text(key), n.Config.Text(key))
		case !wanted && n.Runs.Text(key) != "":
			c.Lines.setKey(n, key, scalar(n.Runs, key, known))
		}
	}
	// An RPM turns it on through the unit's environment.
	if n.Config.Bool("selinux") && n.Runs["selinux"] == nil && n.Live.Install.Prefix != rke2.RPMPrefix &&
		!c.given(n, "preinstall_selinux_state") && n.Live.Facts.SELinuxEnforced {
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
		name, value := rke2.SplitFlag(item)
		wanted, set := flagsOf(n.Config, key)[name]
		label, labelled := n.Labels[name]
		switch isFlag := strings.HasSuffix(key, "-arg"); {
		case slices.Contains(flagsElsewhere[key], name) || (key == "node-label" && labelled && label == value):
			continue
		case key == "tls-san" && c.needlessName(n, item):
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
		if len(secrecy.Anywhere.Find(item)) > 0 {
			items = append(items, vaulted(key+"-"+name))
		} else {
			items = append(items, literal(item))
		}
	}
	if missing {
		c.Lines.setKey(n, key, items)
	}
}
