package host

import (
	"cmp"
	"fmt"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/lease"
	"github.com/drover-rke2/drover/tasks/plan"
)

// Unlock plans to break the leases that were seen on the servers, in the name of by.
func Unlock(in plan.Input, held map[string]lease.Record, by lease.Holder) (*plan.Plan, error) {
	s := in.View()
	id, err := s.ConfirmedID()
	if err := cmp.Or(err, s.Allow(in.Local, cluster.OpUnlock)); err != nil {
		return nil, err
	}
	p := plan.New(id, s.LiveVersion())
	for _, server := range s.Servers {
		record := held[server.Host]
		switch {
		case !server.Reached():
			p.Note("%s did not answer; a lease there ends by itself within a minute of its holder", server.Host)
		case record != "":
			p.Add(plan.NewTask(plan.KindUnlock, "break the lease", action.BreakLease{Host: server.Host, Holder: record, By: by}).On(server.Host).
				Because("it is held by " + record.Holder().String()).
				Behind(engine.Gate{Phrase: "unlock:" + id, Loss: fmt.Sprintf("The run of %s, will stop wherever it is.", record.Holder())}))
		}
	}
	return p, nil
}
