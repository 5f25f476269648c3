package operate

import (
	"context"

	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/tasks/host"
	"github.com/drover-rke2/drover/tasks/plan"
)

// PlanReset plans to wipe the hosts within the limit. offer is asked, if there is a snapshot to lose, whether to save one
// in that folder; it may be nil.
func (s *Session) PlanReset(ctx context.Context, reset host.Reset, offer func(folder string) (bool, error)) (*plan.Plan, error) {
	if err := s.Reach(ctx, s.covered()); err != nil {
		return nil, err
	}
	if err := s.refuseUnusable(); err != nil {
		return nil, err
	}
	in, err := s.surveyForRemoval(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range s.View().ForeignHosts() {
		h := s.State().Hosts[name]
		if h.ClusterAnswers, err = observe.ClusterAnswers(ctx, s.Hosts[name], h); err != nil {
			return nil, exit.Refusef("%s: ask whether its cluster runs: %w", name, err)
		}
	}
	// A reset that is refused asks nothing.
	p, err := s.plan(reset.Plan, in)
	folder := host.SaveOffer(in)
	if err != nil || offer == nil || folder == "" || !p.Changes() {
		return p, err
	}
	if reset.Save, err = offer(folder); err != nil {
		return nil, err
	}
	return s.plan(reset.Plan, in)
}
