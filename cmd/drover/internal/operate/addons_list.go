package operate

import (
	"context"
	"errors"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/addons"
	"github.com/drover-rke2/drover/tasks/plan"
)

// ListAddons lists the inventory's add-ons and, unless offline, what the cluster shows of them and of its other charts.
// A cluster that cannot be read costs only that part, and a warning.
func (s *Session) ListAddons(ctx context.Context, offline bool) ([]addon.Status, error) {
	var charts []addon.LiveChart
	if !offline {
		var err error
		switch charts, err = s.readListed(ctx); {
		case ctx.Err() != nil, errors.Is(err, remote.ErrInterrupted):
			return nil, errors.Join(ctx.Err(), err)
		case err != nil:
			s.State().Addons, charts = nil, nil
			s.Console.Warn("the add-ons' state is not known: " + exit.Causes(err)[0].Error())
		}
	}
	if err := s.translation.Refusal(); err != nil {
		return nil, exit.Refuse(err)
	}
	if unknown := s.translation.UnknownAddons(); len(unknown) > 0 {
		s.Console.Warn("left out until the hosts' facts are known: " + words.List(unknown))
	}
	list := addons.List(plan.Input{Cluster: s.Cluster, State: s.State()}, charts)
	for i := range list {
		list[i].Detail = s.Masker.Mask(list[i].Detail)
	}
	return list, nil
}

func (s *Session) readListed(ctx context.Context) ([]addon.LiveChart, error) {
	if err := s.Reach(ctx, s.Cluster.Servers()); err != nil {
		return nil, err
	}
	if len(s.View().ControlPlane().Reached()) == 0 {
		return nil, s.View().ControlPlane().With(cluster.Unreachable).Err()
	}
	if err := s.survey(ctx, s.View().LiveVersion()); err != nil || !s.View().Exists() {
		return nil, err
	}
	if s.State().Nodes == nil {
		return nil, errors.New("no API server is ready; 'drover health' says why")
	}
	query := func(in plan.Input, _ addon.Ledger) []addon.Delivery { return addons.Listed(in) }
	if err := s.readAddons(ctx, s.liveInput(), query); err != nil {
		return nil, err
	}
	ctx, done := s.busyFor(ctx, addonReadTimeout, "reading the charts")
	defer done()
	return s.API.LiveCharts(ctx)
}
