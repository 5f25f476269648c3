package cluster

import (
	"cmp"
	"net/netip"
	"path"
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// Status is how a host relates to the cluster.
type Status int

const (
	// Unasked hosts are outside the limit.
	Unasked Status = iota
	Unreachable
	// NotJoined hosts have never joined, or have not finished joining.
	NotJoined
	Member
	// NeedsReplace hosts cannot take up their name: the cluster holds another identity under it, or has dropped theirs.
	NeedsReplace
)

// Node puts together what is wanted of a host, what it showed, and what the cluster says of it.
type Node struct {
	*spec.Node
	Live   *observe.Host
	Status Status
	// ReplaceReason is set for NeedsReplace.
	ReplaceReason string
	// Object and Voter are nil where there is none, or none could be seen.
	Object *kube.Node
	Voter  *etcd.Member
	// announced is the record that lists this host as yet to get its note, or an empty one.
	announced record.Record
}

func (n *Node) Reached() bool { return n.Live.Reached() }

func (n *Node) IsMember() bool { return n.Status == Member }

// InMaintenance counts as down wherever a quorum is weighed, since the host may be switched off at any moment.
func (n *Node) InMaintenance() bool { return n.Object != nil && n.Object.Maintenance }

// ControlPlaneMember says nothing of whether its API server is up.
func (n *Node) ControlPlaneMember() bool { return n.IsMember() && n.Role.ControlPlane }

func (n *Node) Unit() observe.Unit { return n.Live.Units[n.Role.Unit()] }

// Running reports whether RKE2 is up in either role, since the inventory's may have changed.
func (n *Node) Running() bool {
	for _, unit := range n.Live.Units {
		if unit.Active() {
			return true
		}
	}
	return false
}

// Healthy reports whether all of RKE2 that a host should run is up and well.
func (n *Node) Healthy() bool {
	return n.Unit().Active() && n.Live.Etcd.OK == n.Role.Etcd && n.Live.Etcd.Problem == "" && n.Live.API.OK == n.Role.ControlPlane
}

// etcdFull reports whether the host's member has its quorum, and refuses writes.
func (n *Node) etcdFull() bool {
	return n.Reached() && n.Live.Etcd.OK && n.Live.Etcd.Problem != ""
}

// Unwell reports whether the host is a member, and not healthy.
func (n *Node) Unwell() bool { return n.IsMember() && !n.Healthy() }

// HasIdentity reports whether a host that answered has a place in a cluster, or is about to take one.
func (n *Node) HasIdentity() bool {
	return n.Live.Membership.Any() || n.Running() || n.Unit().Starting()
}

// HasRKE2 reports whether RKE2 is or was on a host that answered.
func (n *Node) HasRKE2() bool {
	_, configured := n.Live.Files[rke2.ConfigPath]
	return configured || n.Live.Record != nil || !n.Live.Install.Version.IsZero() || n.Live.Membership.Any()
}

func (n *Node) ServesAPI() bool { return n.IsMember() && n.Live.API.OK && n.Unit().Active() }

// CanSnapshot reports whether RKE2 runs on a healthy etcd member, since the snapshot command is only its client.
func (n *Node) CanSnapshot() bool {
	return n.IsMember() && n.Live.Etcd.OK && n.Unit().Active()
}

// Record is the host's record, or an empty one.
func (n *Node) Record() record.Record {
	if !n.Reached() || n.Live.Record == nil {
		return record.Record{}
	}
	return *n.Live.Record
}

func (n *Node) Bootstrapping() bool { return n.Record().Bootstrapping }

// HoldsCluster reports whether the cluster's state can be had through this host.
func (n *Node) HoldsCluster() bool {
	if !n.Reached() {
		return false
	}
	m := n.Live.Membership
	return (m.EtcdData && !m.EtcdRemoved) || (n.Role.ExternalDatastore && m.Server && !n.Bootstrapping())
}

// RunningConfig is what the node last started with: the cluster's word if it can be had, since files may have been
// edited since, else its files. It is nil where neither tells.
func (n *Node) RunningConfig() rke2.Config {
	switch {
	case !n.Identity().Known():
		return nil
	case n.Object != nil && n.Object.Args != nil && n.Status != NeedsReplace:
		return n.Object.Args
	case n.Live.ConfigErr != nil:
		return nil
	}
	if _, exists := n.Live.Files[rke2.ConfigPath]; !exists && n.Live.Record != nil {
		return nil
	}
	return n.Live.Config
}

// DataDirInUse is the data folder that the host uses, whatever the inventory says by now.
func (n *Node) DataDirInUse() rke2.DataDir {
	if _, configured := n.Live.Files[rke2.ConfigPath]; configured && n.Live.ConfigErr == nil {
		return n.Live.Config.DataDir()
	}
	return rke2.DataDir(n.DataDir)
}

// DataDirInUse is the data folder that a host which has answered uses.
func DataDirInUse(wanted *spec.Node, host *observe.Host) rke2.DataDir {
	return (&Node{Node: wanted, Live: host}).DataDirInUse()
}

// answersTo reports whether a member has this node's member name, node name or address.
func (n *Node) answersTo(member etcd.Member) bool {
	return (n.Reached() && member.Name != "" && member.Name == n.Live.Membership.EtcdName) ||
		member.NodeName() == n.Name || (len(n.IPs) > 0 && member.Address() == n.IPs[0].String())
}

func (n *Node) HasAddress(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && (address == n.AccessAddress || slices.Contains(n.IPs, address))
}

func (n *Node) ManifestPath(file string) string {
	return path.Join(rke2.DataDir(n.DataDir).Manifests(), file)
}

// Manifest returns a file of the node's manifests folder, if it has it.
func (n *Node) Manifest(file string) (observe.File, bool) {
	if !n.Reached() {
		return observe.File{}, false
	}
	found, exists := n.Live.Files[n.ManifestPath(file)]
	return found, exists
}

// HandBuilt reports whether the node is a member that someone else has configured.
func (n *Node) HandBuilt() bool { return n.IsMember() && n.Live.ConfiguredByOthers() }

func (n *Node) KeyRotation() *record.KeyRotation { return n.Record().KeyRotation }

// CertificateRotation is the node's part in one, even if the run was cut short of noting that there. It may be nil.
func (n *Node) CertificateRotation() *record.CertificateRotation {
	return cmp.Or(n.Record().CertificateRotation, n.announced.CertificateRotation)
}

// rollLapses ends an interrupted restart or reboot that nobody finishes, lest next month's take only the nodes that were left.
const rollLapses = 3 * 24 * time.Hour

// Roll is the same for a restart or a reboot. A node without a note of its own has not gone down yet.
func (n *Node) Roll() *record.Roll {
	roll := n.Record().Roll
	if roll == nil && n.announced.Roll != nil {
		roll = new(*n.announced.Roll)
		if roll.Before = n.Unit().Invocation; roll.Operation == string(OpReboot) {
			roll.Before = n.Live.BootID()
		}
	}
	if roll == nil || n.ObservedAt().Sub(time.Unix(roll.Began, 0)) > rollLapses {
		return nil
	}
	return roll
}

// ObservedAt goes by the operator's clock.
func (n *Node) ObservedAt() time.Time { return n.Live.System.Clock.Answered }

func (n *Node) JoinAddress() string { return n.AccessAddress.String() }
