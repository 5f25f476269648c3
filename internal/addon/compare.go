package addon

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
)

// Delivery is an add-on as it is wanted, beside what the servers have of it. One that is leaving has no Objects.
type Delivery struct {
	Addon
	// Previous holds the objects of the servers' copies of the file, by key.
	Previous map[string]Object
}

// Dropped lists the objects that the add-on has had, and is not to have.
func (d Delivery) Dropped(ledger Ledger) []Ref {
	previous := pick.Map(slices.Collect(maps.Values(d.Previous)), Object.Ref)
	slices.SortFunc(previous, func(a, b Ref) int { return strings.Compare(a.Key(), b.Key()) })
	return Union(d.Refs(), ledger.Addons[d.Name].Objects, previous)[len(d.Objects):]
}

// State is what the cluster showed of some add-ons.
type State struct {
	Ledger Ledger
	Found  map[string]Found
}

// Found is what the cluster showed of one add-on.
type Found struct {
	// Checksum and Source are those of RKE2's Addon, and empty without one.
	Checksum, Source string
	// Live holds the wanted and the dropped objects, by key.
	Live map[string]Live
	// FellBack says that Live is of the add-on's Fallback.
	FellBack bool
}

// Live is one object in the cluster, and what a server-side dry run made of the wanted one.
type Live struct {
	// Object is nil if there is none. Result is nil if nothing was to be sent, or it was not accepted.
	Object, Result Object
	// Refusal is the API server's reason not to take the object, and Unchecked why it could not say.
	Refusal, Unchecked string
	// Unserved says that the cluster has no such kind, and Homeless that it has no such namespace.
	Unserved, Homeless bool
	// Orphaned says that the object bears the mark of a manifest which RKE2 no longer knows.
	Orphaned bool
	// Holds lists the CRDs and volume claims that would go with a dropped Namespace or HelmChart.
	Holds []Ref
}

type Action string

const (
	Create Action = "create"
	Update Action = "change"
	// Heal undoes drift: the file has not changed, and the live object has.
	Heal Action = "heal"
	// Adopt takes an object that exists and has no owner.
	Adopt  Action = "adopt"
	Delete Action = "delete"
	// Keep leaves an object running, with no owner.
	Keep Action = "keep"
)

// Change is what happens to one object. Its diff is masked.
type Change struct {
	Ref
	Action Action `json:"action"`
	Note   string `json:"note,omitempty"`
	Diff   string `json:"diff,omitempty"`
}

// Comparer sets add-ons against the cluster.
type Comparer struct {
	// State is nil if there is no API to ask.
	State  *State
	Viewer Viewer
	// KindsMayCome says that what runs before the add-on may bring kinds and namespaces that the cluster lacks.
	KindsMayCome bool
}

// Compare lists what delivering an add-on does to each object, and every reason not to deliver it.
func (c Comparer) Compare(d Delivery) (changes []Change, refusals []error) {
	if c.State == nil {
		return c.compareFiles(d), nil
	}
	found, owners := c.State.Found[d.Name], c.State.Ledger.Owners()
	refuse := func(format string, args ...any) {
		refusals = append(refusals, fmt.Errorf("add-on %s: %s", d.Name, fmt.Sprintf(format, args...)))
	}
	if found.Source != "" && (path.Base(found.Source) != d.File || path.Base(path.Dir(found.Source)) != "manifests") {
		refuse("RKE2 knows %s under the same name as %s, and that file is not drover's", found.Source, d.File)
	}
	for _, wanted := range d.Objects {
		ref := wanted.Ref()
		live, previous, owner := found.Live[ref.Key()], d.Previous[ref.Key()], owners[ref.Key()]
		definition, ownKind := d.Defines(ref)
		kindChanges := ownKind && !reflect.DeepEqual(definition, d.Previous[definition.Ref().Key()])
		exclusive := !wanted.isShared() && !live.Object.isShared()
		switch other := d.otherOwner(live); {
		case exclusive && owner != "" && owner != d.Name:
			refuse("%s belongs to the add-on %s\nAn object has one owner: 'drover addons handoff %[2]s' frees it and leaves it running.", ref, owner)
		case exclusive && owner == "" && previous == nil && other != "":
			way := "take it out of one of the two"
			if file := live.Object.Manifest(); file != "" {
				way = "remove that file from every server and delete the Addon " + SystemNamespace + "/" + file + ", which deletes no object"
			}
			refuse("%s belongs to %s\nAn object has one owner: %s.", ref, other, way)
		case live.Homeless && live.Refusal == "" && !d.makesNamespace(ref.Namespace) && !c.KindsMayCome:
			refuse("%s: the cluster has no namespace %s\nAdd its Namespace, or name the add-on that has it in needs.", ref, ref.Namespace)
		case live.Unserved && !ownKind && !c.KindsMayCome:
			refuse("%s: the cluster has no kind %s in %s\nName the add-on that brings its CRD in needs.", ref, ref.Kind, ref.APIVersion)
		case live.Refusal != "" && !kindChanges:
			refuse("the API server refuses %s: %s", ref, live.Refusal)
		case wanted.IsRelease() && live.Object != nil && live.Object.Text("spec", "targetNamespace") != wanted.Text("spec", "targetNamespace") &&
			!reflect.DeepEqual(previous, wanted):
			refuse("a release cannot move to another namespace\nRun 'drover addons prune %s' first.", d.Name)
		}
		if change, differs := c.compareObject(wanted, previous, live, owner != ""); differs {
			changes = append(changes, change)
		}
	}
	for _, ref := range d.Dropped(c.State.Ledger) {
		live := found.Live[ref.Key()]
		// A namespace on an object whose kind has none makes a second name for it.
		if live.Object == nil || slices.ContainsFunc(d.Objects, func(o Object) bool { return found.Live[o.Ref().Key()].is(live) }) {
			continue
		}
		change := Change{Ref: ref, Action: Delete, Note: loss(ref, live.Holds)}
		if other := d.otherOwner(live); other != "" && live.Object.Manifest() != rke2.AddonName(d.File) {
			change.Action, change.Note = Keep, "it now belongs to "+other
		} else if live.Object.Text("metadata", "labels", keepLabel) == "false" {
			change.Action, change.Note = Keep, "its label "+keepLabel+" is false"
		} else if tenants := c.tenants(d.Name, ref); len(tenants) > 0 {
			refuse("deleting %s would delete objects of the add-on %s", ref, words.List(tenants))
		}
		changes = append(changes, change)
	}
	return changes, refusals
}

