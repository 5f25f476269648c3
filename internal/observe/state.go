// Package observe reads the hosts and the cluster. Nothing in it writes.
package observe

import (
	"io/fs"
	"strings"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/ca"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// State is what was true when drover looked.
type State struct {
	// Hosts is keyed by inventory name. A host that was not asked is absent.
	Hosts map[string]*Host
	// Members is etcd's member list, or nil if no server could give it.
	Members []etcd.Member
	// Nodes is keyed by node name, and nil if no API server answered. NodePasswords goes with it.
	Nodes         map[string]kube.Node
	NodePasswords map[string]bool
	// Datastore is zero if no API server answered.
	Datastore kube.Datastore
	// System is nil if no API server answered.
	System *kube.System
	// Unread says what an API server that was ready has failed to tell.
	Unread error
	// Stakes holds, by node name, what goes with a node. It is nil unless the operation drains or deletes Nodes, and could read it.
	Stakes map[string]kube.Stakes
	// NewDatastore is read only while the inventory names another external datastore than a server has.
	NewDatastore *DatastoreContent
	// Addons is nil unless an API server answered and the operation concerns an add-on.
	Addons *addon.State
	// Blocks holds, by node name, the disruption budgets that would hold up a drain. Only operations that drain read it.
	Blocks map[string][]kube.Block
	// Charts is read only while a host is configured by others, and is nil if no API server answered.
	Charts *Charts
}

// DatastoreContent is what an external datastore has under two keys. Err says why it could not be asked.
type DatastoreContent struct {
	SystemNamespace, RootCA []byte
	Err                     error
}

// Charts names the charts of kube-system.
type Charts struct {
	// Deployed have a HelmChart, and Configured a HelmChartConfig.
	Deployed, Configured []string
}

type Host struct {
	// Err says why the host could not be read. Nothing else is then set.
	Err   error
	Facts spec.Facts
	// System is read by every probe, and Readiness only by ReadReadiness.
	System    System
	Readiness *Readiness

	// Files holds those of the files asked for that exist.
	Files map[string]File
	// Site is keyed by path.
	Site map[string]SiteFile
	// Unmet holds the names of the preparation's settings that do not hold.
	Unmet map[string]bool
	// Record is nil on a host that drover has never configured.
	Record *record.Record

	Install Install
	// Units is keyed by rke2.ServerUnit and rke2.AgentUnit.
	Units map[string]Unit
	// Config is config.yaml merged with its drop-ins, but for the pin. ConfigErr says why it could not be read.
	Config    rke2.Config
	ConfigErr error
	// ForeignDropIns lists, in reading order, the drop-ins that are not drover's.
	ForeignDropIns []string

	Membership Membership
	// PlacedCAs are the files that a server was given ahead of RKE2's first start.
	PlacedCAs ca.Files `json:"-"`
	// Storage is read only of a server.
	Storage Storage
	// ClusterAnswers is read only for a reset, of a host of another cluster: one of that cluster's servers answers it.
	ClusterAnswers bool
	// PasswordRejected is read only for a replacement, by ReadRejection.
	PasswordRejected bool
	// Etcd and API are asked only of a server that has data for them.
	Etcd, API Health
	// Start and Unsettled are read only by ReadStarts.
	Start     Start
	Unsettled string
	// Members is etcd's member list as this host sees it, or nil.
	Members []etcd.Member
}

type File struct {
	Content []byte
	Mode    fs.FileMode
}

// Install says which RKE2 is on the disk, which need not be the one that runs.
type Install struct {
	// Version is zero where there is none.
	Version rke2.Version
	// Prefix is where it is or, without one, where a tarball belongs.
	Prefix  string
	HasCurl bool
	// Packages lists the units that RKE2's RPMs have installed. It may be set beside a tarball's Prefix.
	Packages []string
	// Manager is yum or zypper, where the host has one. Transactional says that a new package needs a reboot.
	Manager       string
	Transactional bool
	// Archives names RKE2's image archives in the data folder. Placed is drover's note of those that it put there.
	Archives []string
	Placed   record.Images
	// Staged names the releases that have a folder in record.StageDir.
	Staged []string
}

type Unit struct {
	// State is systemd's ActiveState, such as active, activating, inactive or failed; Sub refines it.
	State, Sub string
	Enabled    bool
	// Invocation changes at each start.
	Invocation string
	// Queued says that systemd has a job for the unit. It is known only where the property Job was asked for.
	Queued bool
}

// Active reports whether RKE2 has signalled that it is up.
func (u Unit) Active() bool { return u.State == "active" }

// Starting reports whether RKE2 is on its way up, or waits to be tried again.
func (u Unit) Starting() bool { return u.State == "activating" }

// Membership is what a host keeps of having belonged to a cluster.
type Membership struct {
	// Identity names the cluster, and is empty on a host without a CA.
	Identity identity.Cluster `json:"CAHash"`
	// Server says that the host has run as a server: it has the CA where a server keeps it.
	Server       bool
	NodePassword bool
	Snapshots    bool
	// EtcdData is the folder by which RKE2 resumes as a member instead of bootstrapping or joining.
	EtcdData bool
	EtcdName string
	// EtcdRemoved says that the data has a tombstone. A removed member usually has none.
	EtcdRemoved bool
	// Tokens are the passwords that a server last started with.
	Tokens rke2.Tokens
}

// Any reports whether the host has ever been part of a cluster, or begun to.
func (m Membership) Any() bool {
	return m.Identity.Known() || m.NodePassword || m.Snapshots || m.EtcdData
}

// Health is the answer of etcd or an API server.
type Health struct {
	OK bool
	// Running says that etcd answered, even if unwell.
	Running bool
	// Problem may stand beside OK: a full etcd has its quorum, and refuses writes.
	Problem string
}

// Reached reports whether the host was asked and answered.
func (h *Host) Reached() bool { return h != nil && h.Err == nil }

// ConfiguredByOthers reports whether the host is in a cluster with a configuration that drover has never written.
func (h *Host) ConfiguredByOthers() bool {
	if !h.Reached() {
		return false
	}
	// A restore takes the CAs away for a while, and leaves the node password.
	if restoring := h.Record != nil && h.Record.Restore != nil && h.Membership.NodePassword; !h.Membership.Identity.Known() && !restoring {
		return false
	}
	if h.Record == nil {
		return !strings.HasPrefix(h.text(rke2.ConfigPath), rke2.Header)
	}
	// A restore or a rotation puts a token into such a file, and the header with it, without adopting it.
	_, written := h.Record.Files[rke2.ConfigPath]
	return !written
}

// Facts collects the facts of the hosts that answered.
func (s *State) Facts() map[string]spec.Facts {
	facts := map[string]spec.Facts{}
	for name, host := range s.Hosts {
		if host.Reached() {
			facts[name] = host.Facts
		}
	}
	return facts
}

// Admitted reports whether a cluster has ever let the host in.
func (m Membership) Admitted() bool { return m.Identity.Known() && m.NodePassword }

// Alarm returns NOSPACE, CORRUPT or nothing. An etcd member's health check names an alarm before it looks at anything else.
func (h Health) Alarm() string {
	_, alarm, _ := strings.Cut(h.Problem, "ALARM ")
	return alarm
}
