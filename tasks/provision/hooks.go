package provision

import (
	"cmp"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/roll"
)

// HookTask runs one hook for a node. operation is the word that the hook is told.
func HookTask(s *cluster.View, n *cluster.Node, hook spec.Hook, operation string) plan.Task {
	title := "run the hook " + hook.Name
	if hook.LocalDir != "" {
		title += " on this machine"
	}
	role := map[bool]string{true: "server", false: "agent"}[n.Role.Server()]
	address := ""
	if n.AccessAddress.IsValid() {
		address = n.AccessAddress.String()
	}
	task := plan.NewTask(plan.KindHook, title, action.RunHook{Host: n.Host, Hook: hook, Environment: []string{
		"DROVER_HOST=" + n.Host, "DROVER_NODE=" + n.Name, "DROVER_ADDRESS=" + address, "DROVER_ROLE=" + role, "DROVER_OPERATION=" + operation,
		"DROVER_CLUSTER=" + s.Spec.Name, "DROVER_CLUSTER_ID=" + s.ID(), "DROVER_HOOK=" + string(hook.At),
	}})
	task.Files = []action.FileChange{{Path: "hook " + hook.Name, After: &observe.File{Content: []byte(hook.Text), Mode: 0o700}}}
	return task.Because("it is at " + string(hook.At))
}

// Hooks is the step that runs the hooks of that moment for a running node that is about to go down.
func (c *Set) Hooks(at spec.Moment, operation string) roll.Step {
	return func(v *roll.Visit) {
		if c.Work[v.Node].Kind == plan.KindRestart {
			c.TakeOut(v, at, operation)
		}
	}
}

// TakeOut first notes on the host that the after_ready hooks are pending, so that no interruption leaves it out of its balancer.
func (c *Set) TakeOut(v *roll.Visit, at spec.Moment, operation string) {
	c.NoteTakenOut(v, operation)
	n := v.Node
	for _, hook := range pick.Where(n.Site.HooksAt(at), func(hook spec.Hook) bool { return n.Reached() || hook.LocalDir != "" }) {
		v.Then(HookTask(c.View, n, hook, operation))
	}
}

// NoteTakenOut makes a node's after_ready hooks pending.
func (c *Set) NoteTakenOut(v *roll.Visit, operation string) {
	if w := c.Work[v.Node]; w.takenOutFor == "" && w.Reached() && len(w.Site.HooksAt(spec.AfterReady)) > 0 {
		w.takenOutFor = operation
		v.Then(plan.NewTask(plan.KindBegin, "note that its after_ready hooks are pending",
			noteOn(w.Host, record.AfterReadyPath, operation+"\n")).Because("so that they run even after an interruption"))
	}
}

// AfterReady is the step that runs the hooks which this run, or one that was cut short, has left pending.
func (c *Set) AfterReady(v *roll.Visit) {
	for _, task := range c.afterReadyTasks(c.Work[v.Node]) {
		v.Then(task)
	}
}

func (c *Set) afterReadyTasks(w *Work) (tasks []plan.Task) {
	operation := cmp.Or(w.takenOutFor, w.Live.AfterReady())
	if operation == "" || w.Kind == "" || w.InMaintenance() {
		return nil
	}
	for _, hook := range w.Site.HooksAt(spec.AfterReady) {
		tasks = append(tasks, HookTask(c.View, w.Node, hook, operation))
	}
	return append(tasks, plan.NewTask(plan.KindFinish, "note that its after_ready hooks have run", noteOn(w.Host, record.AfterReadyPath, "")).
		Because("they were pending"))
}

// awaitForHooks has a node whose hooks are pending be seen healthy before they run.
func (w *Work) awaitForHooks() {
	if w.Kind == "" && w.IsMember() && !w.InMaintenance() && w.Live.AfterReady() != "" {
		w.Kind, w.Why = plan.KindAwait, []string{"its after_ready hooks are pending from an interrupted " + w.Live.AfterReady()}
	}
}