func (l Live) is(other Live) bool {
	uid := l.Object.Text("metadata", "uid")
	return uid != "" && uid == other.Object.Text("metadata", "uid")
}

func (c Comparer) compareObject(wanted, previous Object, live Live, owned bool) (Change, bool) {
	change := Change{Ref: wanted.Ref(), Action: Update}
	if unchecked := cmp.Or(live.Refusal, live.Unchecked); unchecked != "" {
		change.Note = "not checked yet: " + unchecked
	}
	asBefore := owned && reflect.DeepEqual(previous, wanted)
	switch {
	case live.Object == nil && asBefore:
		change.Action, change.Note = Heal, "drifted: it is missing"
		return change, true
	case live.Object == nil:
		change.Action, change.Diff = Create, c.Viewer.Diff(nil, wanted)
		return change, true
	case live.Result != nil:
		change.Diff = c.Viewer.diff(live.Object, live.Result, wanted)
	case change.Note != "":
		change.Diff = c.Viewer.Diff(previous, wanted)
	}
	if asBefore {
		change.Action, change.Note = Heal, "drifted: it was changed in the cluster"
	} else if !owned && previous == nil {
		change.Action = Adopt
	}
	return change, change.Diff != "" || change.Action == Adopt
}

// compareFiles is all that can be said without the cluster.
func (c Comparer) compareFiles(d Delivery) []Change {
	var changes []Change
	for _, wanted := range d.Objects {
		previous := d.Previous[wanted.Ref().Key()]
		change := Change{Ref: wanted.Ref(), Action: Update, Diff: c.Viewer.Diff(previous, wanted)}
		if previous == nil {
			change.Action = Create
		}
		if change.Diff != "" {
			changes = append(changes, change)
		}
	}
	for _, ref := range d.Dropped(Ledger{}) {
		changes = append(changes, Change{Ref: ref, Action: Delete, Note: loss(ref, nil)})
	}
	return changes
}

// Manifest names the Addon whose file RKE2 made a live object from, if any.
func (o Object) Manifest() string { return ManifestOf(o.Annotation) }

// ManifestOf is Manifest for any object whose annotations can be looked up.
func ManifestOf(annotation func(key string) string) string {
	if !strings.HasSuffix(annotation(TrackingPrefix+"owner-gvk"), "Kind=Addon") {
		return ""
	}
	return annotation(TrackingPrefix + "owner-name")
}

// otherOwner names whoever else has marked a live object as theirs.
func (d Delivery) otherOwner(found Live) string {
	live := found.Object
	file := live.Manifest()
	application, _, _ := strings.Cut(live.Annotation("argocd.argoproj.io/tracking-id"), ":")
	kustomization := live.Text("metadata", "labels", "kustomize.toolkit.fluxcd.io/name")
	switch release := live.Annotation(ReleaseNameKey); {
	case file != "" && file != rke2.AddonName(d.File) && !found.Orphaned:
		return "RKE2's manifest " + file
	case release != "":
		return "the Helm release " + release
	case application != "":
		return "Argo CD's Application " + application
	case kustomization != "":
		return "Flux's Kustomization " + kustomization
	}
	return ""
}

// Helm marks the objects of a release with these annotations.
const (
	ReleaseNameKey      = "meta.helm.sh/release-name"
	ReleaseNamespaceKey = "meta.helm.sh/release-namespace"
)

// tenants names the other add-ons that have objects in a Namespace.
func (c Comparer) tenants(self string, ref Ref) []string {
	var names []string
	for name, entry := range c.State.Ledger.Addons {
		if name != self && ref.Is(KindNamespace) && slices.ContainsFunc(entry.Objects, func(r Ref) bool { return r.Namespace == ref.Name }) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// loss says what goes with an object.
func loss(ref Ref, holds []Ref) string {
	var text string
	switch {
	case ref.Is(KindNamespace):
		text = "everything in the namespace goes with it"
	case ref.Is(KindDefinition):
		text = "every object of that kind goes with it"
	case ref.Is(KindClaim), ref.Is(KindVolume):
		text = "the volume's data may go with it"
	case ref.Is(KindChart):
		text = "Helm uninstalls the release, and its objects go with it"
	}
	if len(holds) == 0 {
		return text
	}
	return text + ", among them " + words.List(pick.Map(holds, Ref.String))
}
