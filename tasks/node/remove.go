package node

import (
	"cmp"
	"slices"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
)

// Removal names the nodes to take out of the cluster.
type Removal struct {
	// Names are hosts of the inventory or, for what it lacks, a Node's name or an etcd member's name or address.
	Names []string
	// Dead allows the removal of what cannot be reached.
	Dead bool
}

type remover struct {
	*cluster.Departure
	in   plan.Input
	plan *plan.Plan
}

// Plan plans the removal. A host that was not asked is taken out of the cluster and otherwise left as it is.
func (request Removal) Plan(in plan.Input) (*plan.Plan, error) {
	d, err := request.findNodes(in)
	if err != nil {
		return nil, err
	}
	r := remover{d, in, plan.New(d.ID(), in.Version)}
	return r.plan.Build(
		r.saveSnapshot,
		r.pointOthersAway,
		r.eachNode(r.hooks(spec.BeforeDrain), r.drain, r.awaitVolumes, r.hooks(spec.BeforeRemove), r.leaveEtcd, r.uninstall, r.deleteNode),
		r.closeFirewalls,
		r.advise,
	)
}

// findNodes refuses unless the cluster can do without them all.
func (request Removal) findNodes(in plan.Input) (*cluster.Departure, error) {
	s := in.View()
	if err := s.CheckAnswers(); err != nil {
		return nil, err
	}
	var registrations []*cluster.Registration
	var errs []error
	for _, name := range request.Names {
		l, err := request.find(s, name)
		named := func(other *cluster.Registration) bool { return other.NodeName == l.NodeName }
		if errs = append(errs, err); err == nil && !slices.ContainsFunc(registrations, named) {
			registrations = append(registrations, l)
		}
	}
	operation := cluster.OpRemoveBroken
	if slices.ContainsFunc(registrations, s.IsWhole) || s.Unfinished() != nil && s.Unfinished().Operation == cluster.OpRemove {
		operation = cluster.OpRemove
	}
	if err := cmp.Or(cluster.Refusal(errs...), s.Allow(in.Local, operation)); err != nil {
		return nil, err
	}
	return s.NewDeparture(registrations)
}
