package operate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks"
)

const snapshotDownloadTimeout = 2 * time.Hour

// reachSnapshotServers connects to the servers within the limit. One that fails holds nothing up.
func (s *Session) reachSnapshotServers(ctx context.Context) error {
	if err := tasks.NoSnapshots(s.Cluster); err != nil {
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

func (s *Session) snapshotInput(ctx context.Context) (tasks.Input, error) {
	if err := s.reachSnapshotServers(ctx); err != nil {
		return tasks.Input{}, err
	}
	if err := s.surveyAsFarAsPossible(ctx, s.liveVersion()); err != nil {
		return tasks.Input{}, err
	}
	return s.liveInput(), s.Preflight(ctx, s.liveVersion(), nil)
}

// PlanSnapshot plans a new snapshot. The run fills in outcome.
func (s *Session) PlanSnapshot(ctx context.Context, name string, keeping tasks.Keeping, outcome *tasks.KeptSnapshot) (*tasks.Plan, error) {
	in, err := s.snapshotInput(ctx)
	if err != nil {
		return nil, err
	}
	keeping.Local, keeping.Tokens = s.Cluster.Local, s.snapshotTokens()
	plan, err := tasks.SaveSnapshot(in, name, keeping, outcome)
	if err == nil && keeping.Path != "" {
		err = keeping.CheckPath(ctx, keeping.Path, tasks.OwnerOf(in).CAHash())
	}
	return plan, exit.Refuse(err)
}

// PlanSnapshotPruning plans the deletion of snapshots on the servers and in S3.
func (s *Session) PlanSnapshotPruning(ctx context.Context, pruning tasks.Pruning) (*tasks.Plan, error) {
	in, err := s.snapshotInput(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.translation.RetentionRefusal(); err != nil && len(pruning.Exact) == 0 && pruning.Keep == 0 {
		return nil, err
	}
	catalog := s.Snapshots(ctx)
	if err := s.markForeign(ctx, &catalog, pruning); err != nil {
		return nil, exit.Refuse(err)
	}
	plan, err := tasks.PruneSnapshots(in, catalog, pruning)
	return plan, exit.Refuse(err)
}

// ListSnapshots reaches the servers, and lists their snapshots and the bucket's.
func (s *Session) ListSnapshots(ctx context.Context) (tasks.Catalog, error) {
	if err := s.reachSnapshotServers(ctx); err != nil {
		return tasks.Catalog{}, err
	}
	return s.Snapshots(ctx), ctx.Err()
}

// FetchSnapshot writes a snapshot of a server or of the bucket on the operator's machine.
func (s *Session) FetchSnapshot(ctx context.Context, name string, keeping tasks.Keeping) (tasks.KeptSnapshot, error) {
	if err := s.reachSnapshotServers(ctx); err != nil {
		return tasks.KeptSnapshot{}, err
	}
	if lost := tasks.LostRecipients(s.Cluster, s.State()); keeping.Recipients == nil && len(lost) > 0 {
		return tasks.KeptSnapshot{}, exit.Refusef("%s\nPut it back, name the keys with --recipient, or converge first.", strings.Join(lost, "\n"))
	}
	var opened *snapshot.Snapshot
	var from tasks.StoredSnapshot
	var err error
	if name == tasks.Latest {
		from, err = s.openNewest(ctx, false, func(found *snapshot.Snapshot, _ string) error { opened = found; return nil })
	} else {
		opened, from, err = s.openSnapshot(ctx, name)
	}
	if err != nil {
		return tasks.KeptSnapshot{}, err
	}
	defer opened.Close()
	keeping.Local, keeping.Tokens = s.Cluster.Local, append(keeping.Tokens, s.snapshotTokens()...)
	if keeping.Path == "" && keeping.Folder == "" {
		caHash := opened.CAHash
		if _, host := s.firstServer(func(_ *spec.Node, h *observe.Host) bool { return h.Membership.Server }); caHash == "" && host != nil {
			caHash = host.Membership.CAHash
		}
		keeping.Folder = tasks.SnapshotFolder(s.Cluster.Local, caHash)
	}
	s.Console.Status("writing " + opened.Name)
	defer s.Console.Status("")
	return keeping.Keep(ctx, opened, from, rke2.Version{})
}

// openSnapshot downloads and verifies the first sound copy of a snapshot, named as for Catalog.Find. It comes after Reach.
func (s *Session) openSnapshot(ctx context.Context, name string) (*snapshot.Snapshot, tasks.StoredSnapshot, error) {
	catalog := s.Snapshots(ctx)
	for _, unread := range catalog.Unread {
		s.Console.Warn(unread.Err.Error())
	}
	copies, err := catalog.Find(name)
	if err != nil {
		return nil, tasks.StoredSnapshot{}, exit.Refuse(err)
	}
	// Two clusters' servers may be called alike, and take a snapshot in the same second.
	owner := tasks.OwnerOf(s.liveInput())
	if own := pick.Where(copies, func(c tasks.StoredSnapshot) bool { return !owner.Disowns(s.uploader(ctx, catalog, c), "") }); len(own) > 0 {
		copies = own
	}
	var failures []error
	for _, stored := range copies {
		opened, err := s.receive(ctx, catalog, stored)
		if err == nil {
			for _, failure := range failures {
				s.Console.Warn(failure.Error())
			}
			return opened, stored, nil
		}
		failures = append(failures, err)
	}
	return nil, tasks.StoredSnapshot{}, errors.Join(failures...)
}

// receive downloads and verifies one copy.
func (s *Session) receive(ctx context.Context, catalog tasks.Catalog, stored tasks.StoredSnapshot) (*snapshot.Snapshot, error) {
	s.Console.Status("reading " + stored.Address())
	defer s.Console.Status("")
	ctx, cancel := context.WithTimeout(ctx, snapshotDownloadTimeout)
	defer cancel()
	opened, err := snapshot.Receive(ctx, stored.Name, func(w io.Writer) error {
		if stored.Host == "" {
			return catalog.Bucket.Download(ctx, stored.Name, w)
		}
		return s.Hosts[stored.Host].Download(ctx, stored.Location, w)
	})
	if err != nil {
		return nil, fmt.Errorf("the copy in %s: %w", stored.Place(), err)
	}
	return opened, nil
}

// snapshotTokens returns every server token that is known: the servers', the inventory's, and those in the credentials folder.
func (s *Session) snapshotTokens() []string {
	var tokens []string
	for _, server := range s.Cluster.Servers() {
		if host := s.State().Hosts[server.Host]; host.Reached() {
			tokens = append(tokens, host.Membership.Tokens.Server, host.Config.Text("token"))
			if host.Record != nil && host.Record.TokenRotation != nil {
				tokens = append(tokens, host.Record.TokenRotation.New, host.Record.TokenRotation.Old)
			}
		}
	}
	stored, err := tasks.StoredTokens(s.Cluster.Local)
	if err != nil {
		s.Console.Warn(err.Error())
	}
	tokens = slices.DeleteFunc(slices.Concat(tokens, []string{s.Cluster.Token}, stored), func(token string) bool { return token == "" })
	s.Masker.Add(tokens...)
	return tokens
}
