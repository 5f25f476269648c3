package tasks

import (
	"context"
	"fmt"
	"time"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/spec"
)

// BeforeRestore begins the name of the undo snapshot, which a restore takes of the present state.
const BeforeRestore = "before-restore"

const (
	// UndoPatience is how long a restore waits for an etcd that may be down only for a moment.
	UndoPatience = time.Minute
	// UndoPause spaces the tries.
	UndoPause = 2 * time.Second
)

const noUndo = "no snapshot of the present state is taken first, so this cannot be undone by restoring one: "

// UndoAwaits names the servers that may be able to take the undo snapshot in a moment, if none can now.
// It names none in an outage that waiting cannot end.
func UndoAwaits(cluster *spec.Cluster, state *observe.State) []string {
	s := newSurvey(cluster, state)
	if s.restoreUnderWay() != nil || pick.First(s.servers, (*node).canSnapshot) != nil {
		return nil
	}
	started := func(n *node) bool { return n.unit().Active() || n.unit().Starting() }
	// etcd outlives the unit, so a member may vote without it.
	alive := pick.Where(s.servers, func(n *node) bool {
		return n.Role.Etcd && n.standing == member && (started(n) || n.host.Etcd.Running)
	})
	if len(alive) < etcd.Majority(etcd.Voters(state.Members)) {
		return nil
	}
	return hostsOf(pick.Where(alive, started))
}

// undo returns the servers that can take the undo snapshot or, without any, what the operator must be told of that.
func (b *rebuilder) undo() (sources []*node, lack string) {
	switch sources = pick.Where(b.servers, (*node).canSnapshot); {
	// A drill has its own snapshot, blank hosts have no state, and a restore that is being finished has had its chance.
	case b.destroys, b.mark.ClusterID == observe.Blank, b.resumed:
		return nil, ""
	case b.begun != nil:
		return nil, noUndo + describeRestore(b.begun) + " has begun to replace it"
	case b.NoUndo:
		return nil, noUndo + "--no-undo-snapshot is given"
	case len(sources) == 0:
		return nil, noUndo + "no server has both RKE2 up and a healthy etcd"
	}
	return sources, ""
}

// addUndo returns the ID of the task that takes the undo snapshot, or notes that there is none.
func (b *rebuilder) addUndo(plan *Plan, needs []string) string {
	sources, lack := b.undo()
	if lack != "" {
		plan.note("%s", lack)
	}
	if len(sources) == 0 {
		return ""
	}
	take := takeUndo{keeping: b.keeping()}
	for _, n := range sources {
		take.sources = append(take.sources, n.snapshotSource())
	}
	task := b.snapshotTask(sources[0], BeforeRestore, "the restore can then be undone")
	task.action = advised{take, "The cluster is as it was. Mend that and run again, or add --no-undo-snapshot to do without."}
	return plan.add(task, needs...)
}

// takeUndo asks the servers in turn until one saves a snapshot. The gate has promised it, so the restore stops if none does.
type takeUndo struct {
	sources []snapshotSource
	keeping Keeping
}

func (t takeUndo) run(ctx context.Context, env *Env, report reporter) error {
	deadline := time.Now().Add(min(env.WaitTimeout, UndoPatience))
	for tried := 0; ; tried++ {
		take := takeSnapshot{snapshotSource: t.sources[tried%len(t.sources)], name: BeforeRestore, keeping: t.keeping}
		file, uploaded, err := take.save(ctx, env, take.name)
		if err == nil {
			return take.keepSaved(ctx, env, report, file, uploaded)
		}
		if tried+1 >= len(t.sources) && time.Now().After(deadline) {
			return fmt.Errorf("the present state could not be saved; the last try was on %s: %w", take.host, err)
		}
		report.say(take.host + " saved no snapshot; trying again")
		if err := poll.Sleep(ctx, UndoPause); err != nil {
			return err
		}
	}
}
