package tasks

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/converge"
	"github.com/drover-rke2/drover/tasks/node"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/upgrade"
)

// checkSeeded is rapid.Check with the same cases at every run, unless its flags ask for others.
func checkSeeded(t *testing.T, cases int, property func(*rapid.T)) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(cases), "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			_ = f.Value.Set(value)
			defer f.Value.Set(f.DefValue) //nolint:errcheck // a default is valid
		}
	}
	rapid.Check(t, property)
}

// TestNoOrderOfAPlanCostsQuorum draws a cluster, its failures and an operation. It then walks every order in which
// the graph lets the plan's tasks start and end, and counts the healthy voters after each step.
func TestNoOrderOfAPlanCostsQuorum(t *testing.T) {
	walked := map[plan.Kind]int{}
	checkSeeded(t, 500, func(t *rapid.T) {
		w := drawWorld(t)
		planner := drawOperation(t, w)
		voters := failSome(t, w)
		p, err := planner(w.Input)
		if err != nil {
			return
		}
		if _, err := p.Graph(&action.Env{}); err != nil {
			t.Fatalf("%v\n%s", err, outline(p))
		}
		k := newWalk(t, p, walked)
		k.outage = !hasQuorum(voters)
		k.visit(voters)
	})
	for _, kind := range []plan.Kind{plan.KindRestart, plan.KindInstall, plan.KindJoin, plan.KindLeave, plan.KindUninstall, plan.KindClear} {
		if walked[kind] == 0 {
			t.Errorf("no plan had a task %s on an etcd host", kind)
		}
	}
}

func drawWorld(t *rapid.T) *world {
	hosts := []string{"a1"}
	for i := range rapid.IntRange(1, 7).Draw(t, "members") {
		hosts = append(hosts, fmt.Sprint(rapid.SampledFrom([]string{"s", "s", "e"}).Draw(t, "role"), i+1))
	}
	if !slices.ContainsFunc(hosts, func(host string) bool { return host[0] == 's' }) || rapid.Bool().Draw(t, "a control plane host") {
		hosts = append(hosts, "c1")
	}
	w := liveWorld(t, hosts...)
	w.Cluster.Operations.Drain.Enabled = true
	return w
}

func drawOperation(t *rapid.T, w *world) func(plan.Input) (*plan.Plan, error) {
	some := func(label string, most int) []string {
		return rapid.SliceOfNDistinct(rapid.SampledFrom(slices.Sorted(maps.Keys(w.State.Hosts))), 1, most, rapid.ID).Draw(t, label)
	}
	switch rapid.SampledFrom([]string{"converge", "add", "remove", "replace", "upgrade"}).Draw(t, "operation") {
	case "add":
		fresh := []string{"s8", "e9", "s10"}[:rapid.IntRange(1, 3).Draw(t, "new")]
		w.add(fresh...)
		w.limit(fresh...)
		return node.Add
	case "remove":
		return node.Removal{Names: some("removed", 4), Dead: rapid.Bool().Draw(t, "dead")}.Plan
	case "replace":
		hosts := some("replaced", 2)
		for _, host := range hosts {
			w.host(host).Membership.NodePassword = false
		}
		w.limit(hosts...)
		return node.Replace
	case "upgrade":
		w.Version = nextVersion
		if rapid.Bool().Draw(t, "a rerun") {
			w.upgraded(some("upgraded", 3)...)
		}
		if rapid.Bool().Draw(t, "limited") {
			w.limit(some("limit", 4)...)
		}
		return upgrade.Request{InPlace: rapid.Bool().Draw(t, "in place")}.Plan
	}
	w.configure("kubelet-arg", []string{"v=2"}, some("changed", 7)...)
	if rapid.Bool().Draw(t, "grows") {
		w.add("s8")
	}
	return converge.Plan
}

// failSome strikes some of etcd's members, and returns whether each is healthy.
func failSome(t *rapid.T, w *world) map[string]bool {
	voters := map[string]bool{}
	for _, m := range w.State.Members {
		host := m.NodeName()
		voters[host] = false
		switch rapid.SampledFrom([]string{"", "", "", "", "", "", "", "", "cut", "kill", "wipe", "drop", "sick", "stop"}).Draw(t,
			"failure of "+host) {
		case "cut":
			w.cut(host)
		case "kill":
			w.kill(host)
		case "wipe":
			w.wipe(host)
		case "drop":
			w.drop(host)
		case "sick":
			w.host(host).Etcd = observe.Health{Running: true}
		case "stop":
			w.host(host).Units[rke2.ServerUnit], voters[host] = observe.Unit{State: "inactive"}, true
		default:
			voters[host] = true
		}
	}
	if !hasQuorum(voters) {
		w.loseQuorum()
	}
	return voters
}

