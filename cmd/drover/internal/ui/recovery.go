package ui

import (
	"fmt"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/tasks/restore"
)

// Recovery says what a restore or a recovery has found and done. It is also the JSON form.
type Recovery struct {
	// Steps is empty for a restore.
	Steps []RecoveryStep `json:"steps,omitempty"`
	// The rest is set if etcd was reset. Snapshot is empty if that was done with the leader's own data.
	Leader   string `json:"leader,omitempty"`
	Snapshot string `json:"snapshot,omitempty"`
	Revision int64  `json:"revision,omitempty"`
	OldData  string `json:"old_data,omitempty"`
	Verified bool   `json:"verified,omitempty"`
}

type RecoveryStep struct {
	Fix     cluster.Fix `json:"way"`
	Finding string      `json:"finding"`
}

// Rebuilt adds a plan that has run.
func (r *Recovery) Rebuilt(plan *restore.Rebuild, verified bool) {
	r.Leader, r.OldData, r.Verified = plan.Mark.Leader, plan.OldData, verified
	r.Snapshot, r.Revision = plan.Mark.Snapshot.Source, plan.Mark.Snapshot.Revision
}

// text is empty where etcd was not reset.
func (r Recovery) text(styles) string {
	if r.Leader == "" || !r.Verified {
		return ""
	}
	data := "the data of " + r.Leader
	if r.Snapshot != "" {
		data = fmt.Sprintf("%s (revision %d)", r.Snapshot, r.Revision)
	}
	text := "The servers are one cluster with " + data + "."
	if r.OldData != "" {
		text += "\nWhat each had before is in its " + r.OldData + "."
	}
	return Printable(text) + "\n"
}
