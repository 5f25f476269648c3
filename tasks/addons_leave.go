package tasks

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/addons"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
)

// AddonExit plans to take an add-on off the servers and out of the ledger.
type AddonExit struct {
	Name string
	// Handoff leaves its objects running. Otherwise they are deleted.
	Handoff bool
}

// Deliveries is the add-on with nothing wanted of it, for the cluster to be asked about its objects.
func (e AddonExit) Deliveries(in Input, ledger addons.Ledger) []addons.Delivery {
	leaving := addons.Addon{Name: e.Name, File: addons.FileOf(e.Name)}
	if entry, entered := ledger.Addons[e.Name]; entered {
		leaving.File = entry.File
	}
	return []addons.Delivery{newSurvey(in.Cluster, in.State).delivery(leaving)}
}

// Plan plans the one gated task.
func (e AddonExit) Plan(in Input) (*Plan, error) {
	s, plan, servers, err := beginAddonPlan(in)
	if err != nil {
		return nil, err
	}
	state := in.State.Addons
	d := e.Deliveries(in, state.Ledger)[0]
	if err := e.check(s, d, servers); err != nil {
		return nil, err
	}
	changes, refusals := addons.Comparer{State: state}.Compare(d)
	leave := leaveAddon{name: e.Name, file: d.File, paths: manifestPaths(servers, d.File), known: d.Dropped(state.Ledger)}
	task := Task{Addon: e.Name, Reasons: []string{d.File + " is removed from " + words.List(hostsOf(servers))}}
	switch {
	case e.Handoff && s.configures(d.File):
		// The file stays drover's, as a chart config like any other.
		task.Kind, task.Title, task.Reasons = KindHandoff, "take the add-on "+e.Name+" out of the ledger", []string{d.File + " stays, since the inventory gives that chart values"}
		task.Gates = []engine.Gate{{Phrase: "handoff:" + e.Name, Loss: "drover will no longer heal the objects of " + e.Name + "."}}
		changes, leave = nil, leaveAddon{name: e.Name}
	case e.Handoff:
		loss := "drover will no longer update or heal the objects of " + e.Name + "."
		for i, change := range changes {
			if change.Action != addons.Delete {
				continue
			}
			changes[i].Action, changes[i].Note = addons.Keep, ""
			if leave.freed = append(leave.freed, change.Ref); state.Found[e.Name].Live[change.Key()].Object.IsRelease() {
				changes[i].Action, changes[i].Note = addons.Delete, "its Helm release stays installed, with all its objects"
				loss += "\n" + change.String() + " is deleted; " + changes[i].Note + "."
			}
		}
		task.Kind, task.Title, task.Gates = KindHandoff, "give up the add-on "+e.Name, []engine.Gate{{Phrase: "handoff:" + e.Name, Loss: loss}}
	default:
		if len(refusals) > 0 {
			return nil, multierror.Append(nil, refusals...)
		}
		task.Kind, task.Title, leave.doomed = KindPrune, "delete the add-on "+e.Name, refsOf(changes, addons.Delete)
		if task.Gates = deletionGate(e.Name, "drover will delete", changes); task.Gates == nil {
			task.Gates = []engine.Gate{{Phrase: "prune:" + e.Name, Loss: "drover will delete the file of " + e.Name + ", which has no object left to delete."}}
		}
	}
	task.Objects, task.action = changes, leave
	plan.add(task)
	if a, wanted := addons.Find(in.Cluster.Addons, e.Name); wanted && !a.OnRequest {
		plan.note("the inventory still has the add-on %s; take it out, or the next converge brings it back", e.Name)
	}
	return plan, nil
}

// configures reports whether the inventory makes that file as a packaged chart's config.
func (s *survey) configures(file string) bool {
	return slices.ContainsFunc(s.cluster.Manifests, func(manifest rke2.File) bool { return manifest.Path == file })
}

func (e AddonExit) check(s *survey, d addons.Delivery, servers []*node) error {
	present := s.deliveredAddons()
	_, delivered := present[e.Name]
	ledger := s.state.Addons.Ledger
	if _, entered := ledger.Addons[e.Name]; !entered && !delivered {
		names := slices.AppendSeq(slices.Collect(maps.Keys(ledger.Addons)), maps.Keys(present))
		if slices.Sort(names); len(names) == 0 {
			names = []string{"none"}
		}
		return fmt.Errorf("the cluster has no add-on %q; it has %s", e.Name, words.List(slices.Compact(names)))
	}
	errs := multierror.Append(nil, checkAddonFiles(d.Addon, servers)...)
	if s.configures(d.File) && !e.Handoff {
		errs = multierror.Append(errs, fmt.Errorf("the inventory still gives values to that chart, in %s\nTake the add-on out and converge; 'drover addons handoff %s' then only clears the ledger.", d.File, e.Name))
	}
	for _, other := range s.cluster.Addons {
		if _, installed := ledger.Addons[other.Name]; installed && !e.Handoff && slices.Contains(other.Needs, e.Name) {
			errs = multierror.Append(errs, fmt.Errorf("the add-on %s needs %s; prune it first, or take %[2]s out of its needs", other.Name, e.Name))
		}
	}
	return errs.ErrorOrNil()
}

// leaveAddon removes the files first, since a server that starts applies its copy again, and the ledger's entry last.
type leaveAddon struct {
	// file is empty where only the entry goes.
	name, file string
	// paths is by host.
	paths                map[string]string
	known, doomed, freed []addons.Ref
}

func (l leaveAddon) run(ctx context.Context, env *Env, report reporter) error {
	if l.file == "" {
		return env.API.Enter(ctx, l.name, nil)
	}
	if err := env.API.Enter(ctx, l.name, &addons.Entry{File: l.file, Objects: l.known}); err != nil {
		return err
	}
	if err := env.putManifest(ctx, l.paths, nil); err != nil {
		return err
	}
	if err := env.deleteObjects(ctx, l.doomed, report); err != nil {
		return err
	}
	for _, ref := range l.freed {
		err := env.await(ctx, report, func(ctx context.Context) error {
			switch live, err := env.API.Get(ctx, ref); {
			case live == nil:
				return err
			case live.IsRelease():
				return env.API.Abandon(ctx, live)
			default:
				return env.API.Disown(ctx, live)
			}
		})
		if err != nil {
			return err
		}
	}
	if err := env.API.Delete(ctx, kube.AddonRef(l.file), ""); err != nil {
		return err
	}
	return env.API.Enter(ctx, l.name, nil)
}
