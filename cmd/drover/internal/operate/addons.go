package operate

import (
	"context"
	"fmt"
	"time"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/addons"
	"github.com/drover-rke2/drover/tasks/plan"
)

const addonReadTimeout = 5 * time.Minute

// PlanAddons plans the delivery of the named add-ons, or of all.
func (s *Session) PlanAddons(ctx context.Context, names []string) (*plan.Plan, error) {
	if err := addon.CheckNames(s.Cluster.Addons, names); err != nil && s.addonsKnown() {
		return nil, exit.Refuse(err)
	}
	chosen := addons.Selection{Names: names}
	return s.planAddons(ctx, chosen.Plan, wanted(chosen))
}

// addonsKnown reports whether the add-ons need no facts, so that a mistake can be refused before any connection.
func (s *Session) addonsKnown() bool { return len(s.translation.UnknownAddons()) == 0 }

// PlanAddonExit plans a prune or a handoff.
func (s *Session) PlanAddonExit(ctx context.Context, leaving addons.Exit) (*plan.Plan, error) {
	return s.planAddons(ctx, leaving.Plan, leaving.Deliveries)
}

// PlanGitOps plans the hand-over to Argo CD or Flux.
func (s *Session) PlanGitOps(ctx context.Context) (*plan.Plan, error) {
	if _, err := addons.GitOpsRoot(s.Cluster); err != nil && s.addonsKnown() {
		return nil, exit.Refuse(err)
	}
	return s.planAddons(ctx, addons.BootstrapGitOps, wanted(addons.GitOps))
}

// addonQuery says which add-ons a planner must know the objects of.
type addonQuery func(plan.Input, addon.Ledger) []addon.Delivery

func wanted(chosen addons.Selection) addonQuery {
	return func(in plan.Input, _ addon.Ledger) []addon.Delivery { return chosen.Deliveries(in) }
}

// planAddons contacts only the servers.
func (s *Session) planAddons(ctx context.Context, planner planFunc, query addonQuery) (*plan.Plan, error) {
	s.Limit = map[string]bool{}
	for _, n := range s.Cluster.Servers() {
		s.Limit[n.Host] = true
	}
	if err := s.reachLive(ctx); err != nil {
		return nil, err
	}
	version := s.View().LiveVersion()
	if err := s.surveyAndCheck(ctx, version, func(*spec.Node) bool { return false }); err != nil {
		return nil, err
	}
	in := plan.Input{Cluster: s.Cluster, State: s.State(), Version: version, Local: s.local}
	if err := s.readAddons(ctx, in, query); err != nil {
		return nil, err
	}
	return s.plan(planner, in)
}

// readConvergeAddons asks the cluster nothing unless the run concerns an add-on.
func (s *Session) readConvergeAddons(ctx context.Context, in plan.Input) error {
	deliveries := addons.Selection{}.Deliveries(in)
	if len(deliveries) == 0 {
		return nil
	}
	if err := s.readAddons(ctx, in, func(plan.Input, addon.Ledger) []addon.Delivery { return deliveries }); err != nil {
		return fmt.Errorf("%w\nTo converge only the nodes, add --skip-tags apps.", err)
	}
	return nil
}

// readAddons leaves the state without add-ons if there is no API.
func (s *Session) readAddons(ctx context.Context, in plan.Input, query addonQuery) error {
	if s.State().Nodes == nil {
		return nil
	}
	ctx, done := s.busyFor(ctx, addonReadTimeout, "reading the add-ons")
	defer done()
	ledger, err := s.API.Ledger(ctx)
	if err != nil {
		return exit.Refuse(err)
	}
	s.State().Addons, err = s.API.ReadAddons(ctx, ledger, query(in, ledger)...)
	return err
}
