package operate

import (
	"cmp"
	"context"

	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/tasks/converge"
	"github.com/drover-rke2/drover/tasks/plan"
)

// PlanConverge observes the hosts and plans what converge would do.
func (s *Session) PlanConverge(ctx context.Context) (*plan.Plan, error) {
	version, err := s.admit(ctx)
	if err != nil {
		return nil, err
	}
	in, err := s.surveyAt(ctx, version)
	if err != nil {
		return nil, err
	}
	if err := s.readConvergeAddons(ctx, in); err != nil {
		return nil, err
	}
	return s.plan(converge.Plan, in)
}

// surveyAt surveys and checks the hosts that were reached, for a plan that brings those within the limit to that release.
func (s *Session) surveyAt(ctx context.Context, version rke2.Version) (plan.Input, error) {
	if err := s.surveyAndCheck(ctx, version, s.withinLimit); err != nil {
		return plan.Input{}, err
	}
	return s.input(ctx, version)
}

// surveyAndCheck is survey, the inventory's warnings, and Preflight for the nodes that are targets after the survey.
func (s *Session) surveyAndCheck(ctx context.Context, version rke2.Version, isTarget func(*spec.Node) bool) error {
	if err := s.reachFirewalls(ctx); err != nil {
		return err
	}
	if err := s.survey(ctx, version); err != nil {
		return err
	}
	for _, warning := range s.Inventory.Warnings() {
		s.Console.Warn(warning.String())
	}
	for _, warning := range s.translation.Warnings() {
		s.Console.Warn(warning)
	}
	return s.Preflight(ctx, version, pick.Where(s.Cluster.Nodes, isTarget))
}

// admit reaches the hosts, and returns the release of the live cluster or of the one that may be bootstrapped.
func (s *Session) admit(ctx context.Context) (rke2.Version, error) {
	if err := s.Reach(ctx, s.covered()); err != nil {
		return rke2.Version{}, err
	}
	// An agent outside the limit may be all that is left of an earlier cluster.
	if !s.View().Exists() {
		if err := s.Reach(ctx, s.Cluster.Nodes); err != nil {
			return rke2.Version{}, err
		}
	}
	if err := s.refuseUnusable(); err != nil {
		return rke2.Version{}, err
	}
	if err := s.View().CheckExistsOrMayBegin(); err != nil {
		return rke2.Version{}, exit.Refuse(err)
	}
	if live := s.View().LiveVersion(); !live.IsZero() {
		return live, nil
	}
	return s.releases().resolve(ctx)
}

// input gathers what a planner needs to bring hosts to that release.
func (s *Session) input(ctx context.Context, version rke2.Version) (plan.Input, error) {
	in := plan.Input{
		Cluster: s.Cluster, State: s.State(), Version: version, Limit: s.Limit, Steps: s.Steps, Origin: originsOf(s.Inventory), Local: s.local,
	}
	stock, err := s.releases().stock(ctx, version)
	in.Checksums, in.LocalFiles = stock.Checksums, stock.Paths
	return in, cmp.Or(err, s.sumLargeFiles())
}

// originsOf looks a host's definitions up only when asked, which only an adoption does.
func originsOf(inv *inventory.Inventory) func(host, variable string) string {
	origins := map[string]map[string]string{}
	return func(host, variable string) string {
		if origins[host] == nil {
			origins[host] = map[string]string{}
			for _, definition := range inv.Definitions(host) {
				origins[host][definition.Name] = definition.Origin.String()
			}
		}
		return origins[host][variable]
	}
}
