package provision

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/action/workload"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/plan"
)

// TryCharts is the step that gives a working cluster the packaged charts' new values before any node restarts, and takes them
// back if they fail. Elsewhere the values are written with each server's other files, and only awaited at the end.
func (c *Set) TryCharts() {
	servers := c.Working().Where((*cluster.Node).ControlPlaneMember)
	if !c.In.Selects(spec.StepManifests) || c.State.System == nil || !c.mayTryCharts() {
		return
	}
	wait := workload.AwaitSystem{System: cluster.SystemOf(c.Spec), Folders: map[string]string{}}
	var done, guard, back, undone action.Sequence
	for _, n := range servers {
		w := c.Work[n]
		previous := w.previous(w.Next.PreviousCharts, len(c.SystemProblems()) == 0,
			pick.Where(w.Manifests.Changes, func(change action.FileChange) bool { return configuredChart(change.Path) != "" }), false)
		if previous == nil {
			continue
		}
		next := w.Next
		next.PreviousCharts = previous
		if task, planned := w.manifestsTask(next); planned {
			c.Plan.Add(task.On(n.Host))
		}
		w.Manifests, wait.Folders[n.Host] = FileSet{}, rke2.DataDir(n.DataDir).Manifests()
		for file, old := range previous.Files {
			// Without its config, a failed chart falls back on RKE2's policy, which uninstalls it.
			if !strings.Contains(string(old.Content), "failurePolicy") {
				guard = action.Sequence{workload.KeepCharts{}}
			}
			wait.Changed = pick.Add(wait.Changed, configuredChart(file))
		}
		write := w.putBack(previous, w.Next, &observe.File{Content: []byte(rke2.EmptyManifest), Mode: 0o600})
		back, undone = append(back, write), append(undone, chartsProven(n, write.After))
		done, w.Next.PreviousCharts = append(done, chartsProven(n, w.Next)), nil
	}
	if back == nil {
		return
	}
	slices.Sort(wait.Changed)
	wait.Rollouts = pick.Where(c.State.System.Workloads, func(w kube.Workload) bool {
		return slices.Contains(wait.Changed, w.Chart) && (w.Ready > 0 || w.Old > 0)
	})
	untried := wait
	untried.Untried = true
	c.Plan.Barrier()
	c.Plan.AddBarrier(plan.NewTask(plan.KindCharts, "wait until "+words.List(wait.Changed)+" can run on the new values", action.Trial{
		Try: append(action.Sequence{untried}, done...), Rollback: slices.Concat(guard, back, action.Sequence{wait}, undone),
		Subject: "the charts' old values",
	}).Because("values that fail are taken back"))
}

// mayTryCharts is false where new values may need something that only the roll brings: a server, a release or a registry.
func (c *Set) mayTryCharts() bool {
	return !c.Working().Members().Any(func(n *cluster.Node) bool {
		return n.Role.Server() && !n.Healthy() || n.Live.Install.Version != c.In.Version ||
			slices.ContainsFunc(c.Work[n].ConfigFiles.Changes, func(change action.FileChange) bool { return change.Path == rke2.RegistriesPath })
	})
}

// configuredChart is empty for a file that holds no packaged chart's values.
func configuredChart(file string) string {
	if chart, found := strings.CutSuffix(path.Base(file), rke2.ChartConfigSuffix); found && slices.Contains(rke2.PackagedCharts, chart) {
		return chart
	}
	return ""
}

func chartsProven(n *cluster.Node, r record.Record) action.Action {
	r.PreviousCharts = nil
	return action.WriteRecord{Host: n.Host, Record: r}
}

// systemWait is for the end of a run. Only the servers on the run's release say which charts there should be.
func (c *Set) systemWait() workload.AwaitSystem {
	wait := workload.AwaitSystem{System: cluster.SystemOf(c.Spec), Folders: map[string]string{}}
	for _, n := range c.ControlPlane().Where(c.EndsAsMember) {
		if c.Moves(n) || n.Healthy() && n.Live.Install.Version == c.In.Version {
			wait.Folders[n.Host] = rke2.DataDir(n.DataDir).Manifests()
		}
	}
	return wait
}

// addWorking is AddHealthy for a run that has carried the inventory to the cluster: pods must have their network and DNS too.
func (c *Set) addWorking() {
	task, needed := c.HealthyTask()
	needs := slices.Collect(maps.Values(c.Roll.Up))
	var reasons []string
	for _, n := range c.Working() {
		if written := c.Work[n].manifestsWritten; written != "" {
			needs, reasons = append(needs, written), []string{"manifests were written"}
		}
	}
	if len(c.Plan.Held) == 0 && c.In.Selects(spec.StepManifests) {
		reasons = append(reasons, c.SystemProblems()...)
	}
	if server, _ := c.apiAtEnd(); !needed && server != nil && reasons != nil {
		task.Reasons, needed = reasons, true
	}
	if needed {
		task.Action = action.Sequence{task.Action, c.systemWait()}
		c.Plan.Add(task, needs...)
	}
}
