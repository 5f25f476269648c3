package doctor

import (
	"time"

	"github.com/drover-rke2/drover/internal/backup"
	"github.com/drover-rke2/drover/internal/history"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
)

// Evidence is all that the rules see.
type Evidence struct {
	// Now is the operator's clock.
	Now     time.Time
	Cluster *spec.Cluster
	State   *observe.State
	// Hosts has those that answered, by inventory name.
	Hosts        map[string]*Host
	Certificates map[string][]observe.Certificate
	Snapshots    backup.Catalog
	History      []history.Run
	// Objects is nil if the API could not be read.
	Objects *Objects
	// SecretsLearnt says that the scrubber knows the values of all the cluster's Secrets.
	SecretsLearnt bool
	// Gaps are the reads that failed.
	Gaps []string

	// InventoryArgs end each drover command that a finding suggests.
	InventoryArgs []string
	Scrubber      *Scrubber
}

// hostOfNode returns the inventory's name for a Node, or nothing.
func (e *Evidence) hostOfNode(name string) string {
	if n := pick.First(e.Cluster.Nodes, func(n *spec.Node) bool { return n.Name == name }); n != nil {
		return n.Host
	}
	return ""
}

// Host is what a host shows beyond the probe that every command makes.
type Host struct {
	// Restarts counts those that systemd made by itself. Since is how long ago the present start began.
	Restarts int
	Since    time.Duration
	// Result and ExitStatus say how the unit last ended.
	Result, ExitStatus string
	Disks              []Disk
	// Joined is when the host became an etcd member, and DatabaseSize is in bytes.
	Joined       time.Time
	DatabaseSize int64
	// Manifests is keyed by the path below the manifests folder.
	Manifests map[string]Manifest
	Sources   observe.Sources

	Journal []string `json:"-"`
	// Logs holds the ends of the components' logs, by name.
	Logs map[string][]string `json:"-"`
}

// Disk is a file system that RKE2 writes to.
type Disk struct {
	Mount string
	// Holds are RKE2's folders on it.
	Holds                          []string
	Free, Size, FreeInodes, Inodes int64
}

// Manifest is a file in a server's manifests folder.
type Manifest struct {
	SHA256   string
	Modified time.Time
}
