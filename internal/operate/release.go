package operate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/release"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// resolveRelease names the release that the inventory asks for. At least one server has answered.
func (s *Session) resolveRelease(ctx context.Context) (rke2.Version, error) {
	s.Console.Status("looking up the release")
	defer s.Console.Status("")
	servers := s.Cluster.Servers()
	asker := servers[slices.IndexFunc(servers, func(n *spec.Node) bool { return s.State().Hosts[n.Host].Reached() })]
	arch, err := rke2.ParseArch(s.State().Hosts[asker.Host].Facts.Machine)
	if err != nil {
		return rke2.Version{}, exit.Refusef("%s: %w", asker.Host, err)
	}
	version, err := release.Resolve(ctx, s.getter(asker), s.Cluster.Release, arch)
	return version, refuseOn(ctx, asker, err)
}

// checksums fetches the release's sums, unless every host has that release.
func (s *Session) checksums(ctx context.Context, version rke2.Version) (map[string]string, error) {
	var asker *spec.Node
	var arches []rke2.Arch
	for _, node := range s.Cluster.Nodes {
		host := s.State().Hosts[node.Host]
		if !host.Reached() || host.Install.Version == version || (s.Limit != nil && !s.Limit[node.Host]) {
			continue
		}
		// The planner refuses an unknown architecture, with the other causes.
		if arch, err := rke2.ParseArch(host.Facts.Machine); err == nil && !slices.Contains(arches, arch) {
			asker, arches = cmp.Or(asker, node), append(arches, arch)
		}
	}
	if asker == nil {
		return nil, nil
	}
	s.Console.Status("fetching the checksums of " + version.String())
	defer s.Console.Status("")
	sums, err := release.Checksums(ctx, s.getter(asker), s.Cluster.Release, version, arches)
	return sums, refuseOn(ctx, asker, err)
}

func (s *Session) getter(node *spec.Node) release.Getter {
	return release.FromHost{Host: s.Hosts[node.Host], Proxy: node.Proxy}
}

func refuseOn(ctx context.Context, node *spec.Node, err error) error {
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return exit.Refuse(fmt.Errorf("%s: %w", node.Host, err))
}
