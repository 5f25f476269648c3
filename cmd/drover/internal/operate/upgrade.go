package operate

import (
	"context"

	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/release"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/upgrade"
)

// PlanUpgrade plans the way to the release that the inventory names or, if it names none, to its channel's.
func (s *Session) PlanUpgrade(ctx context.Context, request upgrade.Request) (*plan.Plan, error) {
	if err := s.reachLive(ctx); err != nil {
		return nil, err
	}
	target, err := s.releases().resolve(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.View().CheckVersionSteps(target); err != nil {
		return nil, exit.Refuse(err)
	}
	// Only cluster.yml also joins the hosts that are new.
	isTarget := func(n *spec.Node) bool {
		return s.withinLimit(n) && (request.InPlace || s.reached(n) && s.shown(n).Membership.Any())
	}
	if err := s.surveyAndCheck(ctx, target, isTarget); err != nil {
		return nil, err
	}
	if err := s.readBlocks(ctx, s.Cluster.Operations.Drain.PodSelector); err != nil {
		return nil, err
	}
	s.readStakes(ctx, "", s.Cluster.Operations.Drain.PodSelector)
	in, err := s.input(ctx, target)
	if err != nil {
		return nil, err
	}
	request.Images = s.releases().images(ctx, target)
	return s.plan(request.Plan, in)
}

// images fetches the lists of images for the hosts that lack the release. A mirror need not have them.
func (s releases) images(ctx context.Context, version rke2.Version) map[rke2.Arch][]string {
	images := map[rke2.Arch][]string{}
	for _, node := range s.Chosen() {
		host := s.shown(node)
		if s.Cluster.Release.ArtifactDir != "" || !host.Reached() || host.Install.Version == version {
			continue
		}
		arch, err := rke2.ParseArch(host.Facts.Machine)
		if _, asked := images[arch]; asked || err != nil {
			continue
		}
		if images[arch], err = release.Images(ctx, s.getter(node), s.Cluster.Release.ArtifactURL, version, arch); err != nil && ctx.Err() == nil {
			s.Console.Warn("the nodes will pull their images only at their restart: " + err.Error())
		}
	}
	return images
}

// PlanClusterPlaybook is PlanConverge, except that upgrade_cluster_setup lets it change the version, without drains.
func (s *Session) PlanClusterPlaybook(ctx context.Context) (*plan.Plan, error) {
	if s.Cluster.Operations.Upgrade.InPlace {
		if err := s.Reach(ctx, s.covered()); err != nil {
			return nil, err
		}
		if s.View().Exists() {
			return s.PlanUpgrade(ctx, upgrade.Request{InPlace: true})
		}
	}
	return s.PlanConverge(ctx)
}
