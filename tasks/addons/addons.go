// Package addons delivers, prunes and hands off add-ons.
package addons

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action/workload"
	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
)

// delivery adds to an add-on the objects of all copies of its file.
func delivery(s *cluster.View, a addon.Addon) addon.Delivery {
	d := addon.Delivery{Addon: a, Previous: map[string]addon.Object{}}
	var copies [][]byte
	for _, n := range s.ControlPlane() {
		if file, exists := n.Manifest(a.File); exists && addon.Managed(file.Content) &&
			!slices.ContainsFunc(copies, func(seen []byte) bool { return bytes.Equal(seen, file.Content) }) {
			copies = append(copies, file.Content)
		}
	}
	for _, content := range copies {
		objects := a.Objects
		if !bytes.Equal(content, a.Content) {
			objects, _ = addon.Parse(content) // RKE2 has applied nothing of a copy that does not parse
		}
		// A copy that is behind says more of what must change than one that is up to date.
		for _, object := range objects {
			if key := object.Ref().Key(); d.Previous[key] == nil || !bytes.Equal(content, a.Content) {
				d.Previous[key] = object
			}
		}
	}
	return d
}

// Selection plans the delivery of add-ons to a running cluster.
type Selection struct {
	// Names selects add-ons, with all that they need. Empty is all of them.
	Names []string
}

// Deliveries lists the add-ons that the plan will concern, for the cluster to be asked about them.
func (chosen Selection) Deliveries(in plan.Input) []addon.Delivery {
	if len(in.Cluster.Addons) == 0 {
		return nil
	}
	s := in.View()
	if s.ControlPlane().Any(func(n *cluster.Node) bool { return !in.Covers(n.Host) }) {
		return nil
	}
	wanted := addon.Select(in.Cluster.Addons, chosen.Names)
	if len(chosen.Names) == 0 {
		delivered := s.DeliveredAddons()
		wanted = slices.DeleteFunc(slices.Clone(in.Cluster.Addons), func(a addon.Addon) bool {
			_, installed := delivered[a.Name]
			return a.OnRequest && !installed || !in.Selects(spec.AddonStep(a))
		})
	}
	return pick.Map(wanted, func(a addon.Addon) addon.Delivery { return delivery(s, a) })
}

// Plan plans the add-ons alone.
func (chosen Selection) Plan(in plan.Input) (*plan.Plan, error) {
	if err := addon.CheckNames(in.Cluster.Addons, chosen.Names); err != nil {
		return nil, err
	}
	p, err := newPlanner(in)
	if err != nil {
		return nil, err
	}
	deliveries := chosen.Deliveries(in)
	if len(chosen.Names) == 0 {
		deliveries = p.withoutFailedBootstrap(deliveries)
	}
	if err := p.addTasks(deliveries, nil); err != nil {
		return nil, err
	}
	p.noteDeparted()
	return p.plan, nil
}

type planner struct {
	*cluster.View
	plan *plan.Plan
	// holders are the control plane servers that get the add-ons' files.
	holders cluster.Nodes
}

// newPlanner refuses unless there is an API and every control plane server answers.
func newPlanner(in plan.Input) (*planner, error) {
	s := in.View()
	if err := s.Allow(in.Local, cluster.OpOther); err != nil {
		return nil, err
	}
	if away := s.ControlPlane().First(func(n *cluster.Node) bool { return !n.Reached() }); away != nil {
		return nil, fmt.Errorf("%s does not answer, and would keep its old files: differing copies overwrite each other\n"+
			"Bring it back, or take it out with 'drover node remove --dead %[1]s'.", away.Host)
	}
	if in.State.Addons == nil {
		return nil, errors.New("no API server is ready; 'drover health' says why")
	}
	return &planner{s, plan.New(s.ID(), in.Version), s.ControlPlane().Members()}, nil
}

// addTasks plans a task for each add-on that has anything to do. after holds the IDs of the tasks that come before them all.
func (p *planner) addTasks(deliveries []addon.Delivery, after []string) error {
	var errs []error
	viewer := addon.NewViewer(p.Spec.Secrets)
	// A packaged chart that the same run turns on or configures can bring kinds too.
	clusterChanges := len(after) > 0
	// last holds, for each add-on, the tasks after which it is in place.
	last := map[string][]string{}
	for _, d := range deliveries {
		d = d.Accepted(p.State.Addons)
		var needs []string
		for _, need := range d.Needs {
			needs = append(needs, last[need]...)
		}
		comparer := addon.Comparer{State: p.State.Addons, Viewer: viewer, KindsMayCome: clusterChanges || len(needs) > 0}
		changes, refusals := comparer.Compare(d)
		errs = slices.Concat(errs, refusals, p.checkFiles(d.Addon))
		reasons := p.reasons(d, changes)
		if last[d.Name] = needs; len(reasons) == 0 {
			continue
		}
		deliver := workload.DeliverAddon{Delivery: d, Paths: p.paths(d.File), Viewer: viewer, Doomed: workload.RefsOf(changes, addon.Delete)}
		gates := append(deletionGate(d.Name, "RKE2 will delete", changes), plan.Weakening(p.View, d.Downgrades(p.State.Addons)...)...)
		last[d.Name] = []string{p.plan.Add(plan.Task{
			Kind: plan.KindAddon, Addon: d.Name, Title: "apply the add-on " + d.Name, Reasons: reasons,
			Objects: changes, Gates: gates, Action: deliver,
		}, slices.Concat(after, needs)...)}
	}
	return cluster.Refusal(errs...)
}

