package addons

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action"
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
	s, p, servers, err := beginAddonPlan(in)
	if err != nil {
		return nil, err
	}
	state := in.State.Addons
	d := e.Deliveries(in, state.Ledger)[0]
	if err := e.check(s, d, servers); err != nil {
		return nil, err
	}
	changes, refusals := addon.Comparer{State: state}.Compare(d)
	leave := action.LeaveAddon{Name: e.Name, File: d.File, Paths: manifestPaths(servers, d.File), Known: d.Dropped(state.Ledger)}
	task := plan.Task{Addon: e.Name, Reasons: []string{d.File + " is removed from " + words.List(cluster.HostsOf(servers))}}
	switch {
	case e.Handoff && configures(s, d.File):
		// The file stays drover's, as a chart config like any other.
		task.Kind, task.Title, task.Reasons = plan.KindHandoff, "take the add-on "+e.Name+" out of the ledger", []string{
			d.File + " stays, since the inventory gives that chart values",
		}
		task.Gates = []engine.Gate{{Phrase: "handoff:" + e.Name, Loss: "drover will no longer heal the objects of " + e.Name + "."}}
		changes, leave = nil, action.LeaveAddon{Name: e.Name}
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
		task.Kind, task.Title, task.Gates = plan.KindHandoff, "give up the add-on "+e.Name, []engine.Gate{
			{Phrase: "handoff:" + e.Name, Loss: loss},
		}
	default:
		if len(refusals) > 0 {
			return nil, multierror.Append(nil, refusals...)
		}
		task.Kind, task.Title, leave.Doomed = plan.KindPrune, "delete the add-on "+e.Name, action.RefsOf(changes, addon.Delete)
		if task.Gates = deletionGate(e.Name, "drover will delete", changes); task.Gates == nil {
			task.Gates = []engine.Gate{
				{Phrase: "prune:" + e.Name, Loss: "drover will delete the file of " + e.Name + ", which has no object left to delete."},
			}
		}
	}
	task.Objects, task.Action = changes, leave
	p.Add(task)
	if a, wanted := addon.Find(in.Cluster.Addons, e.Name); wanted && !a.OnRequest {
		p.Note("the inventory still has the add-on %s; take it out, or the next converge brings it back", e.Name)
	}
	return p, nil
}

// configures reports whether the inventory makes that file as a packaged chart's config.
func configures(s *cluster.View, file string) bool {
	return slices.ContainsFunc(s.Spec.Manifests, func(manifest rke2.File) bool { return manifest.Path == file })
}

func (e Exit) check(s *cluster.View, d addon.Delivery, servers []*cluster.Node) error {
	present := s.DeliveredAddons()
	_, delivered := present[e.Name]
	ledger := s.State.Addons.Ledger
	if _, entered := ledger.Addons[e.Name]; !entered && !delivered {
		names := slices.AppendSeq(slices.Collect(maps.Keys(ledger.Addons)), maps.Keys(present))
		if slices.Sort(names); len(names) == 0 {
			names = []string{"none"}
		}
		return fmt.Errorf("the cluster has no add-on %q; it has %s", e.Name, words.List(slices.Compact(names)))
	}
	errs := multierror.Append(nil, checkAddonFiles(d.Addon, servers)...)
	if configures(s, d.File) && !e.Handoff {
		errs = multierror.Append(errs, fmt.Errorf("the inventory still gives values to that chart, in %s\n"+
			"Take the add-on out and converge; 'drover addons handoff %s' then only clears the ledger.", d.File, e.Name))
	}
	for _, other := range s.Spec.Addons {
		if _, installed := ledger.Addons[other.Name]; installed && !e.Handoff && slices.Contains(other.Needs, e.Name) {
			errs = multierror.Append(errs, fmt.Errorf("the add-on %s needs %s; prune it first, or take %[2]s out of its needs", other.Name, e.Name))
		}
	}
	return errs.ErrorOrNil()
}
