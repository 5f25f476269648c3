package addons

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/action/workload"
	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/plan"
)

// Listed returns the inventory's add-ons that a server has, for the cluster to be asked about them.
func Listed(in plan.Input) []addon.Delivery {
	s := in.View()
	return pick.Map(pick.Where(in.Cluster.Addons, func(a addon.Addon) bool { return len(copiesOf(s, a)) > 0 }),
		func(a addon.Addon) addon.Delivery { return delivery(s, a) })
}

func copiesOf(s *cluster.View, a addon.Addon) (copies [][]byte) {
	for _, n := range s.ControlPlane() {
		if file, exists := n.Manifest(a.File); exists && addon.Managed(file.Content) {
			copies = append(copies, file.Content)
		}
	}
	return copies
}

// List has the inventory's add-ons in their order, then those that have left it, then the cluster's other charts.
// It says as much as the state shows, which may be nothing.
func List(in plan.Input, charts []addon.LiveChart) []addon.Status {
	s := in.View()
	p := &planner{View: s, holders: s.ControlPlane().Members().Reached()}
	list, files := []addon.Status{}, map[string]bool{}
	for _, a := range in.Cluster.Addons {
		list, files[rke2.AddonName(a.File)] = append(list, p.status(delivery(s, a), charts)), true
	}
	for _, name := range s.AddonNames() {
		if _, wanted := addon.Find(in.Cluster.Addons, name); !wanted {
			objects, _ := addon.Parse(s.DeliveredAddons()[name].Content) // without them it only lacks a version
			files[rke2.AddonName(addon.FileOf(name))] = true
			list = append(list, addon.Status{
				Name: name, Owner: addon.OwnerDrover, LiveVersion: addon.VersionOf(objects...), State: addon.Departed,
				Detail: "'drover addons prune' deletes it, and 'handoff' gives it up",
			})
		}
	}
	for _, chart := range charts {
		if !files[chart.Manifest()] && !chart.IsRelease() {
			list = append(list, otherStatus(chart))
		}
	}
	return list
}

func otherStatus(chart addon.LiveChart) addon.Status {
	ref := chart.Ref()
	status := addon.Status{Name: ref.Name, Owner: addon.OwnerOther, LiveVersion: addon.VersionOf(chart.Object)}
	if ref.Namespace != addon.SystemNamespace {
		status.Name = ref.Namespace + "/" + ref.Name
	} else if slices.Contains(rke2.PackagedCharts, ref.Name) || strings.HasPrefix(chart.Manifest(), "rke2-") {
		status.Owner = addon.OwnerRKE2
	}
	status.State, status.Detail = phaseOf(chart.Problem, chart.Failed)
	return status
}

func phaseOf(problem error, failed bool) (addon.Phase, string) {
	switch {
	case problem == nil:
		return addon.Ready, ""
	case failed:
		return addon.Failed, problem.Error()
	}
	return addon.Unready, problem.Error()
}

func (p *planner) status(d addon.Delivery, charts []addon.LiveChart) addon.Status {
	status := addon.Status{Name: d.Name, Owner: addon.OwnerDrover, Version: addon.VersionOf(d.Objects...), State: addon.Unknown}
	copies := copiesOf(p.View, d.Addon)
	switch {
	case len(p.ControlPlane().Reached()) == 0:
	case len(copies) == 0 && (len(p.holders) > 0 || !p.ControlPlane().Any(func(n *cluster.Node) bool { return !n.Reached() })):
		if status.State = addon.NotInstalled; d.OnRequest {
			status.Detail = "'drover gitops bootstrap' installs it"
		}
	case len(copies) > 0 && p.State.Addons != nil:
		p.judge(&status, d.Accepted(p.State.Addons), copies, charts)
	}
	return status
}

// judge puts a failure first, then what a converge would mend, then what only needs time.
func (p *planner) judge(status *addon.Status, d addon.Delivery, copies [][]byte, charts []addon.LiveChart) {
	var live []addon.Object
	var problem, failure error
	for _, ref := range d.Refs() {
		if object := p.State.Addons.Found[d.Name].Live[ref.Key()].Object; object != nil {
			live, problem = append(live, object), cmp.Or(problem, object.Pending())
		}
		for _, chart := range charts {
			if of := chart.Ref(); ref.RunsHelm() && of.Name == ref.Name && of.Namespace == cmp.Or(ref.Namespace, of.Namespace) {
				if problem = cmp.Or(problem, chart.Problem); chart.Failed {
					failure = cmp.Or(failure, chart.Problem)
				}
			}
		}
	}
	changes, _ := addon.Comparer{State: p.State.Addons, Viewer: addon.NewViewer(p.Spec.Secrets)}.Compare(d) // a plan says what is refused
	reasons := p.reasons(d, changes)
	status.LiveVersion, status.Detail = addon.VersionOf(live...), strings.Join(reasons, "; ")
	switch {
	case failure != nil:
		status.State, status.Detail = phaseOf(failure, true)
	case len(copies) < len(p.holders) || slices.ContainsFunc(copies, func(content []byte) bool { return !bytes.Equal(content, d.Content) }):
		status.State = addon.Outdated
	case len(workload.RefsOf(changes, addon.Heal)) > 0:
		status.State = addon.Drifted
	case problem == nil && len(reasons) > 0:
		status.State = addon.Unready
	default:
		status.State, status.Detail = phaseOf(problem, false)
	}
}
