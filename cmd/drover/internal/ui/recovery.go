package ui

import (
	"fmt"
	"io"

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

// RecoveryStep is one step that a recovery has taken.
type RecoveryStep struct {
	Fix     cluster.Fix `json:"way"`
	Finding string      `json:"finding"`
}

// Rebuilt adds a plan that has run.
func (r *Recovery) Rebuilt(plan *restore.Rebuild, verified bool) {
	r.Leader, r.Snapshot, r.Revision, r.OldData, r.Verified = plan.Mark.Leader, plan.Mark.Snapshot.Source,
		plan.Mark.Snapshot.Revision, plan.OldData, verified
}

// WriteText prints nothing where etcd was not reset.
func (r Recovery) WriteText(w io.Writer) error {
	if r.Leader == "" || !r.Verified {
		return nil
	}
	data := "the data of " + r.Leader
	if r.Snapshot != "" {
		data = fmt.Sprintf("%s (revision %d)", r.Snapshot, r.Revision)
	}
	text := "The servers are one cluster with " + data + "."
	if r.OldData != "" {
		text += "\nWhat each had before is in its " + r.OldData + "."
	}
	_, err := fmt.Fprintln(w, Printable(text))
	return err
}
