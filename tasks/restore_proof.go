package tasks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// addProof plans what follows the last start.
func (b *rebuilder) addProof(c *converger) {
	server, apiUp := c.apiServer()
	proof := verifyRebuild{snapshot: b.mark.Snapshot, seen: map[string]time.Time{}}
	for _, n := range pick.Where(c.nodes, c.inCluster) {
		proof.seen[n.Name] = n.host.System.Clock.Read
		if n.Role.Etcd {
			proof.members = append(proof.members, rebuiltMember{n.Host, n.Name, rke2.DataDir(n.DataDir)})
		}
	}
	sweep := b.sweep()
	c.plan.add(Task{Kind: KindDeleteNode, Title: "delete the Nodes that no longer exist", Reasons: []string{"their pods cannot start elsewhere until then"}, action: sweep}, apiUp, c.up[server])
	if b.Flaws == nil {
		c.addLabels()
	}
	c.addExports()
	c.addDatastoreNote()
	last := c.plan.add(Task{
		Kind: KindVerify, Title: "verify that all are one cluster with the restored data",
		Reasons: []string{"neither RKE2's exit code nor a restored Node's Ready proves it"}, action: proof,
	}, c.plan.ends()...)

	if id := observe.ID(b.mark.Snapshot.CAHash); b.cluster.ID != "" && id != observe.Blank && id != b.cluster.ID {
		c.plan.note("the servers become cluster %s; set rke2_cluster_id to that afterwards", id)
	}
	var endings []Task
	var all sequence
	leader := c.named(b.leader.Host)
	for _, n := range append(pick.Where(c.servers, func(n *node) bool { return n != leader && n.host.Reached() }), leader) {
		own := b.named(n.Host).noted()
		if w := c.work[n]; w != nil {
			own = w.record
		}
		own.Restore = nil
		end := script{n.Host, scriptTimeout, endScript(rke2.DataDir(n.DataDir), own)}
		endings = append(endings, Task{Kind: KindFinish, Host: n.Host, Title: "note that the restore is over", Reasons: []string{"converge may run again"}, action: end})
		all = append(all, end)
	}
	if c.addHealthy(); c.plan.Tasks[len(c.plan.Tasks)-1].Kind == KindHealthy {
		healthy := &c.plan.Tasks[len(c.plan.Tasks)-1]
		healthy.Needs, healthy.action, last = []string{last}, endAnyway{healthy.action, all}, healthy.ID()
	}
	ended := []string{last}
	for _, task := range endings[:len(endings)-1] {
		ended = append(ended, c.plan.add(task, last))
	}
	c.plan.add(endings[len(endings)-1], ended...)
}

// endAnyway ends a verified restore even if Nodes stay NotReady, since the commands that could mend them wait for its end.
type endAnyway struct{ wait, end action }

func (e endAnyway) run(ctx context.Context, env *Env, report reporter) error {
	err := e.wait.run(ctx, env, report)
	if err == nil || ctx.Err() != nil {
		return err
	}
	if endErr := e.end.run(ctx, env, report); endErr != nil {
		return errors.Join(err, endErr)
	}
	return fmt.Errorf("%w\nThe data is back, and the restore is over: do not run it again. Go on with 'drover health'.", err)
}

// sweepNodes deletes the Nodes that the restored data has and the world has not.
type sweepNodes struct {
	keep, dead []string
	// allOthers is false for a survivor's data, which is the present: a Node in it is not stale for being outside the inventory.
	allOthers bool
	tries     spec.Retry
}

func (b *rebuilder) sweep() sweepNodes {
	sweep := sweepNodes{dead: slices.Clone(b.Dead), allOthers: b.mark.Snapshot.Source != "", tries: b.cluster.Operations.Removal.DeleteNode}
	sweep.keep = slices.DeleteFunc(slices.Clone(b.mark.Spared), func(name string) bool { return slices.Contains(b.Dead, name) })
	for _, n := range b.nodes {
		if b.gone(n) && b.givesUp(n) {
			sweep.dead = append(sweep.dead, n.Name)
		} else {
			sweep.keep = append(sweep.keep, n.Name)
		}
	}
	return sweep
}

