package tasks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/bucket"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/words"
)

// Pruning says which snapshots go: those in Exact or, if that is empty, the surplus of those saved as Name.
type Pruning struct {
	Exact []string
	Name  string
	// Keep counts each node's in each place. Zero is the configured retention.
	Keep int
	// Before spares those taken later, unless it is zero.
	Before time.Time
}

// PruneSnapshots plans the deletion of snapshots. RKE2's own prune is not used: it takes every name that begins alike.
func PruneSnapshots(in Input, catalog Catalog, pruning Pruning) (*Plan, error) {
	id, err := ClusterID(in.Cluster, in.State)
	if err := cmp.Or(NoSnapshots(in.Cluster), err, newSurvey(in.Cluster, in.State).allow(in.Local, OpPrune)); err != nil {
		return nil, err
	}
	s, plan := newSurvey(in.Cluster, in.State), &Plan{ClusterID: id, Version: in.Version}
	doomed, err := s.doomedSnapshots(plan, catalog, pruning)
	if err != nil {
		return nil, err
	}
	for _, unread := range catalog.Unread {
		plan.Held = append(plan.Held, Hold{Host: unread.Place, Reason: unread.Err.Error(), Unreachable: true})
	}
	if inBucket := copiesOn(doomed, ""); len(inBucket) > 0 && !catalog.Bucket.Keys.HasKeys() {
		plan.Held = append(plan.Held, Hold{Host: InS3, Reason: bucket.ErrNoKeys.Error()})
		doomed = slices.DeleteFunc(doomed, func(s StoredSnapshot) bool { return s.Host == "" })
	}
	gate := engine.Gate{Phrase: "prune:" + plan.ClusterID, Loss: pruneLoss(doomed, len(catalog.Snapshots))}
	for _, host := range append(hostsOf(s.servers), "") {
		if copies := copiesOn(doomed, host); len(copies) > 0 {
			task := deletionTask(copies, catalog.Bucket)
			task.Gates = []engine.Gate{gate}
			plan.add(task)
		}
	}
	return plan, nil
}

func copiesOn(copies []StoredSnapshot, host string) []StoredSnapshot {
	return slices.DeleteFunc(slices.Clone(copies), func(s StoredSnapshot) bool { return s.Host != host })
}

func (s *survey) doomedSnapshots(plan *Plan, catalog Catalog, pruning Pruning) ([]StoredSnapshot, error) {
	if len(pruning.Exact) == 0 {
		return s.surplusSnapshots(plan, catalog, pruning), nil
	}
	var named []StoredSnapshot
	for _, text := range pruning.Exact {
		if text == Latest {
			return nil, fmt.Errorf("%q may mean another snapshot by the time that it is confirmed\nGive its name.", Latest)
		}
		copies, err := catalog.Find(text)
		if err != nil {
			return nil, err
		}
		// A damaged file on a server is of no cluster, and must be deletable all the same.
		own := slices.DeleteFunc(copies, func(c StoredSnapshot) bool { return c.Host == "" && catalog.Foreign[c.Address()] })
		if len(own) == 0 {
			return nil, fmt.Errorf("%s is not a snapshot of cluster %s; use that cluster's inventory, or the bucket's own tools", text, plan.ClusterID)
		}
		named = append(named, own...)
	}
	return slices.DeleteFunc(slices.Clone(catalog.Snapshots), func(s StoredSnapshot) bool { return !slices.Contains(named, s) }), nil
}

