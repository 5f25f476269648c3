package operate

import (
	"context"
	"fmt"

	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/release"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// releases finds releases and their files, from where the hosts would take them.
type releases struct{ *Session }

func (s *Session) releases() releases { return releases{s} }

// resolve names the release that the inventory asks for. At least one host has answered.
func (s releases) resolve(ctx context.Context) (rke2.Version, error) {
	wanted := s.Cluster.Release
	if wanted.ArtifactDir != "" {
		version, err := release.Dir(wanted.ArtifactDir).Resolve(wanted)
		return version, exit.Refuse(err)
	}
	defer s.busy("looking up the release")()
	asker := s.firstReached()
	arch, err := rke2.ParseArch(s.shown(asker).Facts.Machine)
	if err != nil {
		return rke2.Version{}, exit.Refusef("%s: %w", asker.Host, err)
	}
	version, err := release.Resolve(ctx, s.getter(asker), wanted, arch)
	return version, s.refuseOn(ctx, asker, err)
}

// stock finds the sums of the files that hosts within the limit lack, and verifies those that rke2_artifact_dir supplies.
func (s releases) stock(ctx context.Context, version rke2.Version) (release.Stock, error) {
	var asker *spec.Node
	var needs []install.Need
	var arches []rke2.Arch
	for _, node := range pick.Where(s.Chosen(), s.reached) {
		// The planner refuses a host that can take no release, with the other causes.
		need, err := install.NeedOf(s.Cluster, node, s.shown(node), version)
		if err != nil || (!need.Tarball() && need.Images == nil) {
			continue
		}
		needs, arches = append(needs, need), pick.Add(arches, need.Arch)
		if asker == nil || (!s.downloads(asker) && s.downloads(node)) {
			asker = node
		}
	}
	if asker == nil {
		return release.Stock{}, nil
	}
	defer s.Console.Status("")
	wanted := s.Cluster.Release
	if wanted.ArtifactDir != "" {
		s.Console.Status("verifying the files in " + wanted.ArtifactDir)
		stock, err := release.Dir(wanted.ArtifactDir).Verify(ctx, version, needs, wanted.Checksums, release.PullsImages(s.Cluster))
		return stock, exit.Refuse(err)
	}
	s.Console.Status("fetching the checksums of " + version.String())
	sums, err := release.Checksums(ctx, s.getter(asker), wanted, version, arches)
	return release.Stock{Checksums: sums}, s.refuseOn(ctx, asker, err)
}

// downloads reports whether a node that has answered fetches its own releases.
func (s releases) downloads(node *spec.Node) bool {
	return node != nil && s.shown(node).Install.HasCurl && !s.Cluster.Release.PushFromOperator
}

// getter makes requests from where the node's release will be downloaded. A nil node stands for this machine.
func (s releases) getter(node *spec.Node) release.Getter {
	if s.downloads(node) {
		return release.FromHost{Host: s.Hosts[node.Host], Proxy: node.Proxy, CAs: node.Site.TrustedCAs()}
	}
	return release.FromHere{Retry: s.Cluster.Release.Retry}
}

func (s releases) refuseOn(ctx context.Context, node *spec.Node, err error) error {
	switch {
	case err == nil || ctx.Err() != nil:
		return ctx.Err()
	case s.downloads(node):
		return exit.Refuse(fmt.Errorf("%s: %w", node.Host, err))
	case node != nil && !s.Cluster.Release.PushFromOperator:
		return exit.Refuse(fmt.Errorf("this machine, asking for %s, which has no curl: %w", node.Host, err))
	}
	return exit.Refuse(fmt.Errorf("this machine: %w", err))
}