func (s sweepNodes) spares(name string) bool {
	return slices.Contains(s.keep, name) || (!s.allOthers && !slices.Contains(s.dead, name))
}

func (s sweepNodes) run(ctx context.Context, env *Env, report reporter) error {
	var stale []string
	err := env.awaitBriefly(ctx, report, func(ctx context.Context) error {
		objects, err := env.API.Nodes(ctx)
		stale = slices.DeleteFunc(slices.Sorted(maps.Keys(objects)), s.spares)
		return err
	})
	for _, name := range stale {
		// A Node is named as its host unless the inventory said otherwise, which costs only a wait.
		err = errors.Join(err, retry(ctx, s.tries, func() error { return deleteNode{nodeName: name, hostname: name}.delete(ctx, env) }))
	}
	for _, name := range stale {
		if err != nil {
			break
		}
		if err = env.await(ctx, report, func(ctx context.Context) error { return env.API.ForgetNode(ctx, name) }); err != nil {
			err = fmt.Errorf("%s: %w", name, err)
		}
	}
	return err
}

type rebuiltMember struct {
	host, nodeName string
	data           rke2.DataDir
}

// verifyRebuild asks each member for itself, and waits for a sign of life from every kubelet.
type verifyRebuild struct {
	members  []rebuiltMember
	snapshot record.Snapshot
	// seen holds each node's own time from before the run, which any heartbeat in the restored data precedes.
	seen map[string]time.Time
}

func (v verifyRebuild) run(ctx context.Context, env *Env, report reporter) error {
	err := env.awaitBriefly(ctx, report, func(ctx context.Context) error { return v.checkMembers(ctx, env) })
	if err != nil {
		return err
	}
	silent := slices.Sorted(maps.Keys(v.seen))
	return env.await(ctx, report, func(ctx context.Context) error {
		silent = slices.DeleteFunc(silent, func(name string) bool {
			heartbeat, err := env.API.Heartbeat(ctx, name)
			return err == nil && heartbeat.After(v.seen[name])
		})
		if len(silent) > 0 {
			return fmt.Errorf("no kubelet has reported for %s", words.List(silent))
		}
		return nil
	})
}

func (v verifyRebuild) checkMembers(ctx context.Context, env *Env) error {
	var ours []etcd.Member
	for _, m := range v.members {
		err := isVoter(ctx, env, m.host, m.nodeName)
		var members []etcd.Member
		if err == nil {
			members, err = etcd.Members(ctx, env.Hosts[m.host])
		}
		if ours == nil {
			ours = members
		}
		if err == nil && (len(members) != len(ours) || len(slices.DeleteFunc(slices.Clone(members), among(ours))) > 0) {
			err = fmt.Errorf("its etcd members are %v, and %s's are %v", members, v.members[0].host, ours)
		}
		if err == nil {
			err = v.checkData(ctx, env, m)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", m.host, err)
		}
	}
	return nil
}

func (v verifyRebuild) checkData(ctx context.Context, env *Env, m rebuiltMember) error {
	if v.snapshot.Source == "" {
		return nil
	}
	switch count, err := (etcd.Gateway{Host: env.Hosts[m.host], Data: m.data}).CountAt(ctx, snapshot.APIKeys, v.snapshot.Revision); {
	case errors.Is(err, etcd.ErrCompacted):
		return nil // the member has been running for minutes, and is past the snapshot
	case errors.Is(err, etcd.ErrNoGateway):
		env.Warn(fmt.Sprintf("%s: its keys were not compared with the snapshot's: %v", m.host, err))
		return nil
	case err != nil:
		return err
	case count != v.snapshot.Keys:
		return poll.Hopeless(fmt.Errorf("etcd has %d keys at revision %d, and the snapshot has %d", count, v.snapshot.Revision, v.snapshot.Keys))
	}
	return nil
}
