// Package record defines the note that drover keeps on each host: what it manages there and what is still pending.
// The operator's machine keeps no state, so this is how a run continues an interrupted one.
package record

import (
	"encoding/json"
	"fmt"

	"github.com/drover-rke2/drover/internal/cluster/identity"
)

// Where drover keeps its own things on a host.
const (
	Dir  = "/var/lib/drover"
	Path = Dir + "/record.json"
	// StageDir holds verified release files until they are installed, in a folder for each release.
	StageDir = Dir + "/releases"
)

const formatVersion = 1

// Record is the content of the file at Path.
type Record struct {
	Version int `json:"version"`
	// Files holds the files that drover wrote, so that it can take away those no longer wanted.
	Files map[string]File `json:"files,omitempty"`
	// RestartPending says why the running RKE2 is behind its files. It is written before they change.
	RestartPending []string `json:"restart_owed,omitempty"`
	// PreviousConfig and PreviousCharts are what a failed restart, and a failed change of chart values, go back to.
	PreviousConfig *Previous `json:"previous_config,omitempty"`
	PreviousCharts *Previous `json:"previous_charts,omitempty"`
	// Bootstrapping is set on the first server from before its first start until the cluster is up.
	Bootstrapping bool `json:"founding,omitempty"`
	// Disposable is set on the servers of a cluster that was bootstrapped as such.
	Disposable bool `json:"disposable,omitempty"`
	// TokenRotation is set on the servers from before the token changes until every node has it.
	TokenRotation *TokenRotation `json:"token_rotation,omitempty"`
	// KeyRotation is set on a server from before the Secrets get a new key until it has restarted.
	KeyRotation *KeyRotation `json:"key_rotation,omitempty"`
	// CertificateRotation is set on a node from before the first node's certificates are rotated until its own are.
	CertificateRotation *CertificateRotation `json:"certificate_rotation,omitempty"`
	// CARotation is set from before the CAs change: on an agent until it has the new ones, on a server until all have.
	CARotation *CARotation `json:"ca_rotation,omitempty"`
	// Roll is set on a node from before the first node restarts or reboots on request until it is through itself.
	Roll *Roll `json:"roll,omitempty"`
	// Unnoted lists, on the first node to get Roll or CertificateRotation, the other hosts, until all have theirs.
	Unnoted []string `json:"unnoted,omitempty"`
	// RetiredTokens holds, on the servers, the TokenDigest of each token that a rotation has replaced.
	RetiredTokens []string `json:"retired_tokens,omitempty"`
	// Restore is set on the servers from before a restore stops them until it has been verified.
	Restore *Restore `json:"restore,omitempty"`
	// Restored is the ID of the last restore for which this host has given up its earlier state.
	Restored int64 `json:"restored,omitempty"`
}

// TokenRotation holds both tokens, so that any operator can finish the change. Leader is the host that makes it.
type TokenRotation struct {
	Leader string `json:"leader"`
	Old    string `json:"old"`
	New    string `json:"new"`
}

// KeyRotation names the key that is being replaced, and the host that replaces it.
type KeyRotation struct {
	Leader string `json:"leader"`
	OldKey string `json:"old_key"`
}

// Roll is a node's part in a rolling restart or reboot.
type Roll struct {
	Operation string `json:"operation"`
	// Began is in Unix seconds.
	Began int64 `json:"began"`
	// Before is the ID of the unit's invocation, or of the host's boot, that must end.
	Before string `json:"before"`
	// Patch says that the system's updates have yet to be installed, and Patched that they are.
	Patch   bool `json:"patch,omitempty"`
	Patched bool `json:"patched,omitempty"`
	// IfRequired reboots only a host that asks for it.
	IfRequired bool `json:"if_required,omitempty"`
}

// CertificateRotation names the services that were asked for, or none for all.
type CertificateRotation struct {
	Services []string `json:"services,omitempty"`
}

// CARotation names what is being replaced. The new CAs are only in the datastore and in RKE2's files.
type CARotation struct {
	OldCA         string `json:"old_ca"`
	OldServiceKey string `json:"old_service_key"`
	DropEarlier   bool   `json:"drop_earlier,omitempty"`
	// Staged says that every server starts once to accept the new key of service accounts, and again to sign with it.
	Staged bool `json:"staged,omitempty"`
	// Starts counts those that this node has left.
	Starts int `json:"starts"`
}

// File is what is remembered of one managed file.
type File struct {
	// SecretLines numbers, from 1, the lines that hold a secret. A later diff hides them
	// even after the inventory has forgotten that secret.
	SecretLines []int `json:"secret_lines,omitempty"`
	// Opaque hides the whole file.
	Opaque bool `json:"opaque,omitempty"`
	// Live says that the file can go without a restart.
	Live bool `json:"live,omitempty"`
}

// Parse reads a record, and refuses one from a later drover.
func Parse(content []byte) (Record, error) {
	var r Record
	if err := json.Unmarshal(content, &r); err != nil {
		return Record{}, fmt.Errorf("%s is damaged (%w); move it away and run again", Path, err)
	}
	if r.Version != formatVersion {
		return Record{}, fmt.Errorf("%s has format %d, and this drover reads format %d; use the drover that wrote it or a later one",
			Path, r.Version, formatVersion)
	}
	return r, nil
}

func (r Record) Marshal() []byte {
	r.Version = formatVersion
	content, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		panic(err) // the type holds nothing that JSON cannot
	}
	return append(content, '\n')
}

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
