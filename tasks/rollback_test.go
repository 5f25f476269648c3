package tasks

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/action/workload"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/converge"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/upgrade"
)

func actionOf(t *testing.T, p *plan.Plan, id string) action.Action {
	t.Helper()
	for _, task := range p.Tasks {
		if task.ID() == id {
			return task.Action
		}
	}
	t.Fatalf("no %s in:\n%s", id, outline(p))
	return nil
}

func (w *world) planned(planner func(plan.Input) (*plan.Plan, error)) *plan.Plan {
	w.t.Helper()
	p, err := planner(w.Input)
	if err != nil {
		w.t.Fatalf("refused: %v", err)
	}
	return p
}

// write does to the world what the action does to a host.
func (w *world) write(write action.WriteRecorded) {
	host := w.host(write.Host)
	for _, change := range write.Changes {
		if delete(host.Files, change.Path); change.After != nil {
			host.Files[change.Path] = *change.After
		}
	}
	stored, err := record.Parse(write.After.Marshal())
	if err != nil {
		w.t.Fatalf("%v", err)
	}
	host.Record = &stored
}

func rollbackOf(t *testing.T, p *plan.Plan, id string) action.WriteRecorded {
	t.Helper()
	trial, tried := actionOf(t, p, id).(action.Trial)
	if !tried {
		t.Fatalf("%s has no way back", id)
	}
	steps := trial.Rollback.(action.Sequence)
	return steps[slices.IndexFunc(steps, func(step action.Action) bool {
		return !reflect.DeepEqual(step, workload.KeepCharts{})
	})].(action.WriteRecorded)
}

func TestARestartGoesBackToTheFilesThatLastWorked(t *testing.T) {
	w := liveWorld(t, "s1", "a1")
	w.configure("kubelet-arg", "first-typo", "a1")
	w.node("a1").Kubelet = map[string]any{"maxPods": 5}
	w.write(actionOf(t, w.planned(converge.Plan), "configure:a1").(action.WriteRecorded))

	// That run was killed after the restart's order. The next has not seen the node work, so it looks.
	w.host("a1").Record.RestartPending = nil
	rollbackOf(t, w.expect(converge.Plan, "await:a1\nhealthy <- await:a1"), "await:a1")

	w.kill("a1")
	w.configure("kubelet-arg", "second-typo", "a1")
	p := w.planned(converge.Plan)
	w.write(actionOf(t, p, "configure:a1").(action.WriteRecorded))
	w.write(rollbackOf(t, p, "start:a1"))
	_, dropIn := w.host("a1").Files[rke2.DataDir(rke2.DefaultDataDir).KubeletDropIn()]
	if config := string(w.host("a1").Files[rke2.ConfigPath].Content); strings.Contains(config, "typo") || dropIn {
		t.Errorf("the drop-in is there: %t, and the config is:\n%s", dropIn, config)
	}

	done := actionOf(t, p, "start:a1").(action.Trial).Rollback.(action.Sequence)[1].(action.BringUp).OnceUp
	w.host("a1").Record, w.host("a1").Units[rke2.AgentUnit] = done, observe.Unit{State: "active", Enabled: true}
	w.node("a1").Config, w.node("a1").Kubelet = rke2.Config{}, nil
	w.expect(converge.Plan, "")
}

func TestWhatHasNoWayBack(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*world)
		planner func(plan.Input) (*plan.Plan, error)
		id      string
	}{
		"files that were not working": {func(w *world) { w.kill("a1") }, converge.Plan, "start:a1"},
		"an upgrade":                  {func(w *world) { w.Version.Patch++ }, upgrade.Request{}.Plan, "restart:a1"},
		"another token": {func(w *world) {
			file := w.host("a1").Files[rke2.ConfigPath]
			file.Content = []byte(strings.ReplaceAll(string(file.Content), liveTokens.Server, "the-old-token"))
			w.host("a1").Files[rke2.ConfigPath] = file
		}, converge.Plan, "restart:a1"},
	} {
		w := liveWorld(t, "s1", "a1")
		w.configure("kubelet-arg", "typo", "a1")
		c.change(w)
		if _, tried := actionOf(t, w.planned(c.planner), c.id).(action.Trial); tried {
			t.Errorf("%s is rolled back", name)
		}
	}
}

// worldWithCharts has values for the DNS, and a CNI that runs.
func worldWithCharts(t *testing.T) *world {
	w := blankWorld(t, "s1", "s2", "a1")
	w.Cluster.Manifests = []rke2.File{{Path: "rke2-coredns-config.yaml", Content: []byte("good: 1\n"), Mode: 0o600}}
	w.settle()
	w.State.System = &kube.System{Workloads: []kube.Workload{{Chart: "rke2-calico", DaemonSet: true}}}
	return w
}

func TestChartValuesAreTriedBeforeAnyRestart(t *testing.T) {
	w := worldWithCharts(t)
	w.expect(converge.Plan, "")
	w.Cluster.Manifests[0].Content = []byte("bad: 1\n")
	w.configure("kubelet-arg", "v=2", "a1")
	p := w.expect(converge.Plan, `
		manifests:s1
		manifests:s2
		charts <- manifests:s1 manifests:s2
		configure:a1 <- charts
		restart:a1 <- configure:a1
		healthy <- restart:a1`)

	w.node("a1").Config = rke2.Config{}
	w.write(actionOf(t, p, "manifests:s1").(action.WriteRecorded))
	w.write(actionOf(t, p, "manifests:s2").(action.WriteRecorded))
	w.State.System.Jobs = []kube.ChartJob{{Chart: "rke2-coredns"}}
	p = w.expect(converge.Plan, "charts\nhealthy <- charts")
	if back := rollbackOf(t, p, "charts"); string(back.Changes[0].After.Content) != "good: 1\n" {
		t.Errorf("after a kill, the way back is %v", back.Changes)
	}
}

func TestAChartsFirstValuesAreTakenBackWithoutAnUninstall(t *testing.T) {
	w := worldWithCharts(t)
	w.chartValues("rke2-metrics-server", map[string]any{"replicas": "many"})
	if back := actionOf(t, w.planned(converge.Plan),
		"charts").(action.Trial).Rollback.(action.Sequence); !reflect.DeepEqual(back[0], workload.KeepCharts{}) {
		t.Errorf("the way back begins with %T", back[0])
	}
}

func TestValuesThatMayBeTheCureAreOnlyAwaited(t *testing.T) {
	w := worldWithCharts(t)
	w.State.System.Jobs = []kube.ChartJob{{Chart: "rke2-coredns"}}
	w.expect(converge.Plan, "healthy")
	w.Cluster.Manifests[0].Content = []byte("better: 1\n")
	w.expect(converge.Plan, "manifests:s1\nmanifests:s2\nhealthy <- manifests:s1 manifests:s2")
}
