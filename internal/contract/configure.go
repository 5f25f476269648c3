package contract

import (
	"maps"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// configure decides a node's files and preparation. Only its own variables and the cluster's count,
// so that other nodes coming and going owe it no restart.
func (t *translator) configure(r *reader, node *spec.Node) {
	runs := func(sink table.Sink) bool {
		switch sink {
		case table.APIServerArgs, table.ControllerManagerArgs, table.SchedulerArgs:
			return node.Role.ControlPlane
		case table.EtcdArgs:
			return node.Role.Etcd
		}
		return true
	}
	s := settings{table.Config: maps.Clone(t.all[table.Config])}
	for _, sink := range table.ArgumentSinks {
		if runs(sink) {
			s[sink] = maps.Clone(t.all[sink])
		}
	}
	s.direct(r, false, runs)
	if node.Role.Server() {
		t.addServerNames(r, node, s)
	}
	if node.Role.ControlPlane {
		t.addControlPlane(r, node, s)
	}
	if node.Role.Etcd {
		r.addEtcd(s)
	}
	r.addKubelet(node, s)
	r.addResolver(node, s)
	t.addRuntime(r, node, s)
	node.Registries = t.readRegistries(r, node)
	node.Proxy = t.readProxy(r)
	if r.Text("preinstall_selinux_state") == "enforcing" || (!r.given("preinstall_selinux_state") && t.observed.Facts[node.Host].SELinuxEnforced) {
		s.set(table.Config, "selinux", true)
	}

	node.Config = rke2.Config{}
	for key, data := range s[table.Config] {
		if known, _ := rke2.LookupConfigKey(key); node.Role.Server() || !known.ServerOnly {
			node.Config[key] = data
		}
	}
	for _, sink := range table.ArgumentSinks {
		if len(s[sink]) > 0 {
			node.Config[string(sink)] = flagList(s[sink])
		}
	}
	t.addRawConfig(r, node)
	t.addPreparation(r, node)
}
