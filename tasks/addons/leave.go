package addons

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action/workload"
	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/plan"
)

// Exit plans to take an add-on off the servers and out of the ledger.
type Exit struct {
	Name string
	// Handoff leaves its objects running. Otherwise they are deleted.
	Handoff bool
}

// Deliveries is the add-on with nothing wanted of it, for the cluster to be asked about its objects.
func (e Exit) Deliveries(in plan.Input, ledger addon.Ledger) []addon.Delivery {
	leaving := addon.Addon{Name: e.Name, File: addon.FileOf(e.Name)}
	if entry, entered := ledger.Addons[e.Name]; entered {
		leaving.File = entry.File
	}
	return []addon.Delivery{delivery(in.View(), leaving)}
}

// Plan plans the one gated task.
func (e Exit) Plan(in plan.Input) (*plan.Plan, error) {
	p, err := newPlanner(in)
	if err != nil {
		return nil, err
	}
	state := in.State.Addons
	d := e.Deliveries(in, state.Ledger)[0]
	if err := e.check(p, d); err != nil {
		return nil, err
	}
	changes, refusals := addon.Comparer{State: state}.Compare(d)
	leave := workload.LeaveAddon{Name: e.Name, File: d.File, Paths: p.paths(d.File), Known: d.Dropped(state.Ledger)}
	task := plan.Task{Addon: e.Name, Reasons: []string{d.File + " is removed from " + p.holders.List()}}
	gate := func(verb, loss string) []engine.Gate { return []engine.Gate{{Phrase: verb + ":" + e.Name, Loss: loss}} }
	switch {
	case e.Handoff && p.configures(d.File):
		// The file stays drover's, as a chart config like any other.
		task.Kind, task.Title = plan.KindHandoff, "take the add-on "+e.Name+" out of the ledger"
		task.Reasons = []string{d.File + " stays, since the inventory gives that chart values"}
		task.Gates = gate("handoff", "drover will no longer heal the objects of "+e.Name+".")
		changes, leave = nil, workload.LeaveAddon{Name: e.Name}
	case e.Handoff:
		loss := "drover will no longer update or heal the objects of " + e.Name + "."
		for i, change := range changes {
			if change.Action != addon.Delete {
				continue
			}
			changes[i].Action, changes[i].Note = addon.Keep, ""
			if leave.Freed = append(leave.Freed, change.Ref); state.Found[e.Name].Live[change.Key()].Object.IsRelease() {
				changes[i].Action, changes[i].Note = addon.Delete, "its Helm release stays installed, with all its objects"
				loss += "\n" + change.String() + " is deleted; " + changes[i].Note + "."
			}
		}
		task.Kind, task.Title, task.Gates = plan.KindHandoff, "give up the add-on "+e.Name, gate("handoff", loss)
	case len(refusals) > 0:
		return nil, cluster.Refusal(refusals...)
	default:
		task.Kind, task.Title, leave.Doomed = plan.KindPrune, "delete the add-on "+e.Name, workload.RefsOf(changes, addon.Delete)
		if task.Gates = deletionGate(e.Name, "drover will delete", changes); task.Gates == nil {
			task.Gates = gate("prune", "drover will delete the file of "+e.Name+", which has no object left to delete.")
		}
	}
	task.Objects, task.Action = changes, leave
	p.plan.Add(task)
	if a, wanted := addon.Find(in.Cluster.Addons, e.Name); wanted && !a.OnRequest {
		p.plan.Note("the inventory still has the add-on %s; take it out, or the next converge brings it back", e.Name)
	}
	return p.plan, nil
}

// configures reports whether the inventory makes that file as a packaged chart's config.
func (p *planner) configures(file string) bool {
	return slices.ContainsFunc(p.Spec.Manifests, func(manifest rke2.File) bool { return manifest.Path == file })
}

func (e Exit) check(p *planner, d addon.Delivery) error {
	if names := p.AddonNames(); !slices.Contains(names, e.Name) {
		return fmt.Errorf("the cluster has no add-on %q; it has %s", e.Name, cmp.Or(words.List(names), "none"))
	}
	errs := p.checkFiles(d.Addon)
	if p.configures(d.File) && !e.Handoff {
		errs = append(errs, fmt.Errorf("the inventory still gives values to that chart, in %s\n"+
			"Take the add-on out and converge; 'drover addons handoff %s' then only clears the ledger.", d.File, e.Name))
	}
	for _, other := range p.Spec.Addons {
		if _, installed := p.State.Addons.Ledger.Addons[other.Name]; installed && !e.Handoff && slices.Contains(other.Needs, e.Name) {
			errs = append(errs, fmt.Errorf("the add-on %s needs %s; prune it first, or take %[2]s out of its needs", other.Name, e.Name))
		}
	}
	return cluster.Refusal(errs...)
}
