package tasks

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/drover-rke2/drover/internal/record"
)

// The methods here turn a node's work into tasks. Each returns the task's ID, or nothing if there is no such work.

func (w *work) addPrepare(plan *Plan) string {
	if len(w.osFiles) == 0 && len(w.settings) == 0 {
		return ""
	}
	text, reasons := "set -e\n"+writeScript(w.osFiles), reasonsOf(w.osFiles)
	for _, setting := range w.settings {
		text += "(\n" + setting.Apply + "\n)\n"
		reasons = append(reasons, setting.Name)
	}
	return plan.add(Task{
		Kind: KindPrepare, Host: w.Host, Title: "prepare the host", Reasons: reasons, Files: w.osFiles,
		action: script{w.Host, slowScriptTimeout, text},
	})
}

func (w *work) addManifests(plan *Plan) string {
	task := Task{Kind: KindManifests, Title: "write chart configs and manifests", Gates: deletionGates(w.manifests.changes)}
	return w.addWrite(plan, task, w.manifests, w.record)
}

// addConfigure writes the debt of a restart before the files that cause it, so no interruption can lose it.
func (w *work) addConfigure(plan *Plan, group string, next record.Record, needs ...string) string {
	if w.move != "" {
		next.RestartOwed = w.owed
	}
	return w.addWrite(plan, Task{Kind: KindConfigure, Title: "write RKE2's configuration", Group: group, Gates: w.lostCharts}, w.config, next, needs...)
}

// addWrite plans a set's changes. The record lists a file before it is written, and until it is gone.
func (w *work) addWrite(plan *Plan, task Task, set fileSet, next record.Record, needs ...string) string {
	during, after := next, next
	during.Files, after.Files = map[string]record.File{}, map[string]record.File{}
	maps.Copy(after.Files, next.Files)
	for _, file := range set.wanted {
		after.Files[file.Path] = record.File{SecretLines: w.masker.Lines(file.Content), Opaque: file.Opaque, Live: file.Live}
	}
	maps.Copy(during.Files, after.Files)
	maps.Copy(during.Files, next.Files)
	for _, file := range set.stale {
		delete(after.Files, file.Path)
	}
	if len(set.changes) == 0 && sameRecord(after, w.record) {
		return ""
	}
	owes := len(after.RestartOwed) > 0 && !slices.Equal(after.RestartOwed, w.record.RestartOwed)
	w.record = after
	task.Host, task.Files, task.action = w.Host, set.changes, writeRecorded{w.Host, during, after, set.changes}
	if task.Reasons = reasonsOf(set.changes); len(task.Reasons) == 0 && owes {
		task.Reasons = []string{"drover's record on the host notes the restart as owed, should this run be cut short"}
	} else if len(task.Reasons) == 0 {
		task.Reasons = []string{"drover's record on the host is out of date"}
	}
	return plan.add(task, needs...)
}

// writeRecorded changes files between two writes of the record. A large plan is quicker for spelling out its script only when it runs.
type writeRecorded struct {
	host          string
	during, after record.Record
	changes       []FileChange
}

func (w writeRecorded) run(ctx context.Context, env *Env, report reporter) error {
	first, last := recordScript(w.during), recordScript(w.after)
	if last == first {
		last = ""
	}
	return script{w.host, scriptTimeout, "set -e\n" + first + writeScript(w.changes) + last}.run(ctx, env, report)
}

// sameRecord passes over what only serves the masking of diffs, which is no reason to touch a host.
func sameRecord(a, b record.Record) bool {
	return a.Founding == b.Founding && a.TokenRotation == b.TokenRotation && a.Restore == b.Restore && a.Disposable == b.Disposable && slices.Equal(a.RestartOwed, b.RestartOwed) &&
		maps.EqualFunc(a.Files, b.Files, func(x, y record.File) bool { return x.Live == y.Live })
}

// addMove plans the unit's start, restart or wait, and returns the ID of the task after which the node is up. pin may be nil.
func (w *work) addMove(plan *Plan, group string, pin *pinCA, needs ...string) string {
	unit := w.Role.Unit()
	up := bringUp{host: w.Host, nodeName: w.Name, role: w.Role, data: w.dataOnHost(), restart: w.move != KindAwait, whileStopped: w.turn.whileStopped}
	if w.move == KindRestart && w.object != nil && w.object.Ready && w.host.Etcd.Problem == "" { // a full etcd takes no heartbeat
		up.awaitKubelet = true
	}
	up.awaitPods = w.standing == member
	if len(w.record.RestartOwed) > 0 && up.restart {
		// The unit may be up beside a pod that crashes, and the next run must not take that for done.
		up.onceFailed = recordScript(w.record)
		w.record.RestartOwed = nil
		up.onceOrdered = recordScript(w.record)
	}
	if w.record.Founding {
		w.record.Founding = false
		up.onceUp = recordScript(w.record)
	}
	if !w.Role.Server() {
		up.onceUp += record.NoteAgentUp
	}
	title := cmp.Or(map[Kind]string{
		KindFound: "found the cluster",
		KindJoin:  "join the cluster as " + w.Role.String(),
		KindAwait: "wait for " + unit,
	}[w.move], string(w.move)+" "+unit)
	task := Task{Kind: w.move, Host: w.Host, Title: title, Reasons: w.why, Group: group, action: up}
	if pin != nil {
		up.onceUp += unpinScript
	}
	first := up
	if w.turn.handsOver {
		first.untilVoter, first.onceUp = true, ""
	}
	if task.action = first; pin != nil {
		task.action = sequence{*pin, first}
		task.Reasons = append(slices.Clone(w.why), "it accepts only the CA that "+pin.source.Host+" has")
	}
	moved := plan.add(task, needs...)
	if !w.turn.handsOver {
		return moved
	}
	up.restart = false
	return plan.add(Task{
		Kind: KindAwait, Host: w.Host, Title: "wait for " + unit, Reasons: []string{"its etcd member votes, so the next server joins meanwhile"}, action: up,
	}, moved)
}

func (w *work) addEnable(plan *Plan, needs ...string) {
	unit := w.Role.Unit()
	plan.add(Task{
		Kind: KindEnable, Host: w.Host, Title: "enable " + unit, Reasons: []string{"it would not start at boot"},
		action: script{w.Host, scriptTimeout, "systemctl enable --quiet " + unit},
	}, needs...)
}

// addNote writes a node's record as it now stands.
func (w *work) addNote(plan *Plan, kind Kind, title, reason string, needs ...string) string {
	return plan.add(Task{
		Kind: kind, Host: w.Host, Title: title, Reasons: []string{reason},
		action: script{w.Host, scriptTimeout, recordScript(w.record)},
	}, needs...)
}
