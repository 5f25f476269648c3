package tasks

import (
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// standing is how a host relates to the cluster.
type standing int

const (
	// unasked hosts are outside the limit.
	unasked standing = iota
	unreachable
	// newcomers have never joined, or have not finished joining.
	newcomer
	member
	// outcasts cannot take up their name: the cluster holds another identity under it, or has dropped theirs.
	outcast
)

// node puts together what is wanted of a host, what it showed, and what the cluster says of it.
type node struct {
	*spec.Node
	host     *observe.Host
	standing standing
	// outcastBecause is set for an outcast.
	outcastBecause string
	// object and voter are nil where there is none, or none could be seen.
	object *kube.Node
	voter  *etcd.Member
}

func (n *node) unit() observe.Unit { return n.host.Units[n.Role.Unit()] }

// running reports whether RKE2 is up in either role, since the inventory's may have changed.
func (n *node) running() bool {
	for _, unit := range n.host.Units {
		if unit.Active() {
			return true
		}
	}
	return false
}

// sound reports whether all of RKE2 that a host should run is up and well.
func (n *node) sound() bool {
	return n.unit().Active() && n.host.Etcd.OK == n.Role.Etcd && n.host.Etcd.Problem == "" && n.host.API.OK == n.Role.ControlPlane
}

// etcdFull reports whether the host's member has its quorum, and refuses writes.
func (n *node) etcdFull() bool {
	return n.host.Reached() && n.host.Etcd.OK && n.host.Etcd.Problem != ""
}

// hasRKE2 reports whether RKE2 is or was on a host that answered.
func (n *node) hasRKE2() bool {
	_, configured := n.host.Files[rke2.ConfigPath]
	return configured || n.host.Record != nil || !n.host.Install.Version.IsZero() || n.host.Membership.Any()
}

func (n *node) servesAPI() bool { return n.standing == member && n.host.API.OK && n.unit().Active() }

// canSnapshot reports whether RKE2 runs on a healthy etcd member, since the snapshot command is only its client.
func (n *node) canSnapshot() bool {
	return n.standing == member && n.host.Etcd.OK && n.unit().Active()
}

// noted is the host's record, or an empty one.
func (n *node) noted() record.Record {
	if !n.host.Reached() || n.host.Record == nil {
		return record.Record{}
	}
	return *n.host.Record
}

func (n *node) founding() bool { return n.noted().Founding }

// holdsCluster reports whether the cluster's state can be had through this host.
func (n *node) holdsCluster() bool {
	if !n.host.Reached() {
		return false
	}
	m := n.host.Membership
	return (m.EtcdData && !m.EtcdRemoved) || (n.Role.ExternalDatastore && m.Server && !n.founding())
}

// runningConfig is what the node last started with: the cluster's word if it can be had, since files may have been
// edited since, else its files. It is nil where neither tells.
func (n *node) runningConfig() rke2.Config {
	switch {
	case !n.host.Reached() || n.host.Membership.CAHash == "":
		return nil
	case n.object != nil && n.object.Args != nil && n.standing != outcast:
		return n.object.Args
	case n.host.ConfigErr != nil:
		return nil
	}
	if _, exists := n.host.Files[rke2.ConfigPath]; !exists && n.host.Record != nil {
		return nil
	}
	return n.host.Config
}

// dataOnHost is the data folder that the host uses, whatever the inventory says by now.
func (n *node) dataOnHost() rke2.DataDir {
	if _, configured := n.host.Files[rke2.ConfigPath]; configured && n.host.ConfigErr == nil {
		return n.host.Config.DataDir()
	}
	return rke2.DataDir(n.DataDir)
}

// DataOnHost is the data folder that a host which has answered uses.
func DataOnHost(wanted *spec.Node, host *observe.Host) rke2.DataDir {
	return (&node{Node: wanted, host: host}).dataOnHost()
}

// answersTo reports whether a member has this node's member name, node name or address.
func (n *node) answersTo(member etcd.Member) bool {
	return (n.host.Reached() && member.Name != "" && member.Name == n.host.Membership.EtcdName) ||
		member.NodeName() == n.Name || (len(n.IPs) > 0 && member.Address() == n.IPs[0].String())
}

func (n *node) hasAddress(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && (address == n.AccessAddress || slices.Contains(n.IPs, address))
}

func (n *node) unreachableHold() Hold {
	return Hold{Host: n.Host, Reason: strings.TrimPrefix(n.host.Err.Error(), n.Host+": "), Unreachable: true}
}

func hostsOf(nodes []*node) []string {
	var hosts []string
	for _, n := range nodes {
		hosts = append(hosts, n.Host)
	}
	return hosts
}

func errorsOf(nodes []*node) error {
	var errs []error
	for _, n := range nodes {
		errs = append(errs, n.host.Err)
	}
	return errors.Join(errs...)
}
