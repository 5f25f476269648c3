package operate

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/history"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/tasks/plan"
)

// historyPatience bounds each write of the history, which must not hold up work in an outage. A second Ctrl-C leaves less.
const historyPatience, historyHaste = 5 * time.Second, time.Second

// recorder writes one command's run into the history: before the first change of each plan, and at the end.
// So a run that changes nothing writes nothing.
type recorder struct {
	*Session
	// mu guards all below. run has the hosts and add-ons that were begun on.
	mu  sync.Mutex
	run history.Run
	// last is the latest plan that changed anything, and ahead is how far the servers' clocks are ahead of this machine's.
	last   *plan.Plan
	ahead  time.Duration
	warned map[string]bool
}

// recorded reports whether a task changes the hosts or the cluster, and not just a file on this machine.
func recorded(t plan.Task) bool {
	return !t.Kind.OnlyWaits() && !slices.Contains([]plan.Kind{plan.KindKubeconfig, plan.KindKubectl, plan.KindSaveToken}, t.Kind)
}

func routine(t plan.Task) bool {
	return slices.Contains([]plan.Kind{plan.KindSnapshot, plan.KindPruneSnapshots, plan.KindProbe, plan.KindUnlock}, t.Kind)
}

func touch(run *history.Run, t plan.Task) {
	if t.Host != "" {
		run.Hosts = pick.Add(run.Hosts, t.Host)
	}
	if t.Addon != "" {
		run.Addons = pick.Add(run.Addons, t.Addon)
	}
	run.Routine = run.Routine && routine(t)
}

// watch returns the tasks of a plan's graph, each of which now notes its start and its failure.
func (r *recorder) watch(p *plan.Plan, graph *engine.Graph) []engine.Task {
	tasks := graph.Tasks()
	for i, task := range tasks {
		tasks[i].Run = func(ctx context.Context, report func(engine.Progress)) error {
			if recorded(p.Tasks[i]) {
				r.starts(ctx, p, p.Tasks[i])
			}
			err := task.Run(ctx, report)
			if err != nil && ctx.Err() == nil {
				r.mu.Lock()
				defer r.mu.Unlock()
				r.run.FailedTasks = append(r.run.FailedTasks, task.ID)
			}
			return err
		}
	}
	return tasks
}

func (r *recorder) starts(ctx context.Context, p *plan.Plan, task plan.Task) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.last == nil {
		r.describe(ctx)
	}
	if touch(&r.run, task); r.last == p {
		return
	}
	r.last = p
	for _, t := range p.Tasks { // no task starts before every gate is open
		r.run.Gates = pick.Add(r.run.Gates, pick.Map(t.Gates, func(gate engine.Gate) string { return gate.Phrase })...)
	}
	planned := r.revise()
	for _, t := range pick.Where(p.Tasks, recorded) {
		touch(&planned, t)
	}
	slices.Sort(planned.Hosts)
	r.onServers(ctx, historyPatience, func(ctx context.Context, n *cluster.Node, host *remote.Host) ([]byte, error) {
		if !n.HasRKE2() && !slices.Contains(planned.Hosts, n.Host) {
			return nil, nil // a blank server stays blank until it has work
		}
		return nil, history.Begin(ctx, host, planned)
	})
}

// describe fills in what is known before the first change.
func (r *recorder) describe(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, historyPatience)
	defer cancel()
	// The servers' clocks order the runs, since the operators' may disagree.
	var offsets []time.Duration
	for _, n := range r.View().Servers.Reached() {
		if clock := n.Live.System.Clock; !clock.Read.IsZero() {
			least, most := clock.Ahead()
			offsets = append(offsets, min(max(0, least), most))
		}
	}
	if slices.Sort(offsets); len(offsets) > 0 {
		r.ahead = offsets[(len(offsets)-1)/2]
	}
	holder := r.holder()
	r.warned, r.run = map[string]bool{}, history.Run{
		ID: holder.ID, User: holder.User, Machine: holder.Machine, Started: r.now(), Command: holder.Command,
		PipelineUser: cmp.Or(os.Getenv("GITHUB_ACTOR"), os.Getenv("GITLAB_USER_LOGIN")),
		Flags:        r.Flags, Drover: r.Drover, Git: history.ReadGit(ctx, r.Inventory.Dir()),
		Routine: true, Outcome: history.Unfinished, FailedTasks: r.run.FailedTasks,
	}
}

