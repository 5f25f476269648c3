package tasks

import (
	"cmp"
	"context"
	"fmt"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/lease"
)

// Unlock plans to break the leases that were seen on the servers, in the name of by.
func Unlock(in Input, held map[string]lease.Record, by lease.Holder) (*Plan, error) {
	cluster, state := in.Cluster, in.State
	id, err := ClusterID(cluster, state)
	if err := cmp.Or(err, newSurvey(cluster, state).allow(in.Local, OpUnlock)); err != nil {
		return nil, err
	}
	plan := &Plan{ClusterID: id, Version: LiveVersion(cluster, state)}
	for _, server := range cluster.Servers() {
		record := held[server.Host]
		switch {
		case !state.Hosts[server.Host].Reached():
			plan.note("%s did not answer; a lease there ends by itself within a minute of its holder", server.Host)
		case record != "":
			plan.add(Task{
				Kind: KindUnlock, Host: server.Host, Title: "break the lease", Reasons: []string{"it is held by " + record.Holder().String()},
				Gates:  []engine.Gate{{Phrase: "unlock:" + id, Loss: fmt.Sprintf("The run of %s, will stop wherever it is.", record.Holder())}},
				action: breakLease{server.Host, record, by},
			})
		}
	}
	return plan, nil
}

type breakLease struct {
	host   string
	holder lease.Record
	by     lease.Holder
}

func (b breakLease) run(ctx context.Context, env *Env, _ reporter) error {
	ctx, cancel := context.WithTimeout(ctx, scriptTimeout)
	defer cancel()
	return lease.Break(ctx, env.Hosts[b.host], b.holder, b.by)
}
