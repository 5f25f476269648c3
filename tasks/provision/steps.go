package provision

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/action/workload"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/roll"
)

// Stage takes the steps that change nothing that runs, so they go ahead while other nodes restart.
func (c *Set) Stage(v *roll.Visit) {
	for _, step := range []roll.Step{c.prepare, c.safeguard, c.download, c.installAhead, c.writeManifests} {
		step(v)
	}
}

func (c *Set) safeguard(v *roll.Visit) {
	if w := c.Work[v.Node]; len(w.safeguards) > 0 {
		v.Ahead(plan.Task{
			Kind: plan.KindSafeguard, Title: "write the files that guard it against mistakes", Reasons: reasonsOf(w.safeguards),
			Files: w.safeguards, Gates: plan.Weakening(c.View, w.LostRecipients(c.Spec.Local)...),
			Action: action.WriteFiles{Host: w.Host, Changes: w.safeguards},
		})
	}
}

func (c *Set) writeManifests(v *roll.Visit) {
	w := c.Work[v.Node]
	next := w.Next
	if c.In.Selects(spec.StepManifests) && len(w.Manifests.Changes) > 0 {
		next.PreviousCharts = nil // these values go untried, so the old ones may be long past
	}
	if task, planned := w.manifestsTask(next); planned {
		w.manifestsWritten = v.Ahead(task, w.ready)
	}
}

func (w *Work) manifestsTask(next record.Record) (task plan.Task, planned bool) {
	task = plan.Task{Kind: plan.KindManifests, Title: "write chart configs and manifests", Gates: deletionGates(w.Manifests.Changes)}
	planned = w.fillWrite(&task, w.Manifests, next)
	return task, planned
}

// Configure gives a member its files only when its time has come: a crash before then must not start it with what is untried.
// The record notes a restart as pending before the files that cause it change, so no interruption can lose it.
func (c *Set) Configure(v *roll.Visit) {
	w := c.Work[v.Node]
	if !c.In.Selects(w.ConfigStep()) {
		return
	}
	next := w.Next
	next.Bootstrapping, next.Disposable, next.Restore = w.Node == c.bootstrap, w.Role.Server() && c.disposable(), nil
	next.PreviousConfig = w.previousConfig
	if w.Role.Server() && w.Status == cluster.NotJoined {
		next.RetiredTokens = c.RetiredTokens()
	}
	if w.AmendRecord != nil {
		w.AmendRecord(&next)
	}
	switch task, planned := w.configTask(next); {
	case !planned:
	case w.Kind == "" || w.Status == cluster.NotJoined:
		w.configured = v.Ahead(task, append([]string{w.manifestsWritten, w.ready}, c.beforeBootstrap...)...)
	default:
		if kept := w.Record().PreviousConfig; w.previousConfig != nil && w.previousConfig.Site && (kept == nil || !kept.Site) {
			task.Action = action.Sequence{action.EndSiteTrial(w.Host), task.Action} // what a forgotten trial has left
		}
		w.configured = v.Then(task)
	}
	if files := w.site.withRestart; files.changes != nil {
		v.Then(files.task(w.Host, "write the site's files that need a restart", w.previousConfig != nil))
	}
}

// AddConfig writes a node's files outside the roll, if any change.
func (c *Set) AddConfig(w *Work) {
	if task, planned := w.configTask(w.Next); planned {
		c.Plan.Add(task)
	}
}

func (w *Work) configTask(next record.Record) (task plan.Task, planned bool) {
	if w.Kind != "" {
		next.RestartPending = w.Pending
	}
	task = plan.Task{Kind: plan.KindConfigure, Host: w.Host, Title: "write RKE2's configuration", Gates: w.lostCharts}
	planned = w.fillWrite(&task, w.ConfigFiles, next)
	return task, planned
}

// disposable is decided at the bootstrap, and copied to the servers that join later.
func (c *Set) disposable() bool {
	if c.bootstrap != nil {
		return c.Spec.Disposable
	}
	return c.Servers.Any(func(n *cluster.Node) bool { return n.HoldsCluster() && n.Record().Disposable })
}

// fillWrite gives a task a set's changes, and reports whether there is anything to write. The record lists a file before
// it is written, and until it is gone.
func (w *Work) fillWrite(task *plan.Task, set FileSet, next record.Record) bool {
	during, after := next, next
	during.Files, after.Files = map[string]record.File{}, map[string]record.File{}
	maps.Copy(after.Files, next.Files)
	for _, file := range set.Wanted {
		after.Files[file.Path] = record.File{SecretLines: w.masker.Lines(file.Content), Opaque: file.Opaque, Live: file.Live}
	}
	maps.Copy(during.Files, after.Files)
	maps.Copy(during.Files, next.Files)
	for _, file := range set.stale {
		delete(after.Files, file.Path)
	}
	if len(set.Changes) == 0 && sameRecord(after, w.Next) {
		return false
	}
	pending := len(after.RestartPending) > 0 && !slices.Equal(after.RestartPending, w.Next.RestartPending)
	w.Next, task.Files = after, set.Changes
	task.Action = action.WriteRecorded{Host: w.Host, During: during, After: after, Changes: set.Changes}
	if task.Reasons = reasonsOf(set.Changes); len(task.Reasons) == 0 && pending {
		task.Reasons = []string{"drover's record on the host notes the restart as pending, should this run be cut short"}
	} else if len(task.Reasons) == 0 {
		task.Reasons = []string{"drover's record on the host is out of date"}
	}
	return true
}

