// Package snapshots saves and prunes snapshots.
package snapshots

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/backup"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/plan"
)

// Save plans a snapshot on the first healthy etcd member within the limit. The run fills in outcome.
func Save(in plan.Input, name string, to backup.Destination, outcome *backup.Saved) (*plan.Plan, error) {
	s := in.View()
	if err := errors.Join(cluster.NoSnapshots(in.Cluster), s.Allow(in.Local, cluster.OpSaveSnapshot)); err != nil {
		return nil, err
	}
	members := s.Servers.Where(func(n *cluster.Node) bool { return n.Role.Etcd && in.Covers(n.Host) })
	source := members.First((*cluster.Node).CanSnapshot)
	if source == nil && !s.Exists() {
		return nil, s.RequireCluster()
	}
	if source == nil {
		return nil, whyNoSnapshot(members)
	}
	p := plan.New(s.ID(), in.Version)
	var gates []engine.Gate
	if to.Recipients == nil && to.Path+to.Folder != "" {
		gates = plan.Weakening(s, s.LostRecipients()...)
	}
	take := action.TakeSnapshot{SnapshotSource: Source(source), Name: name, Destination: to, Outcome: outcome}
	p.Add(plan.NewTask(plan.KindSnapshot, "take the snapshot "+name+", and "+to.Title(), take).On(source.Host).
		Because("it is a healthy etcd member").Behind(gates...))
	return p, nil
}

func whyNoSnapshot(members cluster.Nodes) error {
	if len(members) == 0 {
		return errors.New("--limit matches no etcd host, and only those take snapshots")
	}
	var causes strings.Builder
	for _, n := range members {
		switch {
		case n.Status == cluster.Unreachable:
			fmt.Fprintln(&causes, n.Live.Err)
		case !n.IsMember():
			fmt.Fprintf(&causes, "%s is no etcd member\n", n.Host)
		case !n.Unit().Active():
			fmt.Fprintf(&causes, "%s: RKE2 is %s\n", n.Host, n.Unit().State)
		default:
			fmt.Fprintf(&causes, "%s: %s\n", n.Host, strings.TrimSuffix("etcd is not healthy: "+n.Live.Etcd.Problem, ": "))
		}
	}
	return fmt.Errorf("a snapshot needs RKE2 running on a healthy etcd member:\n"+
		"%s'drover snapshot list' and 'fetch' reach the earlier ones even so.", &causes)
}

// BeforeReset saves a new snapshot or, of a cluster that is down, the newest that a server has.
func BeforeReset(s *cluster.View, in plan.Input) (task plan.Task, possible bool) {
	servers := s.Servers.Where(func(n *cluster.Node) bool { return in.Covers(n.Host) && n.Reached() })
	const reason = "the reset deletes the servers' snapshots and the token"
	if source := servers.First((*cluster.Node).CanSnapshot); source != nil {
		return Task(s, source, "before-reset", reason), true
	}
	source := servers.First((*cluster.Node).HasSnapshotsAndToken)
	if source == nil {
		return plan.Task{}, false
	}
	return plan.NewTask(plan.KindSnapshot, "find its newest snapshot, and "+Destination(s).Title(),
		action.FetchNewest{SnapshotSource: Source(source), Destination: Destination(s)}).On(source.Host).
		Because(reason, "the cluster is down, so no new one can be taken").Behind(plan.Weakening(s, s.LostRecipients()...)...), true
}

func Destination(s *cluster.View) backup.Destination {
	return backup.Destination{Folder: Folder(s), Local: s.Spec.Local}
}

// Folder is where the snapshots that operations take are kept on the operator's machine.
func Folder(s *cluster.View) string { return backup.Folder(s.Spec.Local, s.Identity()) }

// Task takes a snapshot on source, and keeps it on the operator's machine too. name begins the file's name.
func Task(s *cluster.View, source *cluster.Node, name, reason string) plan.Task {
	return plan.NewTask(plan.KindSnapshot, "take a snapshot, and "+Destination(s).Title(),
		action.TakeSnapshot{SnapshotSource: Source(source), Name: name, Destination: Destination(s)}).On(source.Host).Because(reason).
		Behind(plan.Weakening(s, s.LostRecipients()...)...)
}

func Source(n *cluster.Node) action.SnapshotSource {
	data, config := n.DataDirInUse(), n.Live.Config
	retention, _ := rke2.LookupConfigKey("etcd-s3-retention")
	return action.SnapshotSource{
		Host: n.Host, ClusterID: n.Identity().ID(), Binary: rke2.Binary(n.Live.Install.Prefix), Data: data, Version: n.Live.Install.Version,
		Dir: cmp.Or(config.Text("etcd-snapshot-dir"), data.Snapshots()), Uploads: config.Bool("etcd-s3"),
		// Any S3 option would make RKE2 ignore the Secret that holds the others.
		PrunesBucket: config.Bool("etcd-s3") && config.Text("etcd-s3-config-secret") == "" && retention.Since.Has(n.Live.Install.Version),
	}
}
