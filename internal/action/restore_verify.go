package action

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// EndAnyway ends a verified restore even if Nodes stay NotReady, since the commands that could fix them wait for its end.
type EndAnyway struct{ Wait, End Action }

func (e EndAnyway) Run(ctx context.Context, env *Env, report Reporter) error {
	err := e.Wait.Run(ctx, env, report)
	if err == nil || ctx.Err() != nil {
		return err
	}
	if endErr := e.End.Run(ctx, env, report); endErr != nil {
		return errors.Join(err, endErr)
	}
	return fmt.Errorf("%w\nThe data is back, and the restore is over: do not run it again. Go on with 'drover health'.", err)
}

// SweepNodes deletes the Nodes that the restored data has and the world has not.
type SweepNodes struct {
	Keep, Dead []string
	// AllOthers is false for a survivor's data, which is the present: a Node in it is not stale for being outside the inventory.
	AllOthers bool
	Tries     spec.Retry
}

func (s SweepNodes) Spares(name string) bool {
	return slices.Contains(s.Keep, name) || (!s.AllOthers && !slices.Contains(s.Dead, name))
}

func (s SweepNodes) Run(ctx context.Context, env *Env, report Reporter) error {
	var stale []string
	err := env.AwaitBriefly(ctx, report, func(ctx context.Context) error {
		objects, err := env.API.Nodes(ctx)
		stale = slices.DeleteFunc(slices.Sorted(maps.Keys(objects)), s.Spares)
		return err
	})
	for _, name := range stale {
		// A Node is named as its host unless the inventory said otherwise, which costs only a wait.
		err = errors.Join(err, Retry(ctx, s.Tries, func() error { return DeleteNode{NodeName: name, Hostname: name}.delete(ctx, env) }))
	}
	if err != nil {
		return err
	}
	for _, name := range stale {
		if err := env.Await(ctx, report, func(ctx context.Context) error { return env.API.ForgetNode(ctx, name) }); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

type RebuiltMember struct {
	Host, NodeName string
	Data           rke2.DataDir
}

// VerifyRebuild asks each member for itself, and waits for a sign of life from every kubelet.
type VerifyRebuild struct {
	Members  []RebuiltMember
	Snapshot record.Snapshot
	// Seen holds each node's own time from before the run, which any heartbeat in the restored data precedes.
	Seen map[string]time.Time
}

func (v VerifyRebuild) Run(ctx context.Context, env *Env, report Reporter) error {
	err := env.AwaitBriefly(ctx, report, func(ctx context.Context) error { return v.checkMembers(ctx, env) })
	if err != nil {
		return err
	}
	silent := slices.Sorted(maps.Keys(v.Seen))
	return env.Await(ctx, report, func(ctx context.Context) error {
		silent = slices.DeleteFunc(silent, func(name string) bool {
			heartbeat, err := env.API.Heartbeat(ctx, name)
			return err == nil && heartbeat.After(v.Seen[name])
		})
		if len(silent) > 0 {
			return fmt.Errorf("no kubelet has reported for %s", words.List(silent))
		}
		return nil
	})
}

func (v VerifyRebuild) checkMembers(ctx context.Context, env *Env) error {
	var ours []etcd.Member
	for _, m := range v.Members {
		err := isVoter(ctx, env, m.Host, m.NodeName)
		var members []etcd.Member
		if err == nil {
			members, err = etcd.Members(ctx, env.Hosts[m.Host])
		}
		if ours == nil {
			ours = members
		}
		if err == nil && (len(members) != len(ours) || len(slices.DeleteFunc(slices.Clone(members), etcd.Among(ours))) > 0) {
			err = fmt.Errorf("its etcd members are %v, and %s's are %v", members, v.Members[0].Host, ours)
		}
		if err == nil {
			err = v.checkData(ctx, env, m)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", m.Host, err)
		}
	}
	return nil
}

func (v VerifyRebuild) checkData(ctx context.Context, env *Env, m RebuiltMember) error {
	if v.Snapshot.Source == "" {
		return nil
	}
	switch count, err := (etcd.Gateway{Host: env.Hosts[m.Host], Data: m.Data}).CountAt(ctx, snapshot.APIKeys, v.Snapshot.Revision); {
	case errors.Is(err, etcd.ErrCompacted):
		return nil // the member has been running for minutes, and is past the snapshot
	case errors.Is(err, etcd.ErrNoGateway):
		env.Warn(fmt.Sprintf("%s: its keys were not compared with the snapshot's: %v", m.Host, err))
		return nil
	case err != nil:
		return err
	case count != v.Snapshot.Keys:
		return poll.Permanent(fmt.Errorf("etcd has %d keys at revision %d, and the snapshot has %d", count, v.Snapshot.Revision, v.Snapshot.Keys))
	}
	return nil
}
