package provision

import (
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/roll"
)

// Work is the difference between one node and what is wanted of it, before any of it is put in order.
type Work struct {
	*cluster.Node
	roll.Move
	osFiles    []action.FileChange
	settings   []prepare.Setting
	safeguards []action.FileChange
	site       siteWork
	// prepared says that the host's preparation is planned. ready is the ID of its last task, where all else must wait for that.
	prepared bool
	ready    string
	// takenOutFor names the operation whose hooks have run, or are about to, before the node goes down.
	takenOutFor string
	// Supply is nil where the host has all that it needs of the release.
	Supply                 *supply
	ConfigFiles, Manifests FileSet
	// lostCharts guard the packaged charts that the new configuration turns off.
	lostCharts []engine.Gate

	// Why gives the reasons for the move.
	Why []string
	// Pending lists the changes that the running RKE2 has not seen.
	Pending []string
	// Upgrades says that the release is new to the node, so it is not installed ahead. Joins has its start check the cluster's CA.
	Upgrades, Joins bool
	// Rotate is nil unless its certificates are rotated while it is stopped.
	Rotate *action.RotateCertificates
	// AmendRecord, if not nil, adds the operation's part to the record that the node gets with its configuration.
	AmendRecord func(*record.Record)
	// previousConfig is nil where a failed start has nothing to go back to.
	previousConfig *record.Previous
	// These are the IDs of its tasks, once they are planned.
	downloaded, installed, manifestsWritten, configured string

	// Next follows the host's record through the node's tasks, as they are planned.
	Next   record.Record
	masker *secret.Masker
}

// newWork measures a node that has answered. joinHost is empty for a node that must not join anyone.
func newWork(in plan.Input, n *cluster.Node, tokens rke2.Tokens, joinHost string, masker *secret.Masker) (*Work, []error) {
	w := &Work{Node: n, Next: n.Record(), masker: masker, Joins: n.Status == cluster.NotJoined}
	errs := slices.Concat(w.measureSystem(), w.measureSite(in), w.measureInstall(in))
	files, err := in.Cluster.Files(n.Node, tokens)
	if err != nil {
		return w, append(errs, err)
	}
	w.ConfigFiles, w.Manifests = splitFiles(n, files)
	join := rke2.File{Path: rke2.JoinDropInPath, Live: true}
	if joinHost != "" {
		join = rke2.JoinDropIn(joinHost)
	}
	w.ConfigFiles.Changes = append(w.ConfigFiles.Changes, ChangesTo(n.Live, join)...)
	// A joining node's unit may be retrying, so its pin is only ever replaced.
	if n.Status != cluster.NotJoined || joinHost == "" {
		w.DropPin()
	}
	effective, dropInErrs := n.FullConfig(tokens), []error(nil)
	if n.HandBuilt() {
		w.retireDropIns(files[0])
	} else if len(n.Live.ForeignDropIns) > 0 {
		effective, dropInErrs = n.CheckDropIns(files[0])
	}
	if n.IsMember() {
		w.copyForeignFiles()
	}
	w.measureUnit(in)
	if running := n.RunningConfig(); n.ControlPlaneMember() && running != nil && len(w.Pending) > 0 {
		for _, chart := range rke2.ChartsLost(running, effective, in.Version) {
			w.lostCharts = append(w.lostCharts,
				engine.Gate{Phrase: "prune:" + chart, Loss: "RKE2 will uninstall the chart " + chart + " and delete its objects."})
		}
	}
	return w, append(errs, dropInErrs...)
}

