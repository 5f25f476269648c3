package tasks

import (
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/spec"
)

// work is the difference between one node and what is wanted of it, before any of it is put in order.
type work struct {
	*node
	osFiles    []FileChange
	settings   []prepare.Setting
	safeguards []FileChange
	// supply is nil where the host has all that it needs of the release.
	supply            *supply
	config, manifests fileSet
	// lostCharts guard the packaged charts that the new configuration turns off.
	lostCharts []engine.Gate

	// move is what happens to the unit, or empty; why gives the reasons.
	move Kind
	why  []string
	// owed lists the changes that the running RKE2 has not seen.
	owed []string
	turn turnSteps

	// record follows the host's record through the node's tasks, as they are planned.
	record record.Record
	masker *secret.Masker
}

// newWork measures a node that has answered. joinHost is empty for a node that must not join anyone.
func newWork(in Input, n *node, tokens rke2.Tokens, joinHost string, masker *secret.Masker) (*work, []error) {
	w := &work{node: n, record: n.noted(), masker: masker}
	errs := append(w.measureSystem(), w.measureInstall(in)...)
	files, err := in.Cluster.Files(n.Node, tokens)
	if err != nil {
		return w, append(errs, err)
	}
	w.config, w.manifests = splitFiles(n, files)
	join := rke2.File{Path: rke2.JoinDropInPath, Live: true}
	if joinHost != "" {
		join = rke2.JoinDropIn(joinHost)
	}
	w.config.changes = append(w.config.changes, changesTo(n.host, join)...)
	// A newcomer's unit may be retrying, so its pin is only ever replaced.
	if n.standing != newcomer || joinHost == "" {
		w.dropPin()
	}
	effective, dropInErrs := n.FullConfig(tokens), []error(nil)
	if n.handBuilt() {
		w.retireDropIns(files[0])
	} else if len(n.host.ForeignDropIns) > 0 {
		effective, dropInErrs = n.checkDropIns(files[0])
	}
	if n.standing == member {
		w.copyForeignFiles()
	}
	w.measureUnit(in)
	if running := n.runningConfig(); n.standing == member && n.Role.ControlPlane && running != nil && len(w.owed) > 0 {
		for _, chart := range rke2.ChartsLost(running, effective, in.Version) {
			w.lostCharts = append(w.lostCharts, engine.Gate{Phrase: "prune:" + chart, Loss: "RKE2 will uninstall the chart " + chart + " and delete its objects."})
		}
	}
	return w, append(errs, dropInErrs...)
}

func (w *work) measureSystem() []error {
	needs := prepare.For(w.Node)
	files := needs.Files
	for _, path := range prepare.Paths {
		if !slices.ContainsFunc(needs.Files, func(file rke2.File) bool { return file.Path == path }) {
			files = append(files, rke2.File{Path: path})
		}
	}
	w.osFiles = changesTo(w.host, files...)
	var errs []error
	for _, setting := range needs.Settings {
		switch unmet := w.host.Unmet[setting.Name]; {
		case unmet && setting.Apply == "":
			errs = append(errs, fmt.Errorf("%s: %s", w.Host, setting.Name))
		case unmet || slices.ContainsFunc(w.osFiles, func(change FileChange) bool { return change.Path == setting.Follows }):
			w.settings = append(w.settings, setting)
		}
	}
	return errs
}

func (w *work) measureUnit(in Input) {
	unit := w.unit()
	for _, change := range w.config.changes {
		// A start that hangs may be waiting for the very server that the drop-in no longer names.
		if !change.live || (unit.Starting() && change.Path == rke2.JoinDropInPath) {
			w.owed = append(w.owed, change.reason())
		}
	}
	if len(w.owed) == 0 {
		for _, reason := range w.record.RestartOwed {
			w.why = append(w.why, "owed from an interrupted run: "+reason)
		}
		w.owed = w.record.RestartOwed
	} else {
		w.why = w.owed
	}
	switch {
	case w.standing == newcomer && (!unit.Starting() || len(w.owed) > 0):
		w.move, w.why = KindJoin, []string{"it is not in the cluster yet"}
	case !unit.Active() && !unit.Starting():
		w.move, w.why = KindStart, append([]string{w.Role.Unit() + " is " + unit.State}, w.why...)
	case len(w.owed) > 0:
		w.move = KindRestart
	case unit.Starting():
		w.move, w.why = KindAwait, []string{w.Role.Unit() + " is still starting"}
	case in.State.Nodes != nil && w.object == nil && !w.Role.Etcd:
		w.move, w.why = KindRestart, []string{"its Node is missing, and it registers only at a start"}
	}
}

// configStep is the step that installs, configures and starts this node.
func (w *work) configStep() spec.Step {
	if w.Role.Server() {
		return spec.StepServerConfig
	}
	return spec.StepNodeConfig
}

// keepSelected drops the work of the steps that are not selected, and refuses to start a node without what it needs.
func (w *work) keepSelected(in Input) error {
	var missing spec.Step
	if !in.selects(spec.StepPrepare) {
		if len(w.settings) > 0 {
			missing = spec.StepPrepare
		}
		w.osFiles, w.settings = nil, nil
	}
	if !in.selects(spec.StepManifests) {
		if len(w.manifests.changes) > 0 {
			missing = spec.StepManifests
		}
		w.manifests = fileSet{}
	}
	if !in.selects(spec.StepDownload) && w.supply != nil {
		missing, w.supply = spec.StepDownload, nil
	}
	if !in.selects(w.configStep()) {
		w.config, w.move, w.owed, w.lostCharts, w.safeguards = fileSet{}, "", nil, nil, nil
	}
	if missing != "" && w.move != "" && (w.standing == newcomer || missing == spec.StepDownload) {
		return fmt.Errorf("%s cannot start without the step %s, which the tags leave out; select it too", w.Host, missing)
	}
	return nil
}