func (p *planner) paths(file string) map[string]string {
	paths := map[string]string{}
	for _, n := range p.holders {
		paths[n.Host] = n.ManifestPath(file)
	}
	return paths
}

func (p *planner) checkFiles(a addon.Addon) (errs []error) {
	for _, n := range p.holders {
		if file, exists := n.Manifest(a.File); exists && !addon.Managed(file.Content) {
			errs = append(errs, fmt.Errorf("add-on %s: %s on %s is not drover's\nMove it away, which deletes no object, and run again.",
				a.Name, n.ManifestPath(a.File), n.Host))
		}
		if _, skipped := n.Manifest(a.File + ".skip"); skipped && a.Content != nil {
			errs = append(errs, fmt.Errorf("add-on %s: %s.skip on %s hides its file from RKE2\nRemove that file, or the add-on.",
				a.Name, n.ManifestPath(a.File), n.Host))
		}
	}
	return errs
}

// reasons is empty for an add-on that is as it should be.
func (p *planner) reasons(d addon.Delivery, changes []addon.Change) []string {
	var reasons, lacking, behind []string
	for _, n := range p.holders {
		if file, exists := n.Manifest(d.File); !exists {
			lacking = append(lacking, n.Host)
		} else if !bytes.Equal(file.Content, d.Content) || file.Mode != workload.AddonFileMode {
			behind = append(behind, n.Host)
		}
	}
	if lacking != nil {
		reasons = append(reasons, d.File+" is new on "+words.List(lacking))
	}
	if behind != nil {
		reasons = append(reasons, d.File+" changes on "+words.List(behind))
	}
	if drifted := workload.RefsOf(changes, addon.Heal); len(drifted) > 0 {
		reasons = append(reasons, "drift in "+words.Count(len(drifted), "object"))
	}
	switch state := p.State.Addons; {
	case state == nil:
		reasons = append(reasons, "there is no API to ask yet, so its objects are checked just before it is applied")
	case reasons != nil:
	case state.Found[d.Name].Checksum != d.Checksum():
		reasons = append(reasons, "RKE2 has not applied "+d.File)
	case state.Ledger.Addons[d.Name].Checksum != d.Checksum() || len(changes) > 0:
		reasons = append(reasons, "an earlier run did not see it through")
	}
	return reasons
}

// deletionGate calls out, one a line, the objects that take others with them.
func deletionGate(name, who string, changes []addon.Change) []engine.Gate {
	var names, callOuts []string
	for _, change := range pick.Where(changes, func(c addon.Change) bool { return c.Action == addon.Delete }) {
		if names = append(names, change.String()); change.Note != "" {
			callOuts = append(callOuts, "\n"+change.String()+": "+change.Note+".")
		}
	}
	if names == nil {
		return nil
	}
	return []engine.Gate{{Phrase: "prune:" + name, Loss: who + " " + words.List(names) + "." + strings.Join(callOuts, "")}}
}

// noteDeparted reports the add-ons that the cluster has and the inventory lacks.
func (p *planner) noteDeparted() {
	for _, name := range p.AddonNames() {
		if _, wanted := addon.Find(p.Spec.Addons, name); !wanted {
			p.plan.Note("the add-on %s has left the inventory, and its objects stay; "+
				"'drover addons prune %[1]s' deletes them, and 'drover addons handoff %[1]s' gives them up", name)
		}
	}
}

// checkGatewayAPI refuses to turn RKE2's Traefik on over the Gateway API's add-on. Helm would not take the CRDs from that release.
func (p *planner) checkGatewayAPI() error {
	if !p.ControlPlane().Any(func(n *cluster.Node) bool { return slices.Contains(n.Config.Words("ingress-controller"), "traefik") }) {
		return nil
	}
	for name, file := range p.DeliveredAddons() {
		if bytes.Contains(file.Content, []byte("\n  chart: "+addon.GatewayChart+"\n")) {
			return fmt.Errorf("RKE2's Traefik brings the Gateway API's CRDs, and cannot be installed while the add-on %s has them\n"+
				"List traefik in rke2_addons instead, or run 'drover addons prune %[1]s', which deletes every Gateway and route.", name)
		}
	}
	return nil
}

// AfterNodes ends a converge with the add-ons, once the nodes are up.
func AfterNodes(c *provision.Set) {
	p := &planner{c.View, c.Plan, c.ControlPlane().Where(c.EndsAsMember)}
	p.noteDeparted()
	c.Plan.Refuse(p.checkGatewayAPI())
	deliveries := Selection{}.Deliveries(c.In)
	away := c.ControlPlane().First(func(n *cluster.Node) bool { return n.Status == cluster.Unreachable || !c.In.Covers(n.Host) })
	if server, _ := c.APIServer(); server == nil || len(c.Spec.Addons) == 0 {
		return
	} else if away != nil {
		c.Plan.Note("the add-ons are left as they are, since %s would keep its old files", away.Host)
		return
	}
	var after []string
	for _, task := range c.Plan.Tasks {
		if task.Kind == plan.KindHealthy || task.Kind == plan.KindLabel || task.Kind == plan.KindManifests || task.Kind == plan.KindAddonFiles {
			after = append(after, task.ID())
		}
	}
	c.Plan.Refuse(p.addTasks(p.withoutFailedBootstrap(deliveries), after))
}