func (s *survey) surplusSnapshots(plan *Plan, catalog Catalog, pruning Pruning) []StoredSnapshot {
	type series struct{ host, node string }
	keep, kept := cmp.Or(pruning.Keep, s.snapshotRetention()), map[series]int{}
	var surplus []StoredSnapshot
	var others []string
	foreign := 0
	for _, stored := range slices.Backward(catalog.Snapshots) {
		name, node := s.splitSnapshotName(stored)
		switch key := (series{stored.Host, node}); {
		case name != pruning.Name:
			others = append(others, name)
		case catalog.Foreign[stored.Address()]:
			foreign++
		case kept[key] < keep:
			// An empty file is no backup, so it does not push one out.
			if stored.Size > 0 {
				kept[key]++
			}
		case pruning.Before.IsZero() || stored.Taken.Before(pruning.Before):
			surplus = append(surplus, stored)
		}
	}
	slices.Sort(others)
	if others = slices.DeleteFunc(slices.Compact(others), func(name string) bool { return name == "" }); len(kept) == 0 && len(others) > 0 {
		plan.note("no snapshot was saved as %s; --name takes one of %s", pruning.Name, words.List(others))
	}
	if foreign > 0 {
		plan.note("left alone, as not of this cluster: %s", words.Count(foreign, "snapshot file"))
	}
	slices.Reverse(surplus)
	return surplus
}

// splitSnapshotName returns nothing unless just one of the cluster's servers can have given the file its name.
func (s *survey) splitSnapshotName(stored StoredSnapshot) (name, node string) {
	parsed, _ := snapshot.ParseName(stored.Name)
	for _, n := range s.servers {
		before, fits := strings.CutSuffix(parsed.Series, "-"+n.Name)
		if !fits || (stored.Host != "" && stored.Host != n.Host) {
			continue
		}
		if node != "" {
			return "", ""
		}
		name, node = strings.TrimSuffix(before, "-"+s.id()), n.Name
	}
	return name, node
}

// snapshotRetention is the greatest that the inventory or a server has: only a converge lowers it, behind its gate.
func (s *survey) snapshotRetention() (most int) {
	for _, n := range s.servers {
		configs := []rke2.Config{n.Config}
		if n.holdsCluster() {
			configs = append(configs, n.host.Config)
		}
		for _, config := range configs {
			count, _ := strconv.Atoi(config.Text("etcd-snapshot-retention"))
			inBucket, _ := strconv.Atoi(config.Text("etcd-s3-retention"))
			most = max(most, cmp.Or(count, rke2.DefaultSnapshotRetention), inBucket)
		}
	}
	return most
}

// Concerns reports whether a pruning may count or delete a copy.
func (p Pruning) Concerns(stored StoredSnapshot) bool {
	if len(p.Exact) == 0 {
		return strings.HasPrefix(stored.Name, p.Name+"-")
	}
	return slices.ContainsFunc(p.Exact, func(text string) bool { return strings.Contains(text, strings.TrimSuffix(stored.Name, ".zip")) })
}

func pruneLoss(doomed []StoredSnapshot, total int) string {
	loss := fmt.Sprintf("This deletes %s for good, and leaves %d:", words.Count(len(doomed), "snapshot file"), total-len(doomed))
	for _, stored := range doomed {
		loss += "\n  " + stored.Address()
	}
	return loss
}

func deletionTask(copies []StoredSnapshot, from *bucket.Bucket) Task {
	task := Task{Kind: KindPruneSnapshots, Host: copies[0].Host, Title: "delete " + words.Count(len(copies), "snapshot")}
	var names []string
	var text strings.Builder
	for _, stored := range copies {
		names = append(names, stored.Name)
		fmt.Fprintf(&text, "rm -f -- %s %s || exit\n", remote.Quote(stored.Location), remote.Quote(rke2.SnapshotMetadata(stored.Location)))
	}
	task.Reasons, task.action = names, script{host: task.Host, timeout: scriptTimeout, text: text.String()}
	if task.Host == "" {
		task.Title, task.action = task.Title+" in "+from.Location(""), deleteInBucket{from, names}
	}
	return task
}

type deleteInBucket struct {
	bucket *bucket.Bucket
	names  []string
}

func (d deleteInBucket) run(ctx context.Context, _ *Env, report reporter) error {
	for _, name := range d.names {
		report.say(name)
		if err := d.bucket.Delete(ctx, name); err != nil {
			return err
		}
	}
	return nil
}
