package operate

import (
	"context"
	"time"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/rotate"
)

// Certificates reads those of the nodes, which were all asked. A host that fails has an error in their place.
func (s *Session) Certificates(ctx context.Context, nodes []*spec.Node) (map[string][]observe.Certificate, map[string]error) {
	return askEach(s, nodes, func(n *cluster.Node, host *remote.Host) ([]observe.Certificate, error) {
		return observe.ReadCertificates(ctx, host, n.DataDirInUse())
	})
}

// PlanCertificateRotation also returns the certificates that the hosts have now.
func (s *Session) PlanCertificateRotation(ctx context.Context, services []string) (*plan.Plan, map[string][]observe.Certificate, error) {
	in, err := s.surveyLive(ctx, s.reachUsable(ctx, s.covered()))
	if err != nil {
		return nil, nil, err
	}
	have, failures := s.Certificates(ctx, pick.Where(s.covered(), s.reached))
	for host, failure := range failures {
		s.State().Hosts[host] = &observe.Host{Err: failure}
	}
	p, err := rotate.Certificates(in, rotate.CertificateRotation{Services: services, Have: have, Now: time.Now()})
	return p, have, exit.Refuse(err)
}

// PlanTokenRotation plans a change of the server token.
func (s *Session) PlanTokenRotation(ctx context.Context) (*plan.Plan, error) {
	in, err := s.surveyLive(ctx, s.reachUsable(ctx, s.Cluster.Nodes))
	if err != nil {
		return nil, err
	}
	return s.plan(func(in plan.Input) (*plan.Plan, error) { return rotate.Token(in, rke2.NewToken()) }, in)
}

// PlanSecretsRotation plans a change of the key that encrypts Secrets.
func (s *Session) PlanSecretsRotation(ctx context.Context) (*plan.Plan, error) {
	in, err := s.surveyLive(ctx, s.reachUsable(ctx, s.Cluster.Servers()))
	if err != nil {
		return nil, err
	}
	var status rke2.Encryption
	if keys := rotate.EncryptionWitness(in); keys != nil {
		if status, err = observe.ReadEncryption(ctx, s.Hosts[keys.Host], keys.Prefix, keys.Data); err != nil {
			return nil, exit.Refusef("%s: %w", keys.Host, err)
		}
	}
	p, err := rotate.Secrets(in, status)
	return p, exit.Refuse(err)
}

// PlanCARotation plans new CAs.
func (s *Session) PlanCARotation(ctx context.Context, dropEarlier bool) (*plan.Plan, error) {
	in, err := s.surveyLive(ctx, s.reachUsable(ctx, s.Cluster.Nodes))
	if err != nil {
		return nil, err
	}
	request := rotate.CARotation{DropEarlier: dropEarlier, Now: time.Now()}
	if n := rotate.CAWitness(in); n != nil {
		if request.Present, err = observe.ReadCAs(ctx, s.Hosts[n.Host], n.DataDirInUse()); err != nil {
			return nil, exit.Refusef("%s: %w", n.Host, err)
		}
		if dropEarlier && n.ServesAPI() {
			if request.OldPods, err = s.API.PodsFromBeforeCA(ctx, n.CA()); err != nil {
				return nil, exit.Refuse(err)
			}
		}
	}
	p, err := rotate.CAs(in, request)
	return p, exit.Refuse(err)
}
