package operate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/backup"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/snapshots"
)

// reachSnapshotServers connects to the servers within the limit. One that fails holds nothing up.
func (s *Session) reachSnapshotServers(ctx context.Context) error {
	if err := cluster.NoSnapshots(s.Cluster); err != nil {
		return exit.Refuse(err)
	}
	servers := slices.DeleteFunc(s.Chosen(), func(n *spec.Node) bool { return !n.Role.Server() })
	if len(servers) == 0 {
		return exit.Refusef("--limit matches no server, and only those have snapshots")
	}
	if s.Changes {
		servers = s.Cluster.Servers() // for the lease
	}
	return s.Reach(ctx, servers)
}

// PlanSnapshot plans a new snapshot. The run fills in outcome.
func (s *Session) PlanSnapshot(ctx context.Context, name string, to backup.Destination, outcome *backup.Saved) (*plan.Plan, error) {
	in, err := s.surveyLive(ctx, s.reachSnapshotServers(ctx))
	if err != nil {
		return nil, err
	}
	to.Local, to.Tokens = s.Cluster.Local, s.store().tokens()
	p, err := snapshots.Save(in, name, to, outcome)
	if err == nil && to.Path != "" {
		err = to.CheckPath(ctx, to.Path, s.View().Identity())
	}
	return p, exit.Refuse(err)
}

// PlanSnapshotPruning plans the deletion of snapshots on the servers and in S3.
func (s *Session) PlanSnapshotPruning(ctx context.Context, pruning snapshots.Pruning) (*plan.Plan, error) {
	in, err := s.surveyLive(ctx, s.reachSnapshotServers(ctx))
	if err != nil {
		return nil, err
	}
	if err := s.translation.RetentionRefusal(); err != nil && len(pruning.Exact) == 0 && pruning.Keep == 0 {
		return nil, err
	}
	catalog := s.store().list(ctx)
	if err := s.store().markForeign(ctx, &catalog, pruning); err != nil {
		return nil, exit.Refuse(err)
	}
	p, err := snapshots.Prune(in, catalog, pruning)
	return p, exit.Refuse(err)
}

// ListSnapshots reaches the servers, and lists their snapshots and the bucket's.
func (s *Session) ListSnapshots(ctx context.Context) (backup.Catalog, error) {
	if err := s.reachSnapshotServers(ctx); err != nil {
		return backup.Catalog{}, err
	}
	return s.store().list(ctx), ctx.Err()
}

// FetchSnapshot writes a snapshot of a server or of the bucket on the operator's machine.
func (s *Session) FetchSnapshot(ctx context.Context, name string, to backup.Destination) (backup.Saved, error) {
	if err := s.reachSnapshotServers(ctx); err != nil {
		return backup.Saved{}, err
	}
	if lost := s.View().LostRecipients(); to.Recipients == nil && len(lost) > 0 {
		return backup.Saved{}, exit.Refusef("%s\nPut it back, name the keys with --recipient, or converge first.", strings.Join(lost, "\n"))
	}
	var opened *snapshot.Snapshot
	var from backup.Stored
	var err error
	if name == backup.Latest {
		from, err = s.store().openNewest(ctx, false, func(found *snapshot.Snapshot, _ string) error { opened = found; return nil })
	} else {
		opened, from, err = s.store().openNamed(ctx, name)
	}
	if err != nil {
		return backup.Saved{}, err
	}
	defer opened.Close()
	to.Local, to.Tokens = s.Cluster.Local, append(to.Tokens, s.store().tokens()...)
	if to.Path == "" && to.Folder == "" {
		to.Folder = backup.Folder(s.Cluster.Local, cmp.Or(opened.Identity, s.View().Identity()))
	}
	defer s.busy("writing " + opened.Name)()
	return to.Save(ctx, opened, from, rke2.Version{})
}
