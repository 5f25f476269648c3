package operate

import (
	"context"
	"errors"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/node"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/restart"
)

func (s *Session) PlanRestart(ctx context.Context) (*plan.Plan, error) {
	in, err := s.surveyLive(ctx, s.reachLive(ctx))
	if err != nil {
		return nil, err
	}
	return s.plan(restart.Plan, in)
}

func (s *Session) PlanReboot(ctx context.Context, request restart.Reboot) (*plan.Plan, error) {
	in, err := s.surveyForDrain(ctx)
	if err != nil {
		return nil, err
	}
	if local := pick.First(s.Chosen(), func(n *spec.Node) bool { return n.Access.Local }); local != nil {
		return nil, exit.Refusef("%s is the machine that drover runs on, so the roll would end with its reboot; leave it out with --limit",
			local.Host)
	}
	if request.IfRequired {
		var failures map[string]error
		request.Reasons, failures = askEach(s, pick.Where(s.Chosen(), s.reached), func(_ *cluster.Node, host *remote.Host) (string, error) {
			return observe.RebootReason(ctx, host)
		})
		if len(failures) > 0 {
			return nil, exit.Refuse(errors.Join(inHostOrder(failures)...))
		}
	}
	return s.plan(request.Plan, in)
}

func (s *Session) surveyForDrain(ctx context.Context) (plan.Input, error) {
	in, err := s.surveyLive(ctx, s.reachLive(ctx))
	if err != nil {
		return in, err
	}
	s.readStakes(ctx, "", "")
	return in, s.readBlocks(ctx, "")
}

// PlanDrain plans to take the hosts within the limit into maintenance.
func (s *Session) PlanDrain(ctx context.Context) (*plan.Plan, error) {
	in, err := s.surveyForDrain(ctx)
	if err != nil {
		return nil, err
	}
	return s.plan(node.Drain, in)
}

// PlanResume plans to end their maintenance.
func (s *Session) PlanResume(ctx context.Context) (*plan.Plan, error) {
	in, err := s.surveyForJoin(ctx)
	if err == nil {
		err = s.readConvergeAddons(ctx, in)
	}
	if err != nil {
		return nil, err
	}
	return s.plan(node.Resume, in)
}
