package snapshots

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/backup"
	"github.com/drover-rke2/drover/internal/bucket"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/plan"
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

// Prune plans the deletion of snapshots. RKE2's own prune is not used: it takes every name that begins alike.
func Prune(in plan.Input, catalog backup.Catalog, pruning Pruning) (*plan.Plan, error) {
	s := in.View()
	id, err := s.ConfirmedID()
	if err := cmp.Or(cluster.NoSnapshots(in.Cluster), err, s.Allow(in.Local, cluster.OpPrune)); err != nil {
		return nil, err
	}
	p := plan.New(id, in.Version)
	doomed, err := doomedSnapshots(s, p, catalog, pruning)
	if err != nil {
		return nil, err
	}
	for _, unread := range catalog.Unread {
		p.Held = append(p.Held, plan.Hold{Host: unread.Place, Reason: unread.Err.Error(), Unreachable: true})
	}
	if inBucket := copiesOn(doomed, ""); len(inBucket) > 0 && !catalog.Bucket.Keys.HasKeys() {
		p.Held = append(p.Held, plan.Hold{Host: backup.InS3, Reason: bucket.ErrNoKeys.Error()})
		doomed = slices.DeleteFunc(doomed, func(s backup.Stored) bool { return s.Host == "" })
	}
	gate := engine.Gate{Phrase: "prune:" + p.ClusterID, Loss: pruneLoss(doomed, len(catalog.Snapshots))}
	for _, host := range append(s.Servers.Hosts(), "") {
		if copies := copiesOn(doomed, host); len(copies) > 0 {
			task := deletionTask(copies, catalog.Bucket)
			task.Gates = []engine.Gate{gate}
			p.Add(task)
		}
	}
	return p, nil
}

func copiesOn(copies []backup.Stored, host string) []backup.Stored {
	return pick.Where(copies, func(s backup.Stored) bool { return s.Host == host })
}

func doomedSnapshots(s *cluster.View, p *plan.Plan, catalog backup.Catalog, pruning Pruning) ([]backup.Stored, error) {
	if len(pruning.Exact) == 0 {
		return surplusSnapshots(s, p, catalog, pruning), nil
	}
	var named []backup.Stored
	for _, text := range pruning.Exact {
		if text == backup.Latest {
			return nil, fmt.Errorf("%q may mean another snapshot by the time that it is confirmed\nGive its name.", backup.Latest)
		}
		copies, err := catalog.Find(text)
		if err != nil {
			return nil, err
		}
		// A damaged file on a server is of no cluster, and must be deletable all the same.
		own := slices.DeleteFunc(copies, func(c backup.Stored) bool { return c.Host == "" && catalog.Foreign[c.Address()] })
		if len(own) == 0 {
			return nil, fmt.Errorf("%s is not a snapshot of cluster %s; use that cluster's inventory, or the bucket's own tools", text, p.ClusterID)
		}
		named = append(named, own...)
	}
	return pick.Where(catalog.Snapshots, func(s backup.Stored) bool { return slices.Contains(named, s) }), nil
}

func surplusSnapshots(s *cluster.View, p *plan.Plan, catalog backup.Catalog, pruning Pruning) []backup.Stored {
	type series struct{ host, node string }
	keep, kept := cmp.Or(pruning.Keep, s.SnapshotRetention()), map[series]int{}
	var surplus []backup.Stored
	var others []string
	foreign := 0
	for _, stored := range slices.Backward(catalog.Snapshots) {
		name, node := splitSnapshotName(s, stored)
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
		p.Note("no snapshot was saved as %s; --name takes one of %s", pruning.Name, words.List(others))
	}
	if foreign > 0 {
		p.Note("left alone, as not of this cluster: %s", words.Count(foreign, "snapshot file"))
	}
	slices.Reverse(surplus)
	return surplus
}

// splitSnapshotName returns nothing unless just one of the cluster's servers can have given the file its name.
func splitSnapshotName(s *cluster.View, stored backup.Stored) (name, node string) {
	parsed, _ := snapshot.ParseName(stored.Name)
	for _, n := range s.Servers {
		before, fits := strings.CutSuffix(parsed.Series, "-"+n.Name)
		if !fits || (stored.Host != "" && stored.Host != n.Host) {
			continue
		}
		if node != "" {
			return "", ""
		}
		name, node = strings.TrimSuffix(before, "-"+s.ID()), n.Name
	}
	return name, node
}

// Concerns reports whether a pruning may count or delete a copy.
func (p Pruning) Concerns(stored backup.Stored) bool {
	if len(p.Exact) == 0 {
		return strings.HasPrefix(stored.Name, p.Name+"-")
	}
	return slices.ContainsFunc(p.Exact, func(text string) bool { return strings.Contains(text, strings.TrimSuffix(stored.Name, ".zip")) })
}

func pruneLoss(doomed []backup.Stored, total int) string {
	loss := fmt.Sprintf("This deletes %s for good, and leaves %d:", words.Count(len(doomed), "snapshot file"), total-len(doomed))
	for _, stored := range doomed {
		loss += "\n  " + stored.Address()
	}
	return loss
}

func deletionTask(copies []backup.Stored, from *bucket.Bucket) plan.Task {
	task := plan.Task{Kind: plan.KindPruneSnapshots, Host: copies[0].Host, Title: "delete " + words.Count(len(copies), "snapshot")}
	var names, paths []string
	for _, stored := range copies {
		names, paths = append(names, stored.Name), append(paths, stored.Location)
	}
	task.Reasons, task.Action = names, action.DeleteSnapshots{Host: task.Host, Paths: paths}
	if task.Host == "" {
		task.Title, task.Action = task.Title+" in "+from.Location(""), action.DeleteInBucket{Bucket: from, Names: names}
	}
	return task
}
