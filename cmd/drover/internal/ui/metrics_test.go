package ui

import (
	"strings"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/backup"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/observe"
)

func TestMetricsSayOnlyWhatWasRead(t *testing.T) {
	now := time.Unix(1000, 0)
	check := func(m Metrics, has, lacks string) {
		t.Helper()
		text := strings.ReplaceAll(m.Prometheus(), `cluster_name="a\"\\\n"`, "C")
		for line := range strings.Lines(has) {
			if strings.Count(text, "\ndrover_"+strings.TrimSpace(line)+"\n") != 1 {
				t.Errorf("no %s in\n%s", line, text)
			}
		}
		for name := range strings.FieldsSeq(lacks) {
			if strings.Contains(text, "drover_"+name) {
				t.Errorf("%s in\n%s", name, text)
			}
		}
	}
	m := Metrics{
		Name: "a\"\\\n", Now: now, Health: cluster.HealthReport{Hosts: []cluster.HostHealth{{Host: "s1", Unit: "unreachable", Node: "unknown"}}},
		Etcd:      &cluster.EtcdStatus{Members: []cluster.EtcdMemberStatus{{EtcdMember: cluster.EtcdMember{Host: "s1"}}}},
		Snapshots: &backup.Catalog{Unread: []backup.UnreadPlace{{Place: "s1"}}},
	}
	check(m, `healthy{C} 0
		etcd_quorum{C} 0
		host_reachable{C,host="s1"} 0
		read_complete{C,part="snapshots"} 0`, "nodes_ready node_ready snapshot_age etcd_size certificate_remaining")

	m.Snapshots.Unread = nil
	check(m, "snapshot_age_seconds{C} +Inf", "snapshot_copy")

	m.NodesRead, m.Health.Hosts[0].Node, m.Etcd.Members[0].Quota = true, "Ready", 8<<30
	m.Snapshots.Snapshots = []backup.Stored{
		{Host: "s1", Size: 1, Taken: now.Add(-time.Minute)}, {Size: 1, Taken: now.Add(-time.Second)}, {Host: "s1", Taken: now},
	}
	m.Certificates = map[string][]observe.Certificate{"s1": {{Service: "etcd", Expires: now.Add(time.Hour)}, {Service: "etcd", Expires: now}}}
	check(m, `nodes_ready{C} 1
		etcd_quota_bytes{C,host="s1"} 8589934592
		snapshot_age_seconds{C} 1
		snapshot_copy_age_seconds{C,place="s1"} 60
		certificate_remaining_seconds{C,host="s1",service="etcd"} 0`, "")

	m.Etcd, m.Snapshots = nil, nil
	check(m, "nodes{C} 1", "etcd_ snapshot_")
}
