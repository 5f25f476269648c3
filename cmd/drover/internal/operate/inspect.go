package operate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sourcegraph/conc"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/doctor"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/rke2"
)

// ID returns the ID that gates ask for.
func (s *Session) ID(ctx context.Context) (string, error) {
	if err := s.reachUsable(ctx, s.Cluster.Servers()); err != nil {
		return "", err
	}
	id, err := s.View().ConfirmedID()
	if errors.Is(err, cluster.ErrSplit) {
		return "", exit.Refuse(err)
	}
	return id, err
}

// inspect reads the servers, the agents within the limit and the cluster, with how each node's start is going.
func (s *Session) inspect(ctx context.Context) error {
	if err := s.Reach(ctx, s.covered()); err != nil {
		return err
	}
	if err := s.surveyAsFarAsPossible(ctx); err != nil {
		return err
	}
	s.observer.ReadStarts(ctx, s.covered())
	return nil
}

// Health judges the servers, the agents within the limit, and the cluster.
func (s *Session) Health(ctx context.Context) (cluster.HealthReport, error) {
	if err := s.inspect(ctx); err != nil {
		return cluster.HealthReport{}, err
	}
	return s.View().Health(s.local, s.Masker.Mask), nil
}

// Kubeconfig returns an admin kubeconfig for use on the operator's machine. It needs no running API server.
func (s *Session) Kubeconfig(ctx context.Context) ([]byte, error) {
	if _, err := s.ID(ctx); err != nil {
		return nil, err
	}
	if err := s.surveyAsFarAsPossible(ctx); err != nil {
		return nil, err
	}
	n := s.View().ControlPlane().Reached().First(func(n *cluster.Node) bool { return len(n.Live.Files[rke2.KubeconfigPath].Content) > 0 })
	if n == nil {
		return nil, fmt.Errorf("no control plane host that answered has %s; 'drover converge' builds the cluster", rke2.KubeconfigPath)
	}
	return s.View().KubeconfigExport().Render(n.Live.Files[rke2.KubeconfigPath].Content)
}

// snapshotListTimeout keeps a bucket that does not answer from holding up a diagnosis.
const snapshotListTimeout = 30 * time.Second

// Evidence reads what the doctor judges: the servers, the agents within the limit, and the API if it answers.
func (s *Session) Evidence(ctx context.Context, depth doctor.Depth) (*doctor.Evidence, error) {
	if err := s.inspect(ctx); err != nil {
		return nil, err
	}
	evidence := &doctor.Evidence{Cluster: s.Cluster, State: s.State(), Scrubber: doctor.NewScrubber(s.Masker.Mask)}
	shells := map[string]doctor.Shell{}
	for name, host := range s.Hosts {
		if s.State().Hosts[name].Reached() {
			shells[name] = host
		}
	}
	var api doctor.API
	if s.State().Nodes != nil {
		api = s.API
	}

	defer s.busy("gathering the evidence")()
	var failures map[string]error
	var all conc.WaitGroup
	all.Go(func() { evidence.Gather(ctx, shells, api, depth) })
	all.Go(func() { evidence.History, _ = s.readHistory(ctx) }) // a server that cannot be read is a finding already
	all.Go(func() { evidence.Certificates, failures = s.Certificates(ctx, s.covered()) })
	if !s.Cluster.ExternalDatastore {
		all.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, snapshotListTimeout)
			defer cancel()
			evidence.Snapshots = s.store().list(ctx)
		})
	}
	all.Wait()
	if err := s.State().Unread; err != nil {
		evidence.Gaps = append(evidence.Gaps, err.Error())
	}
	for host, failure := range failures {
		if shells[host] != nil {
			evidence.Gaps = append(evidence.Gaps, failure.Error())
		}
	}
	evidence.Now = time.Now()
	return evidence, ctx.Err()
}
