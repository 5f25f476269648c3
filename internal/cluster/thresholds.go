package cluster

import (
	"time"

	"github.com/robfig/cron/v3"

	"github.com/drover-rke2/drover/internal/rke2"
)

const (
	// EvictionPercent is what is left of a disk when RKE2's kubelet begins to evict Pods.
	EvictionPercent        = 5
	CertificateWarningDays = 30

	DefaultSnapshotSchedule = "0 */12 * * *"
	// snapshotSlack is the time that a snapshot may take.
	snapshotSlack = 10 * time.Minute
)

// Room is a file system's bytes, or its inodes.
type Room struct{ Free, Total int64 }

// Low reports whether the kubelet evicts Pods.
func (r Room) Low() bool { return r.below(EvictionPercent) }

// Exhausted reports whether writes are likely to fail.
func (r Room) Exhausted() bool { return r.below(1) }

func (r Room) below(percent int64) bool { return r.Total > 0 && r.Free*100 < r.Total*percent }

// SnapshotOverdue reports whether two scheduled snapshots have been missed since then. One would depend on the hosts' time zone.
func SnapshotOverdue(config rke2.Config, since, now time.Time) bool {
	schedule, err := cron.ParseStandard(config.Text("etcd-snapshot-schedule-cron"))
	if err != nil || config.Bool("etcd-disable-snapshots") {
		schedule, _ = cron.ParseStandard(DefaultSnapshotSchedule)
	}
	return now.After(schedule.Next(schedule.Next(since)).Add(snapshotSlack))
}
