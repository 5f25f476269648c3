package operate

import (
	"cmp"
	"context"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/defrag"
	"github.com/drover-rke2/drover/tasks/plan"
)

func (s *Session) readEtcdSpace(ctx context.Context) (read cluster.EtcdSpace) {
	defer s.busy("asking etcd's members")()
	members := pick.Where(s.Cluster.Nodes, func(n *spec.Node) bool { return n.Role.Etcd })
	type answer struct {
		space  etcd.Space
		alarms []etcd.Alarm
	}
	answers, failures := askEach(s, members, func(n *cluster.Node, host *remote.Host) (a answer, err error) {
		gateway := etcd.Gateway{Host: host, Data: n.DataDirInUse()}
		if a.space, err = gateway.Space(ctx); err == nil && a.space.Leader != 0 {
			a.alarms, err = gateway.Alarms(ctx)
		}
		return a, err
	})
	read.Spaces, read.Failures = map[string]etcd.Space{}, failures
	for host, a := range answers {
		read.Spaces[host], read.Alarms = a.space, pick.Add(read.Alarms, a.alarms...)
	}
	return read
}

// EtcdStatus asks each member itself, so it also answers without a quorum.
func (s *Session) EtcdStatus(ctx context.Context) (cluster.EtcdStatus, error) {
	if s.Cluster.ExternalDatastore {
		return cluster.EtcdStatus{}, exit.Refusef("the cluster has an external datastore, so its servers run no etcd")
	}
	if err := s.Reach(ctx, s.Cluster.Servers()); err != nil {
		return cluster.EtcdStatus{}, err
	}
	if err := s.surveyAsFarAsPossible(ctx); err != nil {
		return cluster.EtcdStatus{}, err
	}
	return s.View().EtcdStatus(s.readEtcdSpace(ctx)), ctx.Err()
}

func (s *Session) PlanDefrag(ctx context.Context) (*plan.Plan, error) {
	in, err := s.surveyLive(ctx, s.reachUsable(ctx, s.Cluster.Servers()))
	if err != nil {
		return nil, err
	}
	p, err := defrag.Plan(in, s.readEtcdSpace(ctx))
	return p, cmp.Or(ctx.Err(), exit.Refuse(err))
}
