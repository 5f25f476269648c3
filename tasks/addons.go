package tasks

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/addons"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

func (n *node) manifestPath(file string) string {
	return path.Join(rke2.DataDir(n.DataDir).Manifests(), file)
}

// manifest returns a file of the node's manifests folder, if it has it.
func (n *node) manifest(file string) (observe.File, bool) {
	if !n.host.Reached() {
		return observe.File{}, false
	}
	found, exists := n.host.Files[n.manifestPath(file)]
	return found, exists
}

// deliveredAddons gives, by add-on, the first copy of its file that a member has.
func (s *survey) deliveredAddons() map[string]observe.File {
	delivered := map[string]observe.File{}
	for _, n := range slices.Backward(pick.Where(s.controlPlane(), func(n *node) bool { return n.standing == member })) {
		for file, content := range n.host.Files {
			if name, is := addons.NameOf(path.Base(file)); is && file == n.manifestPath(path.Base(file)) && addons.Managed(content.Content) {
				delivered[name] = content
			}
		}
	}
	return delivered
}

// delivery adds to an add-on the objects of all copies of its file.
func (s *survey) delivery(a addons.Addon) addons.Delivery {
	d := addons.Delivery{Addon: a, Previous: map[string]addons.Object{}}
	var copies [][]byte
	for _, n := range s.controlPlane() {
		if file, exists := n.manifest(a.File); exists && addons.Managed(file.Content) && !slices.ContainsFunc(copies, func(seen []byte) bool { return bytes.Equal(seen, file.Content) }) {
			copies = append(copies, file.Content)
		}
	}
	for _, content := range copies {
		objects := a.Objects
		if !bytes.Equal(content, a.Content) {
			objects, _ = addons.Parse(content) // RKE2 has applied nothing of a copy that does not parse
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

// Addons plans the delivery of add-ons to a running cluster.
type Addons struct {
	// Names selects add-ons, with all that they need. Empty is all of them.
	Names []string
}

// Deliveries lists the add-ons that the plan will concern, for the cluster to be asked about them.
func (p Addons) Deliveries(in Input) []addons.Delivery {
	if len(in.Cluster.Addons) == 0 {
		return nil
	}
	s := newSurvey(in.Cluster, in.State)
	if slices.ContainsFunc(s.controlPlane(), func(n *node) bool { return !in.covers(n.Host) }) {
		return nil
	}
	chosen := addons.Select(in.Cluster.Addons, p.Names)
	if len(p.Names) == 0 {
		delivered := s.deliveredAddons()
		chosen = slices.DeleteFunc(slices.Clone(in.Cluster.Addons), func(a addons.Addon) bool {
			_, installed := delivered[a.Name]
			return a.OnRequest && !installed || !in.selects(spec.AddonStep(a))
		})
	}
	var deliveries []addons.Delivery
	for _, a := range chosen {
		deliveries = append(deliveries, s.delivery(a))
	}
	return deliveries
}

// Plan plans the add-ons alone.
func (p Addons) Plan(in Input) (*Plan, error) {
	if err := addons.CheckNames(in.Cluster.Addons, p.Names); err != nil {
		return nil, err
	}
	s, plan, servers, err := beginAddonPlan(in)
	if err != nil {
		return nil, err
	}
	if err := s.addAddons(plan, p.Deliveries(in), servers, nil); err != nil {
		return nil, err
	}
	s.noteDeparted(plan)
	return plan, nil
}

// beginAddonPlan refuses unless there is an API and every control plane server answers. It returns those that are members.
func beginAddonPlan(in Input) (*survey, *Plan, []*node, error) {
	s := newSurvey(in.Cluster, in.State)
	if err := s.allow(in.Local, OpOther); err != nil {
		return nil, nil, nil, err
	}
	if away := pick.First(s.controlPlane(), func(n *node) bool { return !n.host.Reached() }); away != nil {
		return nil, nil, nil, fmt.Errorf("%s does not answer, and would keep its old files: differing copies overwrite each other\nBring it back, or take it out with 'drover node remove --dead %[1]s'.", away.Host)
	}
	if in.State.Addons == nil {
		return nil, nil, nil, errors.New("no API server is ready; 'drover health' says why")
	}
	plan := &Plan{ClusterID: s.id(), Version: in.Version}
	return s, plan, pick.Where(s.controlPlane(), func(n *node) bool { return n.standing == member }), nil
}

// addAddons plans a task for each add-on that has anything to do. after holds the IDs of the tasks that come before them all.
func (s *survey) addAddons(plan *Plan, deliveries []addons.Delivery, servers []*node, after []string) error {
	var errs *multierror.Error
	viewer := addons.NewViewer(s.cluster.Secrets)
	// A packaged chart that the same run turns on or configures can bring kinds too.
	clusterChanges := len(after) > 0
	// last holds, for each add-on, the tasks after which it is in place.
	last := map[string][]string{}
	for _, d := range deliveries {
		var needs []string
		for _, need := range d.Needs {
			needs = append(needs, last[need]...)
		}
		comparer := addons.Comparer{State: s.state.Addons, Viewer: viewer, KindsMayCome: clusterChanges || len(needs) > 0}
		changes, refusals := comparer.Compare(d)
		errs = multierror.Append(errs, slices.Concat(refusals, checkAddonFiles(d.Addon, servers))...)
		reasons := s.addonReasons(d, servers, changes)
		if last[d.Name] = needs; len(reasons) == 0 {
			continue
		}
		deliver := deliverAddon{Delivery: d, paths: manifestPaths(servers, d.File), viewer: viewer, doomed: refsOf(changes, addons.Delete)}
		last[d.Name] = []string{plan.add(Task{
			Kind: KindAddon, Addon: d.Name, Title: "apply the add-on " + d.Name, Reasons: reasons, Objects: changes,
			Gates: append(deletionGate(d.Name, "RKE2 will delete", changes), s.weakening(d.Downgrades(s.state.Addons)...)...), action: deliver,
		}, slices.Concat(after, needs)...)}
	}
	return errs.ErrorOrNil()
}

func manifestPaths(servers []*node, file string) map[string]string {
	paths := map[string]string{}
	for _, n := range servers {
		paths[n.Host] = n.manifestPath(file)
	}
	return paths
}

func checkAddonFiles(a addons.Addon, servers []*node) []error {
	var errs []error
	for _, n := range servers {
		if file, exists := n.manifest(a.File); exists && !addons.Managed(file.Content) {
			errs = append(errs, fmt.Errorf("add-on %s: %s on %s is not drover's\nMove it away, which deletes no object, and run again.", a.Name, n.manifestPath(a.File), n.Host))
		}
		if _, skipped := n.manifest(a.File + ".skip"); skipped && a.Content != nil {
			errs = append(errs, fmt.Errorf("add-on %s: %s.skip on %s hides its file from RKE2\nRemove that file, or the add-on.", a.Name, n.manifestPath(a.File), n.Host))
		}
	}
	return errs
}

// addonReasons is empty for an add-on that is as it should be.
func (s *survey) addonReasons(d addons.Delivery, servers []*node, changes []addons.Change) []string {
	var reasons, lacking, behind []string
	for _, n := range servers {
		if file, exists := n.manifest(d.File); !exists {
			lacking = append(lacking, n.Host)
		} else if !bytes.Equal(file.Content, d.Content) || file.Mode != addonFileMode {
			behind = append(behind, n.Host)
		}
	}
	if lacking != nil {
		reasons = append(reasons, d.File+" is new on "+words.List(lacking))
	}
	if behind != nil {
		reasons = append(reasons, d.File+" changes on "+words.List(behind))
	}
	if drifted := refsOf(changes, addons.Heal); len(drifted) > 0 {
		reasons = append(reasons, "drift in "+words.Count(len(drifted), "object"))
	}
	switch state := s.state.Addons; {
	case state == nil:
		reasons = append(reasons, "there is no API to ask yet, so its objects are checked when its turn comes")
	case reasons != nil:
	case state.Found[d.Name].Checksum != d.Checksum():
		reasons = append(reasons, "RKE2 has not applied "+d.File)
	case state.Ledger.Addons[d.Name].Checksum != d.Checksum() || len(changes) > 0:
		reasons = append(reasons, "an earlier run did not see it through")
	}
	return reasons
}

func refsOf(changes []addons.Change, action addons.Action) []addons.Ref {
	var refs []addons.Ref
	for _, change := range changes {
		if change.Action == action {
			refs = append(refs, change.Ref)
		}
	}
	return refs
}

// deletionGate calls out, one a line, the objects that take others with them.
func deletionGate(name, who string, changes []addons.Change) []engine.Gate {
	var names, callOuts []string
	for _, change := range changes {
		if change.Action != addons.Delete {
			continue
		}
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
func (s *survey) noteDeparted(plan *Plan) {
	present := slices.Collect(maps.Keys(s.deliveredAddons()))
	if s.state.Addons != nil {
		present = slices.AppendSeq(present, maps.Keys(s.state.Addons.Ledger.Addons))
	}
	slices.Sort(present)
	for _, name := range slices.Compact(present) {
		if _, wanted := addons.Find(s.cluster.Addons, name); !wanted {
			plan.note(
				"the add-on %s has left the inventory, and its objects stay; 'drover addons prune %[1]s' deletes them, and 'drover addons handoff %[1]s' gives them up", name)
		}
	}
}

// addAddons ends a converge with the add-ons, once the nodes are up.
func (c *converger) addAddons() error {
	c.noteDeparted(c.plan)
	deliveries := Addons{}.Deliveries(c.in)
	away := pick.First(c.controlPlane(), func(n *node) bool { return n.standing == unreachable || !c.in.covers(n.Host) })
	if server, _ := c.apiServer(); server == nil || len(c.cluster.Addons) == 0 {
		return nil
	} else if away != nil {
		c.plan.note("the add-ons are left as they are, since %s would keep its old files", away.Host)
		return nil
	}
	var after []string
	for _, task := range c.plan.Tasks {
		if task.Kind == KindHealthy || task.Kind == KindLabel || task.Kind == KindManifests || task.Kind == KindAddonFiles {
			after = append(after, task.ID())
		}
	}
	servers := pick.Where(c.controlPlane(), func(n *node) bool { return n.standing == member || c.up[n] != "" })
	return c.survey.addAddons(c.plan, deliveries, servers, after)
}

// addAddonFiles gives a control plane server the add-on files that the others have, whatever the inventory now says of them.
func (c *converger) addAddonFiles() {
	delivered := c.deliveredAddons()
	for _, n := range pick.Where(c.controlPlane(), c.inCluster) {
		var changes []FileChange
		for _, name := range slices.Sorted(maps.Keys(delivered)) {
			if _, exists := n.manifest(addons.FileOf(name)); !exists {
				changes = append(changes, FileChange{Path: n.manifestPath(addons.FileOf(name)), After: new(delivered[name]), Opaque: true})
			}
		}
		if changes != nil && c.in.selects(spec.StepServerConfig) {
			c.plan.add(Task{
				Kind: KindAddonFiles, Host: n.Host, Title: "copy the other servers' add-on files", Reasons: reasonsOf(changes),
				action: script{n.Host, scriptTimeout, "set -e\n" + writeScript(changes)},
			}, c.up[n])
		}
	}
}
