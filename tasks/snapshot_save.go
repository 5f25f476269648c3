package tasks

import (
	"errors"
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/pick"
)

// SaveSnapshot plans a snapshot on the first healthy etcd member within the limit. The run fills in outcome.
func SaveSnapshot(in Input, name string, keeping Keeping, outcome *KeptSnapshot) (*Plan, error) {
	s := newSurvey(in.Cluster, in.State)
	if err := errors.Join(NoSnapshots(in.Cluster), s.allow(in.Local, OpSaveSnapshot)); err != nil {
		return nil, err
	}
	members := pick.Where(s.servers, func(n *node) bool { return n.Role.Etcd && in.covers(n.Host) })
	source := pick.First(members, (*node).canSnapshot)
	if source == nil && !s.exists() {
		return nil, s.requireCluster()
	}
	if source == nil {
		return nil, whyNoSnapshot(members)
	}
	plan := &Plan{ClusterID: s.id(), Version: in.Version}
	var gates []engine.Gate
	if keeping.Recipients == nil && keeping.Path+keeping.Folder != "" {
		gates = s.weakening(s.lostRecipients()...)
	}
	plan.add(Task{
		Gates: gates,
		Kind:  KindSnapshot, Host: source.Host, Title: "take the snapshot " + name + ", and " + keeping.title(), Reasons: []string{"it is a healthy etcd member"},
		action: takeSnapshot{snapshotSource: source.snapshotSource(), name: name, keeping: keeping, outcome: outcome},
	})
	return plan, nil
}

func whyNoSnapshot(members []*node) error {
	if len(members) == 0 {
		return errors.New("--limit matches no etcd host, and only those take snapshots")
	}
	var causes strings.Builder
	for _, n := range members {
		switch {
		case n.standing == unreachable:
			fmt.Fprintln(&causes, n.host.Err)
		case n.standing != member:
			fmt.Fprintf(&causes, "%s is no etcd member\n", n.Host)
		case !n.unit().Active():
			fmt.Fprintf(&causes, "%s: RKE2 is %s\n", n.Host, n.unit().State)
		default:
			fmt.Fprintf(&causes, "%s: %s\n", n.Host, strings.TrimSuffix("etcd is not healthy: "+n.host.Etcd.Problem, ": "))
		}
	}
	return fmt.Errorf("a snapshot needs RKE2 running on a healthy etcd member:\n%s'drover snapshot list' and 'fetch' reach the earlier ones even so.", &causes)
}
