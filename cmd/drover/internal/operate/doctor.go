package operate

import (
	"context"
	"time"

	"github.com/sourcegraph/conc"

	"github.com/drover-rke2/drover/internal/doctor"
)

// snapshotListTimeout keeps a bucket that does not answer from holding up a diagnosis.
const snapshotListTimeout = 30 * time.Second

// Evidence reads what the doctor judges: the servers, the agents within the limit, and the API if it answers.
func (s *Session) Evidence(ctx context.Context, depth doctor.Depth) (*doctor.Evidence, error) {
	if err := s.Reach(ctx, s.covered()); err != nil {
		return nil, err
	}
	if err := s.surveyAsFarAsPossible(ctx, s.liveVersion()); err != nil {
		return nil, err
	}
	s.observer.ReadStarts(ctx, s.covered())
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

	s.Console.Status("gathering the evidence")
	defer s.Console.Status("")
	var failures map[string]error
	var all conc.WaitGroup
	all.Go(func() { evidence.Gather(ctx, shells, api, depth) })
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
