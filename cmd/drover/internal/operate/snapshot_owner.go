package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/backup"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/snapshots"
)

// openNewest gives accept the cluster's own snapshots that are whole, the newest first, until it takes one over.
// toRestore passes over those that restores have taken, which hold a state that someone wanted to be rid of.
func (s store) openNewest(ctx context.Context, toRestore bool, accept func(*snapshot.Snapshot, string) error) (backup.Stored, error) {
	const mostFailures = 5
	catalog, owner := s.list(ctx), s.View().SnapshotOwner(s.local)
	problems := pick.Map(catalog.Unread, func(unread backup.UnreadPlace) error { return unread.Err })
	failures, others := 0, map[string]bool{}
	for _, stored := range slices.Backward(catalog.Snapshots) {
		if _, standard := snapshot.ParseName(stored.Name); !standard || stored.Size == 0 ||
			toRestore && strings.HasPrefix(stored.Name, action.BeforeRestore) {
			continue
		}
		if uid := s.uploader(ctx, catalog, stored); others[uid] || owner.Disowns(uid, identity.Cluster{}) {
			others[uid] = true
			continue
		}
		found, err := s.receive(ctx, catalog, stored)
		if err == nil && owner.Disowns(found.Datastore, found.Identity) {
			others[cmp.Or(found.Datastore, found.Identity.Hash())], err = true, found.Close()
			problems = append(problems, err)
			continue
		}
		if err == nil && owner.ID == "" {
			if err := s.checkOnlyCluster(ctx, catalog, found); err != nil {
				return stored, errors.Join(err, found.Close())
			}
		}
		if err == nil {
			err = accept(found, stored.Name)
		}
		if err == nil {
			if err := errors.Join(problems...); err != nil {
				s.Console.Warn("a newer snapshot may be passed over: " + err.Error())
			}
			return stored, nil
		}
		if problems, failures = append(problems, err), failures+1; failures == mostFailures || ctx.Err() != nil {
			break
		}
	}
	if len(others) > 0 {
		problems = append(problems, fmt.Errorf("those of %s are passed over", words.Count(len(others), "other cluster")))
	}
	none := errors.New("no snapshot of this cluster that can be restored is found on the servers or in S3")
	return backup.Stored{}, exit.Refusef("%w\nName a snapshot or a bundle instead. drover keeps those that it takes in %s/snapshots.",
		errors.Join(slices.Insert(problems, 0, none)...), s.Cluster.Local.ArtifactsDir)
}

// checkOnlyCluster is for blank hosts and an inventory that names no cluster: there must be only one to choose.
func (s store) checkOnlyCluster(ctx context.Context, catalog backup.Catalog, newest *snapshot.Snapshot) error {
	tokens, seen := s.tokens(), map[string]bool{"": true, newest.Datastore: true}
	for _, stored := range slices.Backward(catalog.Snapshots) {
		uid := s.uploader(ctx, catalog, stored)
		if seen[uid] {
			continue
		}
		other, err := s.receive(ctx, catalog, stored)
		if err != nil {
			continue // it could not be restored either
		}
		_, fits := other.FittingToken(tokens...)
		if seen[uid], err = true, other.Close(); fits && other.Identity != newest.Identity || err != nil {
			return errors.Join(err,
				exit.Refusef("the bucket has snapshots of cluster %s and of cluster %s, and nothing says which this inventory is for.\n"+
					"Set rke2_cluster_id, or name the snapshot.", newest.Identity.ID(), other.Identity.ID()))
		}
	}
	return nil
}

// uploader is the datastore whose snapshot an object in S3 says it is. Without its word, the content must tell.
func (s store) uploader(ctx context.Context, catalog backup.Catalog, stored backup.Stored) string {
	if stored.Host != "" || !catalog.Bucket.Keys.HasKeys() {
		return ""
	}
	uid, err := catalog.Bucket.Datastore(ctx, stored.Name)
	if err != nil {
		s.Console.Warn(err.Error())
	}
	return uid
}

// markForeign finds the copies that a pruning concerns, and that are not shown to be the cluster's. An empty file is no one's.
func (s store) markForeign(ctx context.Context, catalog *backup.Catalog, pruning snapshots.Pruning) error {
	defer s.busy("seeing whose the snapshots are")()
	owner := s.View().SnapshotOwner(s.local)
	catalog.Foreign = map[string]bool{}
	for _, stored := range catalog.Snapshots {
		if stored.Size == 0 || !pruning.Concerns(stored) || stored.Host == "" && !catalog.Bucket.Keys.HasKeys() {
			continue
		}
		own, err := s.isOwn(ctx, *catalog, stored, owner)
		if err != nil {
			return fmt.Errorf("see whose %s is: %w", stored.Address(), err)
		}
		catalog.Foreign[stored.Address()] = !own
	}
	return nil
}

func (s store) isOwn(ctx context.Context, catalog backup.Catalog, stored backup.Stored, owner cluster.Owner) (bool, error) {
	if marks := owner.Marks(); stored.Host != "" && len(marks) > 0 {
		return observe.SnapshotHolds(ctx, s.Hosts[stored.Host], stored.Location, marks[0])
	}
	if uid := s.uploader(ctx, catalog, stored); uid != "" && owner.Datastore != "" || owner.ID == "" {
		return uid != "" && uid == owner.Datastore, nil
	}
	found, err := s.receive(ctx, catalog, stored)
	if err != nil {
		s.Console.Warn(err.Error())
		return false, ctx.Err()
	}
	return !owner.Disowns(found.Datastore, found.Identity), found.Close()
}
