package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/internal/backup"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
)

func (e *exam) checkSnapshots() {
	members := pick.Where(e.etcdNodes(), func(n *spec.Node) bool { return !e.host(n.Host).Joined.IsZero() })
	if len(members) == 0 {
		return
	}
	eldest := slices.MinFunc(members, func(a, b *spec.Node) int { return e.host(a.Host).Joined.Compare(e.host(b.Host).Joined) })
	config, since := e.State.Hosts[eldest.Host].Config, e.host(eldest.Host).Joined
	f := Finding{
		Code: NoRecentSnapshot, Subject: "etcd", Cause: "its scheduled snapshots are not being taken, so a restore would lose much or all",
		Evidence: []string{"there is no snapshot, and " + eldest.Host + " has been a member for " + span(e.Now.Sub(since))},
		Remedy:   "Take one now. If that fails, it says why.", Next: e.drover("snapshot", "save"),
	}
	snapshots := pick.Where(e.Snapshots.Snapshots, func(s backup.Stored) bool { return s.Size > 0 })
	if len(snapshots) > 0 {
		newest := snapshots[len(snapshots)-1]
		since, f.Evidence[0] = newest.Taken, fmt.Sprintf("the newest is %s old: %s", span(e.Now.Sub(newest.Taken)), newest.Address())
	}
	disabled := !slices.ContainsFunc(members, func(n *spec.Node) bool { return !e.State.Hosts[n.Host].Config.Bool("etcd-disable-snapshots") })
	if disabled {
		f.Cause = "scheduled snapshots are turned off, and no recent one was taken otherwise"
		f.Evidence = append(f.Evidence, "etcd-disable-snapshots is set")
	} else {
		f.Evidence = append(f.Evidence, "the schedule is "+cmp.Or(config.Text("etcd-snapshot-schedule-cron"), cluster.DefaultSnapshotSchedule))
	}
	for _, unread := range e.Snapshots.Unread {
		if unread.Place == backup.InS3 {
			e.note("the snapshots in S3 could not be listed: %v", unread.Err)
		}
		f.Evidence = append(f.Evidence, "the snapshots of "+unread.Place+" could not be listed")
	}
	if (cluster.SnapshotOverdue(config, since, e.Now) || (disabled && len(snapshots) == 0)) &&
		!e.noRoomForSnapshots(members).explains("there is no recent snapshot") {
		e.add(f)
	}
}

// noRoomForSnapshots returns a finding of a full disk if every member's snapshot folder is on one.
func (e *exam) noRoomForSnapshots(members []*spec.Node) (cause *Finding) {
	for _, n := range members {
		folder := cluster.SnapshotFolders(n, e.State.Hosts[n.Host])[0]
		i := slices.IndexFunc(e.fullDisks[n.Host], func(d fullDisk) bool {
			return slices.Contains(d.Holds, folder) && d.Free <= e.host(n.Host).DatabaseSize
		})
		if i < 0 {
			return nil
		}
		cause = e.fullDisks[n.Host][i].finding
	}
	return cause
}