func (r *recorder) now() time.Time { return time.Now().Add(r.ahead).UTC().Truncate(time.Millisecond) }

// revise returns the next revision of the run.
func (r *recorder) revise() history.Run {
	r.run.Revision++
	r.run.ClusterID, r.run.Version = r.last.ClusterID, r.last.Version.OrEmpty()
	run := r.run
	run.Hosts, run.Addons = slices.Sorted(slices.Values(run.Hosts)), slices.Clone(run.Addons)
	return run
}

// onServers returns the answers of the servers that could be written to. A failure is a warning, once for each server.
func (r *recorder) onServers(
	ctx context.Context, patience time.Duration, write func(context.Context, *cluster.Node, *remote.Host) ([]byte, error),
) map[string][]byte {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	servers := pick.Where(r.Cluster.Servers(), r.reached)
	answers, failures := askEach(r.Session, servers, func(n *cluster.Node, host *remote.Host) ([]byte, error) { return write(ctx, n, host) })
	for _, name := range slices.Sorted(maps.Keys(failures)) {
		if delete(answers, name); !r.warned[name] && !errors.Is(failures[name], context.Canceled) {
			r.warned[name] = true
			r.Console.Warn("the history could not be written on " + failures[name].Error())
		}
	}
	return answers
}

// EndHistory records how the command ended, if it changed anything, and brings every copy of the history up to date.
// It comes before ReleaseLease. ctx is cancelled for a run that must stop at once. The session may be nil.
func (s *Session) EndHistory(ctx context.Context, err error) {
	if s == nil || s.recorder == nil {
		return
	}
	r := s.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.last == nil {
		return
	}
	switch r.run.Ended = r.now(); {
	case err == nil:
		r.run.Outcome = history.Succeeded
	case exit.CodeOf(err) == exit.Interrupted || ctx.Err() != nil:
		r.run.Outcome = history.Interrupted
	default:
		r.run.Outcome = history.Failed
	}
	run, patience := r.revise(), historyPatience
	if ctx.Err() != nil && (s.lease == nil || s.lease.Err() == nil) {
		patience = historyHaste
	}
	copies := r.onServers(context.WithoutCancel(ctx), patience, func(ctx context.Context, _ *cluster.Node, host *remote.Host) ([]byte, error) {
		return history.End(ctx, host, run)
	})
	if maps.DeleteFunc(copies, func(_ string, content []byte) bool { return len(content) == 0 }); len(copies) > 0 && ctx.Err() == nil {
		r.spread(ctx, copies)
	}
}

// spread gives each server what the others have, and what a restored snapshot has brought along.
func (r *recorder) spread(ctx context.Context, copies map[string][]byte) {
	log := history.Merge(slices.Collect(maps.Values(copies))...)
	if r.API != nil && r.run.Outcome == history.Succeeded {
		ctx, cancel := context.WithTimeout(ctx, historyPatience)
		defer cancel()
		// Many runs rightly end without an API, and the next one makes up for it.
		_ = r.API.MergeHistory(ctx, history.Name, func(stored []byte) []byte {
			log = history.Merge(log.Bytes(), stored)
			return log.Bytes()
		})
	}
	r.onServers(ctx, historyPatience, func(ctx context.Context, n *cluster.Node, host *remote.Host) ([]byte, error) {
		if read := copies[n.Host]; read != nil && log.Outdates(read) {
			return nil, history.Replace(ctx, host, read, log)
		}
		return nil, nil
	})
}
