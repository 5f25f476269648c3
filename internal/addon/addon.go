// Package addon says what an add-on is, which objects each one owns, and how it differs from the cluster. It does no I/O.
package addon

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
)

const (
	filePrefix, fileSuffix = "drover-", ".yaml"

	// releaseKey marks a HelmChart that drover made, as against one in the user's manifests.
	releaseKey = "drover.io/release"
	// keepLabel set to false keeps RKE2 from deleting an object that leaves its file.
	keepLabel = TrackingPrefix + "prune"
)

// FilePatterns match, in a manifests folder, the files of add-ons and those that would hide them from RKE2.
var FilePatterns = []string{filePrefix + "*" + fileSuffix + "*", "*" + rke2.ChartConfigSuffix + "*"}

// Addon is one file of the servers' manifests folder.
type Addon struct {
	Name string
	// File is the file's bare name.
	File    string
	Content []byte
	// Objects are those of Content.
	Objects []Object `json:"-"`
	Needs   []string
	// OnRequest add-ons are installed only by name, and kept up from then on.
	OnRequest bool
	// NoWait says that its workloads need not be rolled out for it to be done.
	NoWait bool
	// Retries says that a delivery gives its failed Helm release another try, even where the Helm job would not.
	Retries bool
	// Fallback is the same add-on for a Helm controller that cannot retry, if that differs.
	Fallback *Addon `json:"-"`
}

// New renders an add-on. The fields that hold one of the secrets are noted in each object.
func New(name string, objects []Object, secrets []string) (Addon, error) {
	a := Addon{Name: name, File: FileOf(name), Content: []byte(rke2.Header), Objects: objects}
	for i, object := range objects {
		object.noteSecrets(secrets)
		text, err := rke2.MarshalYAML(map[string]any(object))
		if err != nil {
			return a, fmt.Errorf("%s: %w", object.Ref(), err)
		}
		if i > 0 {
			a.Content = append(a.Content, "---\n"...)
		}
		a.Content = append(a.Content, text...)
	}
	return a, nil
}

// FileOf names an add-on's file. The prefix keeps it apart from RKE2's own.
func FileOf(name string) string { return filePrefix + name + fileSuffix }

// ConfigFileOf names the one file that gives a packaged chart its values.
func ConfigFileOf(chart string) string { return chart + rke2.ChartConfigSuffix }

// NameOf is the reverse of FileOf.
func NameOf(file string) (string, bool) {
	name, prefixed := strings.CutPrefix(file, filePrefix)
	name, suffixed := strings.CutSuffix(name, fileSuffix)
	return name, prefixed && suffixed
}

// Managed reports whether drover wrote a file.
func Managed(content []byte) bool { return bytes.HasPrefix(content, []byte(rke2.Header)) }

// Checksum is what RKE2 notes in its Addon once it has applied the file.
func (a Addon) Checksum() string { return fmt.Sprintf("%x", sha256.Sum256(a.Content)) }

func (a Addon) Refs() []Ref { return pick.Map(a.Objects, Object.Ref) }

// Defines reports whether the add-on holds the CRD of an object's kind, and returns it.
func (a Addon) Defines(ref Ref) (Object, bool) {
	i := slices.IndexFunc(a.Objects, func(o Object) bool {
		return o.Ref().Is(KindDefinition) && o.Text("spec", "group") == ref.GVK().Group && o.Text("spec", "names", "kind") == ref.Kind
	})
	if i < 0 {
		return nil, false
	}
	return a.Objects[i], true
}

func (a Addon) makesNamespace(name string) bool {
	return slices.ContainsFunc(a.Objects, func(o Object) bool {
		return o.Ref().Is(KindNamespace) && o.Ref().Name == name || o.Ref().Is(KindChart) && o.Text("spec", "targetNamespace") == name
	})
}

// Order puts each add-on after those that it needs, and otherwise keeps the order. All needs must be in the list.
func Order(list []Addon) ([]Addon, error) {
	var ordered []Addon
	done := map[string]bool{}
	var visit func(name string, path []string) error
	visit = func(name string, path []string) error {
		if i := slices.Index(path, name); i >= 0 {
			return fmt.Errorf("the needs go round in a circle: %s", strings.Join(append(path[i:], name), " needs "))
		}
		a, found := Find(list, name)
		if !found {
			return fmt.Errorf("%s needs %s, which is no add-on of this inventory", path[len(path)-1], name)
		}
		if done[name] {
			return nil
		}
		for _, need := range a.Needs {
			if err := visit(need, append(slices.Clip(path), name)); err != nil {
				return err
			}
		}
		done[name], ordered = true, append(ordered, a)
		return nil
	}
	for _, a := range list {
		if err := visit(a.Name, nil); err != nil {
			return nil, err
		}
	}
	return ordered, nil
}

func Find(list []Addon, name string) (Addon, bool) {
	if i := slices.IndexFunc(list, func(a Addon) bool { return a.Name == name }); i >= 0 {
		return list[i], true
	}
	return Addon{}, false
}

func Names(list []Addon) []string { return pick.Map(list, func(a Addon) string { return a.Name }) }

// CheckNames refuses a name that is none of the inventory's add-ons.
func CheckNames(list []Addon, names []string) error {
	for _, name := range names {
		if _, found := Find(list, name); !found {
			return fmt.Errorf("the inventory has no add-on %q; it has %s", name, cmp.Or(words.List(Names(list)), "none"))
		}
	}
	return nil
}

// Select keeps, of an ordered list, the named add-ons and all that they need.
func Select(ordered []Addon, names []string) []Addon {
	names = slices.Clone(names)
	for _, a := range slices.Backward(ordered) {
		if slices.Contains(names, a.Name) {
			names = append(names, a.Needs...)
		}
	}
	return slices.DeleteFunc(slices.Clone(ordered), func(a Addon) bool { return !slices.Contains(names, a.Name) })
}