func (w *Work) measureSystem() []error {
	needs := prepare.For(w.Node.Node)
	files := needs.Files
	for _, path := range prepare.Paths {
		if !slices.ContainsFunc(needs.Files, func(file rke2.File) bool { return file.Path == path }) {
			files = append(files, rke2.File{Path: path})
		}
	}
	w.osFiles = ChangesTo(w.Live, files...)
	var errs []error
	for _, setting := range needs.Settings {
		switch unmet := w.Live.Unmet[setting.Name]; {
		case setting.BeforeJoin && w.hasRun():
		case unmet && setting.Apply == "":
			errs = append(errs, fmt.Errorf("%s: %s", w.Host, setting.Name))
		case unmet || slices.ContainsFunc(w.osFiles, func(change action.FileChange) bool { return change.Path == setting.Follows }):
			w.settings = append(w.settings, setting)
		}
	}
	return errs
}

func (w *Work) measureUnit(in plan.Input) {
	unit := w.Unit()
	for _, change := range w.ConfigFiles.Changes {
		// A start that hangs may be waiting for the very server that the drop-in no longer names.
		if !change.Live || (unit.Starting() && change.Path == rke2.JoinDropInPath) {
			w.Pending = append(w.Pending, change.Reason())
		}
	}
	if w.Pending = append(w.Pending, w.site.pending...); len(w.Pending) == 0 {
		for _, reason := range w.Next.RestartPending {
			w.Why = append(w.Why, "pending from an interrupted run: "+reason)
		}
		w.Pending = w.Next.RestartPending
	} else {
		w.Why = w.Pending
	}
	switch w.Changed = len(w.Pending) > 0; {
	case w.Status == cluster.NotJoined && (!unit.Starting() || len(w.Pending) > 0):
		w.Kind, w.Why = plan.KindJoin, []string{"it is not in the cluster yet"}
	case !unit.Active() && !unit.Starting():
		w.Kind, w.Why = plan.KindStart, append([]string{w.Role.Unit() + " is " + unit.State}, w.Why...)
	case len(w.Pending) > 0:
		w.Kind = plan.KindRestart
	case unit.Starting():
		w.Kind, w.Why = plan.KindAwait, []string{w.Role.Unit() + " is still starting"}
	case in.State.Nodes != nil && w.Object == nil && !w.Role.Etcd:
		w.Kind, w.Why = plan.KindRestart, []string{"its Node is missing, and it registers only at a start"}
	}
	w.awaitForHooks()
}

func (w *Work) systemTask() (task plan.Task, needed bool) {
	reasons := append(reasonsOf(w.osFiles), pick.Map(w.settings, func(setting prepare.Setting) string { return setting.Name })...)
	return plan.Task{Kind: plan.KindPrepare, Title: "prepare the host", Reasons: reasons, Files: w.osFiles,
		Action: action.PrepareHost{Host: w.Host, Changes: w.osFiles, Settings: w.settings}}, len(reasons) > 0
}

// ConfigStep is the step that installs, configures and starts this node.
func (w *Work) ConfigStep() spec.Step {
	if w.Role.Server() {
		return spec.StepServerConfig
	}
	return spec.StepNodeConfig
}

// keepSelected drops the work of the steps that are not selected, and refuses to start a node without what it needs.
func (w *Work) keepSelected(in plan.Input) error {
	var missing spec.Step
	if !in.Selects(spec.StepPrepare) {
		if len(w.settings) > 0 {
			missing = spec.StepPrepare
		}
		w.osFiles, w.settings = nil, nil
	}
	if !in.Selects(spec.StepManifests) {
		if len(w.Manifests.Changes) > 0 {
			missing = spec.StepManifests
		}
		w.Manifests = FileSet{}
	}
	if !in.Selects(spec.StepDownload) && w.Supply != nil {
		missing, w.Supply = spec.StepDownload, nil
	}
	if !in.Selects(w.ConfigStep()) {
		w.ConfigFiles, w.Kind, w.Pending, w.lostCharts, w.safeguards = FileSet{}, "", nil, nil, nil
	}
	if missing != "" && w.Kind != "" && (w.Status == cluster.NotJoined || missing == spec.StepDownload) {
		return fmt.Errorf("%s cannot start without the step %s, which the tags leave out; select it too", w.Host, missing)
	}
	return nil
}
