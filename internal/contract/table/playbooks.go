package table

import (
	"path"
	"slices"
	"strings"
)

type Playbook struct {
	// Name is the file's name, with dashes.
	Name  string
	Class Class
	// Command is the drover command that does the same, or empty.
	Command string
	Effect  string
}

const notAnEntryPoint = "It is a part that other playbooks include; use cluster.yml."

// Playbooks answers for every playbook of Kubespray's.
var Playbooks = []Playbook{
	{
		"cluster.yml", Adapter, "converge",
		"Prepares the hosts, bootstraps or joins the cluster, and restarts only the nodes whose files changed. " +
			"It changes the version only with upgrade_cluster_setup.",
	},
	{"scale.yml", Adapter, "node add", "Joins missing agents with the running cluster's token and version, and leaves the servers alone."},
	{"upgrade-cluster.yml", Adapter, "upgrade",
		"Takes a snapshot, then upgrades servers one at a time and agents in batches. It skips no minor version and never downgrades."},
	{"remove-node.yml", Adapter, "node remove",
		"Drains the node, removes its etcd member, uninstalls RKE2 and deletes the Node. Any host but the last server may go."},
	{"reset.yml", Adapter, "reset", "Uninstalls RKE2, which also deletes the local etcd snapshots."},
	{"recover-control-plane.yml", Conditional, "recover",
		"Premise: embedded etcd and one surviving member, or a snapshot with the server token of its time."},
	{"facts.yml", Adapter, "preflight", "Reports whether each host can be reached, and its facts. drover needs no fact cache."},
	{"wait-for-cloud-init.yml", Supported, "", "Waits on every host until cloud-init is done."},
	{"upgrade-only-k8s.yml", Unsupported, "", "One RKE2 release carries Kubernetes, etcd, the CNI and the runtime; use upgrade-cluster.yml."},
	{"migrate-openstack-provider.yml", Unsupported, "", "RKE2 has no in-tree provider to migrate from."},
	{"boilerplate.yml", Unsupported, "", notAnEntryPoint},
	{"ansible-version.yml", Unsupported, "", notAnEntryPoint},
	{"internal-facts.yml", Unsupported, "", notAnEntryPoint},
	{"install-etcd.yml", Unsupported, "", notAnEntryPoint},
}

// LookupPlaybook answers for a playbook in any spelling: a path, dashes or underscores, or the collection's name.
// It returns nil for an unknown one.
func LookupPlaybook(name string) *Playbook {
	name = strings.TrimPrefix(path.Base(name), "kubernetes_sigs.kubespray.")
	name = strings.ReplaceAll(strings.TrimSuffix(strings.TrimSuffix(name, ".yml"), ".yaml"), "_", "-") + ".yml"
	if i := slices.IndexFunc(Playbooks, func(p Playbook) bool { return p.Name == name }); i >= 0 {
		return &Playbooks[i]
	}
	return nil
}
