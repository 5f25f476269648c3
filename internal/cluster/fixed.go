package cluster

import (
	"fmt"
	"maps"
	"slices"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
)

// FixedSettings names what a cluster keeps for life as an operator knows it.
var FixedSettings = map[string]string{
	"cluster-cidr":   "the pod range (kube_pods_subnet)",
	"service-cidr":   "the service range (kube_service_addresses)",
	"cluster-dns":    "the DNS Service's address (skydns_server)",
	"cluster-domain": "the cluster domain (dns_domain, which follows cluster_name)",
	"cni":            "the CNI (kube_network_plugin)",
}

// CheckClusterFixed refuses changes that RKE2 would accept at a restart and not survive.
func (s *View) CheckClusterFixed() []error {
	witness := s.Servers.First(
		// A hand-built etcd-only server may have been told nothing of the network.
		func(n *Node) bool { return n.ControlPlaneMember() && n.RunningConfig() != nil },
		func(n *Node) bool { return n.HoldsCluster() && n.RunningConfig() != nil })
	if witness == nil {
		return nil
	}
	var errs []error
	for _, key := range rke2.FixedKeys {
		if live, wanted := witness.RunningConfig().FixedValue(key), witness.Config.FixedValue(key); live != wanted {
			errs = append(errs, fmt.Errorf("%s cannot change from %s to %s: it is fixed when a cluster is bootstrapped.\n"+
				"Set it back to %[2]s, or build a new cluster and move the workloads.",
				FixedSettings[key], live, wanted))
		}
	}
	return errs
}

// CheckNodeFixed refuses changes that would make a node someone else.
func (n *Node) CheckNodeFixed() []error {
	if !n.Identity().Known() {
		return nil
	}
	var errs []error
	refuse := func(what, live, wanted string) {
		if live != wanted {
			errs = append(errs, fmt.Errorf("%s: its %s cannot change from %s to %s.\n"+
				"Set it back, or take the node out with 'drover node remove %[1]s' and converge to join it anew.", n.Host, what, live, wanted))
		}
	}
	config := n.RunningConfig()
	var role rke2.Role
	switch m := n.Live.Membership; {
	case !m.Server && n.Role.Server() && !n.IsMember() && n.Live.Record != nil && n.Unit().State != "inactive":
		role = n.Role // a joining server that has not been given the server's CA yet
	case !m.Server:
	case config != nil:
		role = rke2.ServerRole(config)
	case n.Role.Server():
		role = rke2.Role{Etcd: m.EtcdData, ControlPlane: n.Role.ControlPlane, ExternalDatastore: n.Role.ExternalDatastore}
	default:
		role = rke2.Role{Etcd: m.EtcdData, ControlPlane: true}
	}
	if role.Server() && n.Role.Server() && role.ExternalDatastore != n.Role.ExternalDatastore {
		return []error{fmt.Errorf("%s: a cluster cannot move between embedded etcd and an external datastore.\n"+
			"Set rke2_external_datastore back, or build a new cluster.", n.Host)}
	}
	refuse("role", role.String(), n.Role.String())
	if config == nil {
		return errs
	}
	refuse("node name", config.NodeName(n.Live.Facts.Hostname), n.Name)
	refuse("data folder", string(config.DataDir()), n.DataDir)
	return errs
}

// CheckDropIns refuses a foreign drop-in that would override what the inventory says.
// It returns the configuration that the node will run with.
func (n *Node) CheckDropIns(ours rke2.File) (rke2.Config, []error) {
	wanted, err := rke2.ParseConfig(ours.Content)
	if err != nil {
		return nil, []error{err}
	}
	documents, effective := [][]byte{ours.Content}, wanted
	var errs []error
	for _, path := range n.Live.ForeignDropIns {
		before := effective
		documents = append(documents, n.Live.Files[path].Content)
		if effective, err = rke2.ParseConfig(documents...); err != nil {
			return wanted, []error{fmt.Errorf("%s: RKE2 cannot read %s: %w", n.Host, path, err)}
		}
		overridden := pick.Where(slices.Sorted(maps.Keys(effective)), func(key string) bool {
			_, set := wanted[key]
			had, kept := before.List(key), effective.List(key)
			dropped := func(item string) bool { return !slices.Contains(kept, item) }
			return key == "server" && !slices.Equal(had, kept) || set && slices.ContainsFunc(had, dropped)
		})
		if len(overridden) > 0 {
			errs = append(errs, fmt.Errorf("%s: %s overrides %s, which drover manages.\nTake that out of the drop-in, and put it in the inventory.",
				n.Host, path, words.List(overridden)))
		}
	}
	return effective, errs
}
