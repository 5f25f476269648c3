package operate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// ID returns the ID that gates ask for.
func (s *Session) ID(ctx context.Context) (string, error) {
	if err := s.Reach(ctx, s.Cluster.Servers()); err != nil {
		return "", err
	}
	if err := s.refuseUnusable(); err != nil {
		return "", err
	}
	id, err := s.View().ConfirmedID()
	if errors.Is(err, cluster.ErrSplit) {
		return "", exit.Refuse(err)
	}
	return id, err
}

// Health judges the servers, the agents within the limit, and the cluster.
func (s *Session) Health(ctx context.Context) (cluster.HealthReport, error) {
	if err := s.Reach(ctx, s.covered()); err != nil {
		return cluster.HealthReport{}, err
	}
	if err := s.surveyAsFarAsPossible(ctx, s.liveVersion()); err != nil {
		return cluster.HealthReport{}, err
	}
	s.observer.ReadStarts(ctx, s.covered())
	return s.View().Health(s.local, s.Masker.Mask), nil
}

// Kubeconfig returns an admin kubeconfig for use on the operator's machine. It needs no running API server.
func (s *Session) Kubeconfig(ctx context.Context) ([]byte, error) {
	if _, err := s.ID(ctx); err != nil {
		return nil, err
	}
	if err := s.surveyAsFarAsPossible(ctx, s.liveVersion()); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(s.Cluster.Nodes, func(n *spec.Node) bool {
		host := s.State().Hosts[n.Host]
		return n.Role.ControlPlane && host.Reached() && len(host.Files[rke2.KubeconfigPath].Content) > 0
	})
	if i < 0 {
		return nil, fmt.Errorf("no control plane host that answered has %s; 'drover converge' builds the cluster", rke2.KubeconfigPath)
	}
	return s.View().KubeconfigExport().Render(s.State().Hosts[s.Cluster.Nodes[i].Host].Files[rke2.KubeconfigPath].Content)
}