func hasQuorum(voters map[string]bool) bool {
	healthy := len(slices.DeleteFunc(slices.Collect(maps.Values(voters)), func(up bool) bool { return !up }))
	return healthy >= etcd.Majority(len(voters))
}

// walk holds the tasks that touch etcd or wait for it, and how far each has come.
type walk struct {
	t     *rapid.T
	plan  *plan.Plan
	tasks []plan.Task
	// before holds, for each task, all that it needs, at any remove.
	before   map[string]map[string]bool
	progress []byte
	seen     map[string]bool
	// outage says that there was no quorum to begin with, so stopped servers must start together.
	outage bool
}

// A task takes two steps: its start and its end.
const (
	unstarted byte = 0
	ended     byte = 2
)

func newWalk(t *rapid.T, p *plan.Plan, walked map[plan.Kind]int) *walk {
	k := &walk{t: t, plan: p, before: map[string]map[string]bool{}, seen: map[string]bool{}}
	for _, task := range p.Tasks {
		all := map[string]bool{}
		for _, need := range task.Needs {
			all[need] = true
			maps.Copy(all, k.before[need])
		}
		k.before[task.ID()] = all
		_, checks := task.Action.(action.CheckOthers)
		onEtcd := strings.HasPrefix(task.Host, "s") || strings.HasPrefix(task.Host, "e")
		if checks || (onEtcd && (k.stops(task) || slices.Contains([]plan.Kind{plan.KindStart, plan.KindJoin, plan.KindLeave}, task.Kind))) {
			k.tasks = append(k.tasks, task)
			walked[task.Kind]++
		}
	}
	k.progress = make([]byte, len(k.tasks))
	return k
}

// stops assumes the worst: an RPM's install restarts the unit, and a start with new files replaces a running etcd.
func (k *walk) stops(task plan.Task) bool {
	return slices.Contains([]plan.Kind{plan.KindRestart, plan.KindInstall, plan.KindUninstall, plan.KindClear}, task.Kind) ||
		(task.Kind == plan.KindStart && slices.ContainsFunc(k.plan.Tasks, func(other plan.Task) bool {
			return other.Host == task.Host && slices.ContainsFunc(other.Files, func(change action.FileChange) bool { return !change.Live })
		}))
}

func (k *walk) visit(voters map[string]bool) {
	key := fmt.Sprint(string(k.progress), voters)
	if k.seen[key] {
		return
	}
	k.seen[key] = true
	for i, task := range k.tasks {
		if k.progress[i] == ended || !k.allowed(task) {
			continue
		}
		next, possible := k.step(task, k.progress[i], maps.Clone(voters))
		if !possible {
			continue
		}
		announced := len(next) <= 2 && task.Kind != plan.KindUninstall && task.Kind != plan.KindClear && task.Kind != plan.KindLeave &&
			slices.ContainsFunc(k.plan.Notes, func(note string) bool { return strings.Contains(note, "can lose quorum") })
		revives := k.outage && slices.ContainsFunc(k.tasks, func(other plan.Task) bool {
			return other.Host == task.Host && other.Kind == plan.KindStart
		})
		if hasQuorum(voters) && !hasQuorum(next) && !announced && !revives {
			k.t.Fatalf("%s takes the voters from %v to %v in:\n%s", task.ID(), voters, next, outline(k.plan))
		}
		k.progress[i]++
		k.visit(next)
		k.progress[i]--
	}
}

func (k *walk) allowed(task plan.Task) bool {
	for i, other := range k.tasks {
		if k.before[task.ID()][other.ID()] && k.progress[i] != ended {
			return false
		}
	}
	return true
}

// step starts or ends a task. Only the check between servers can hold a plan up: a removal gets no credit for its own.
func (k *walk) step(task plan.Task, from byte, voters map[string]bool) (next map[string]bool, possible bool) {
	_, votes := voters[task.Host]
	if check, checks := task.Action.(action.CheckOthers); checks {
		unknown := len(voters) - len(check.Etcd)
		if check.Restarting != "" {
			unknown--
		}
		// A voter that has left the inventory cannot be seen while etcd is down, so the check counts them.
		return voters, (unknown <= 0 || len(check.Etcd) == 0) && !slices.ContainsFunc(check.Etcd, func(host string) bool { return !voters[host] })
	}
	switch {
	case from == unstarted && k.stops(task) && votes:
		voters[task.Host] = false
	case from == unstarted:
	case task.Kind == plan.KindLeave:
		delete(voters, task.Host)
	case task.Kind == plan.KindJoin, votes && (task.Kind == plan.KindRestart || task.Kind == plan.KindStart):
		voters[task.Host] = true
	}
	return voters, true
}