// sameRecord passes over what only serves the masking of diffs, which is no reason to touch a host.
func sameRecord(a, b record.Record) bool {
	return a.Bootstrapping == b.Bootstrapping && a.TokenRotation == b.TokenRotation && a.Restore == b.Restore &&
		reflect.DeepEqual(a.PreviousConfig, b.PreviousConfig) && reflect.DeepEqual(a.PreviousCharts, b.PreviousCharts) &&
		a.Disposable == b.Disposable && slices.Equal(a.RestartPending, b.RestartPending) &&
		maps.EqualFunc(a.Files, b.Files, func(x, y record.File) bool { return x.Live == y.Live })
}

// Start starts or restarts the unit, or waits for it. One that runs and stays is only enabled, if it is not.
func (c *Set) Start(v *roll.Visit) {
	w := c.Work[v.Node]
	unit := w.Role.Unit()
	if (w.Kind == "" || w.Kind == plan.KindAwait) && !w.Unit().Enabled && c.In.Selects(w.ConfigStep()) {
		c.Plan.Add(plan.NewTask(plan.KindEnable, "enable "+unit, action.EnableUnit{Host: w.Host, Unit: unit}).On(w.Host).
			Because("it would not start at boot"), w.configured, w.installed)
	}
	if w.Kind == "" {
		return
	}
	c.placeCAs(v)
	up := action.BringUp{
		Host: w.Host, NodeName: w.Name, Role: w.Role, Data: w.DataDirInUse(), Restart: w.Kind != plan.KindAwait, Rotate: w.Rotate, Pin: c.pin(w),
		AwaitPods: w.IsMember(), Rejoin: c.rejoin(w),
		AwaitKubelet: w.Kind == plan.KindRestart && w.Object != nil && w.Object.Ready && w.Live.Etcd.Problem == "",
	}
	if len(w.Next.RestartPending) > 0 && up.Restart {
		// The unit may be up beside a pod that crashes, and the next run must not take that for done.
		up.OnceFailed, w.Next.RestartPending = new(w.Next), nil
		up.OnceOrdered = new(w.Next)
	}
	if w.Next.Bootstrapping {
		w.Next.Bootstrapping = false
		up.OnceUp = new(w.Next)
	}
	title := cmp.Or(map[plan.Kind]string{
		plan.KindBootstrap: "bootstrap the cluster", plan.KindJoin: "join the cluster as " + w.Role.String(), plan.KindAwait: "wait for " + unit,
	}[w.Kind], string(w.Kind)+" "+unit)
	task := plan.NewTask(w.Kind, title, up).Because(w.Why...)
	if w.previousConfig != nil {
		task.Action = c.onTrial(w, up)
	}
	if up.Pin != nil {
		task.Reasons = append(slices.Clone(w.Why), "it accepts only the CA that "+up.Pin.Source.Host+" has")
	}
	if v.MayHandOver {
		first := up
		first.UntilVoter, up.Restart = true, false
		task.Action = first
		v.HandOver = v.Then(task)
		task = plan.NewTask(plan.KindAwait, "wait for "+unit, up).Because("its etcd member votes, so the next server joins meanwhile")
	}
	v.Started = v.Then(task)
}

// NoteTask writes a node's record as it now stands.
func (w *Work) NoteTask(kind plan.Kind, title, reason string) plan.Task {
	return plan.NewTask(kind, title, action.WriteRecord{Host: w.Host, Record: w.Next}).On(w.Host).Because(reason)
}

// BeginTask notes on a host that an operation is under way.
func (w *Work) BeginTask(what string) plan.Task {
	return w.NoteTask(plan.KindBegin, "note that a "+what+" is under way", "so that it can be finished after an interruption")
}

// NoteOnAll has the nodes note an operation before any goes down. mark amends a node's record, and says whether that changed it.
// A rerun takes a node without the note for one that is through, so the first lists the others until all have theirs.
func (c *Set) NoteOnAll(what string, mark func(*Work) bool) {
	nodes, first := c.Working().Where(func(n *cluster.Node) bool { return mark(c.Work[n]) }), c.Work[c.Announcer()]
	if first == nil && len(nodes) > 1 {
		first, nodes = c.Work[nodes[0]], nodes[1:]
		first.Next.Unnoted = nodes.Hosts()
		c.Plan.AddBarrier(first.BeginTask(what))
	}
	for _, n := range nodes {
		c.Plan.Add(c.Work[n].BeginTask(what))
	}
	if c.Plan.Barrier(); first != nil {
		first.Next.Unnoted = nil
		c.Plan.AddBarrier(first.NoteTask(plan.KindBegin, "note that every node has that note", "from here on, one without it is through"))
	}
}

// TokensTask keeps the tokens that a change of the cluster's token must not lose.
func TokensTask(title string, keep action.Action) plan.Task {
	return plan.NewTask(plan.KindSaveToken, title, keep).Because("a snapshot opens only with the token of its time")
}

// DrainTask also notes the budgets that stand in the way, so that the operator hears of them before any cordon.
func DrainTask(s *cluster.View, p *plan.Plan, host string, d workload.DrainNode, reason string) plan.Task {
	task := plan.NewTask(plan.KindDrain, "cordon the Node", d).Because(reason)
	if d.Settings.Enabled {
		task.Title = "cordon and drain the Node"
		for _, block := range s.State.Blocks[d.NodeName] {
			p.Note("the drain of %s would block: %s", host, block)
		}
	}
	return task
}
