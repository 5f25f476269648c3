package operate

import (
	"context"
	"time"

	"github.com/sourcegraph/conc"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
)

// Metrics is Health, with the certificates, the snapshots and etcd's size. What cannot be read is marked as such.
func (s *Session) Metrics(ctx context.Context) (ui.Metrics, error) {
	health, err := s.Health(ctx)
	if err != nil {
		return ui.Metrics{}, err
	}
	m := ui.Metrics{Name: s.Cluster.Name, Pin: s.Cluster.ID, Health: health, NodesRead: s.State().Nodes != nil}
	limited, cancel := context.WithTimeout(ctx, snapshotListTimeout)
	defer cancel()
	var all conc.WaitGroup
	all.Go(func() { m.Certificates, m.CertificateFailures = s.Certificates(limited, s.covered()) })
	if !s.Cluster.ExternalDatastore {
		all.Go(func() { m.Snapshots = new(s.store().list(limited)) })
		all.Go(func() { m.Etcd = new(s.View().EtcdStatus(s.readEtcdSpace(limited))) })
	}
	all.Wait()
	m.Now = time.Now()
	return m, ctx.Err()
}
