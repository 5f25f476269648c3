package operate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/lease"
	"github.com/drover-rke2/drover/internal/localfile"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/host"
	"github.com/drover-rke2/drover/tasks/plan"
)

const inspectTimeout = 30 * time.Second

// needsLease is true for a changing command until it has the lease.
func (s *Session) needsLease() bool { return s.Changes && s.lease == nil }

// withLeaseServers returns a copy of nodes, with the servers that a lease by majority needs.
func (s *Session) withLeaseServers(nodes []*spec.Node) []*spec.Node {
	if !s.needsLease() || s.Outage {
		return slices.Clone(nodes)
	}
	return append(s.Cluster.Servers(), slices.DeleteFunc(slices.Clone(nodes), func(n *spec.Node) bool { return n.Role.Server() })...)
}

// takeLease comes after the servers are connected and before any host is read, so no other run can change
// what this one observes.
func (s *Session) takeLease(ctx context.Context) error {
	defer s.busy("taking the lease")()
	claim := lease.Claim{Holder: s.holder(), Hosts: map[string]lease.Host{}, Outage: s.Outage, Warn: s.Console.Warn}
	var failures []error
	for _, server := range s.Cluster.Servers() {
		claim.Servers++
		if host := s.Hosts[server.Host]; host != nil {
			claim.Hosts[server.Host] = host
		} else if state := s.shown(server); state != nil {
			failures = append(failures, state.Err)
		}
	}
	var err error
	if s.lease, err = lease.Take(ctx, claim); err == nil {
		s.lease.OnLoss(s.Abort)
		s.recorder = &recorder{Session: s}
		// A killed run may have been writing keys there, and this one may have nothing to write.
		localfile.Sweep(s.Cluster.Local.ArtifactsDir)
		localfile.Sweep(s.Cluster.Local.CredentialsDir)
		return nil
	}
	if _, held := errors.AsType[*lease.HeldError](err); held {
		return exit.With(exit.Locked, err)
	}
	if unusable := s.refuseUnusable(); unusable != nil {
		return unusable
	}
	return exit.Refuse(cluster.Refusal(append(failures, err)...))
}

func (s *Session) holder() lease.Holder {
	holder := s.Holder
	holder.Command = s.Masker.Mask(holder.Command)
	return holder
}

// guard enters a plan's run in the history, and starts no task of its graph while the lease is in doubt.
func (s *Session) guard(p *plan.Plan, graph *engine.Graph) (*engine.Graph, error) {
	if s.recorder == nil {
		return graph, nil
	}
	guarded := s.recorder.watch(p, graph)
	if s.lease == nil {
		return engine.NewGraph(guarded)
	}
	for i, task := range guarded {
		guarded[i].Run = func(ctx context.Context, report func(engine.Progress)) error {
			if err := s.lease.Await(ctx); err != nil {
				return err
			}
			switch p.Tasks[i].Kind { // the host's silence is then on purpose
			case plan.KindUninstall:
				s.lease.Excuse(task.Host)
			case plan.KindReboot:
				s.lease.Excuse(task.Host)
				defer s.lease.Expect(task.Host)
			}
			return task.Run(ctx, report)
		}
	}
	return engine.NewGraph(guarded)
}

// ReleaseLease returns an error if the lease had been lost. The session may be nil.
func (s *Session) ReleaseLease() error {
	if s == nil || s.lease == nil {
		return nil
	}
	s.lease.Release()
	if lost := s.lease.Err(); lost != nil {
		return fmt.Errorf("%w\nThis run has stopped. See what is left with 'drover plan', then run the command again.", lost)
	}
	return nil
}

// PlanUnlock plans to break the lease of another run. It takes none itself.
func (s *Session) PlanUnlock(ctx context.Context) (*plan.Plan, error) {
	if s.Changes {
		s.Changes, s.recorder = false, &recorder{Session: s}
	}
	if _, err := s.ID(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	held, failures := askEach(s, pick.Where(s.Cluster.Servers(), s.reached), func(_ *cluster.Node, host *remote.Host) (lease.Record, error) {
		return lease.Inspect(ctx, host)
	})
	if len(failures) > 0 {
		return nil, fmt.Errorf("read the lease: %w", errors.Join(inHostOrder(failures)...))
	}
	p, err := host.Unlock(s.liveInput(), held, s.holder())
	return p, exit.Refuse(err)
}
