package record

import (
	"github.com/drover-rke2/drover/internal/cluster/identity"
)

// Restore holds all that is needed to finish a restore, or a reset from a survivor's data, from any machine.
type Restore struct {
	// ID is the Unix time of its start, and greater than that of any before it.
	ID int64 `json:"id"`
	// Leader is the host whose etcd is reset. It gets the note first and loses it last.
	Leader string `json:"leader"`
	// ClusterID is the one that the hosts had before. Gates go on asking for it until the end.
	ClusterID string `json:"cluster_id"`
	Release   string `json:"release"`
	// KeepsData says that the leader is reset with the data that it has, and not with Snapshot's.
	KeepsData bool `json:"keeps_data,omitempty"`
	// Snapshot is what the cluster's data comes from, or zero.
	Snapshot   Snapshot `json:"snapshot,omitzero"`
	Token      string   `json:"token"`
	AgentToken string   `json:"agent_token,omitempty"`
	// Dead holds the names that the operator has given up.
	Dead []string `json:"dead,omitempty"`
	// Spared holds the Nodes that were Ready before, though the inventory lacks them.
	Spared []string `json:"spared,omitempty"`
	// Manifests holds the SHA-256 of each manifest that the snapshot's cluster had applied.
	Manifests []string `json:"manifests,omitempty"`
	// Copy marks a drill's inert copy of another cluster. That note stays until the host is wiped.
	Copy bool `json:"copy,omitempty"`
}

// Snapshot describes the database that a restore has put on its leader.
type Snapshot struct {
	// Asked is what the operator typed, and Source the file or the name that it led to.
	Asked    string `json:"asked"`
	Source   string `json:"source"`
	SHA256   string `json:"sha256"`
	Revision int64  `json:"revision"`
	// Keys counts the API's keys at Revision.
	Keys     int              `json:"keys"`
	Identity identity.Cluster `json:"ca_hash,omitzero"`
}
