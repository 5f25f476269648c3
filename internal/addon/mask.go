package addon

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/inventory/secrecy"
)

// secretsKey lists the fields that hold a secret of the inventory, so that a diff hides them even after it has changed.
const secretsKey = "drover.io/secret-fields"

// TrackingPrefix opens the labels and annotations by which RKE2 ties an object to its file.
const TrackingPrefix = "objectset.rio.cattle.io/"

var listIndex = regexp.MustCompile(`\[\d+\]`)

// unfolded is a copy to look at: without what the server and RKE2 add, and with a chart's values as a tree.
func (o Object) unfolded() Object {
	view := Object(runtime.DeepCopyJSON(o))
	view.dropServerFields()
	for _, part := range []string{"labels", "annotations"} {
		marks := view.Map("metadata", part)
		// kubectl's annotation is a second copy of the whole object, secrets included.
		maps.DeleteFunc(marks, func(key string, _ any) bool {
			return strings.HasPrefix(key, TrackingPrefix) || key == secretsKey || key == "kubectl.kubernetes.io/last-applied-configuration"
		})
		if len(marks) == 0 {
			delete(view.Map("metadata"), part)
		}
	}
	if !o.Ref().RunsHelm() {
		return view
	}
	if archive := view.Text("spec", "chartContent"); archive != "" {
		view.Map("spec")["chartContent"] = fmt.Sprintf("(an archive with the digest %.8x)", sha256.Sum256([]byte(archive)))
	}
	if values, err := ParseMap([]byte(view.Text("spec", "valuesContent"))); err == nil && values != nil {
		view.Map("spec")["valuesContent"] = values
	}
	return view
}

// leaf is a text or a number in an object.
type leaf struct {
	path  string
	place secrecy.Place
	value any
}

func (l leaf) text() string { return fmt.Sprint(l.value) }

// field leaves out the places in lists, where the live object may have its items in another order.
func (l leaf) field() string { return listIndex.ReplaceAllString(l.path, "[]") }

// mapLeaves returns the unfolded object with each leaf replaced.
func (o Object) mapLeaves(replace func(leaf) any) Object {
	var walk func(at leaf) any
	walk = func(at leaf) any {
		switch value := at.value.(type) {
		case map[string]any:
			sibling := func(key string) (string, bool) {
				inner, ok := value[key]
				text, _ := inner.(string)
				return text, ok
			}
			fields := make(map[string]any, len(value))
			for key, inner := range value {
				fields[key] = walk(leaf{at.path + "." + key, at.place.Field(key, sibling), inner})
			}
			return fields
		case []any:
			items, before := make([]any, len(value)), ""
			for i, inner := range value {
				items[i] = walk(leaf{at.path + "[" + strconv.Itoa(i) + "]", at.place.Item(before), inner})
				before, _ = inner.(string)
			}
			return items
		case nil, bool:
			return value
		}
		return replace(at)
	}
	return walk(leaf{value: map[string]any(o.unfolded())}).(map[string]any)
}

func (o Object) noteSecrets(secrets []string) {
	if len(secrets) == 0 {
		return
	}
	var paths []string
	masker := NewViewer(secrets).masker
	o.mapLeaves(func(l leaf) any {
		decoded, _ := base64.StdEncoding.DecodeString(l.text()) // as far as it goes
		if len(masker.Known(l.text())) > 0 || len(masker.Known(string(decoded))) > 0 {
			paths = append(paths, l.path)
		}
		return nil
	})
	if slices.Sort(paths); len(paths) > 0 {
		text, _ := json.Marshal(paths) // texts always encode
		o.annotate(secretsKey, string(text))
	}
}

// notedSecrets returns the fields that held a secret when the object was written.
func (o Object) notedSecrets() []string {
	var paths []string
	_ = json.Unmarshal([]byte(listIndex.ReplaceAllString(o.Annotation(secretsKey), "[]")), &paths) // most objects have none
	return paths
}

// Viewer shows objects without their secrets.
type Viewer struct{ masker *secret.Masker }

// NewViewer hides these secrets, and whatever is secret by its place or form.
func NewViewer(secrets []string) Viewer {
	v := Viewer{&secret.Masker{}}
	v.masker.Add(secrets...)
	return v
}

func (v Viewer) find(l leaf) []secrecy.Span {
	// A chart's values are still text only if they do not parse, and then nothing can tell their secrets.
	if l.path == ".spec.valuesContent" {
		return []secrecy.Span{{To: len(l.text())}}
	}
	return v.masker.Find(l.place, l.text())
}

// hidden keeps the type of a leaf with nothing to hide.
func (l leaf) hidden(spans []secrecy.Span, hide func(string, []secrecy.Span) string) any {
	if len(spans) == 0 {
		return l.value
	}
	return hide(l.text(), spans)
}

func asYAML(fields map[string]any) string {
	text, _ := rke2.MarshalYAML(fields) // what JSON decodes to always encodes
	return string(text)
}

// folded renders an unfolded object with a chart's values as text again.
func (o Object) folded() string {
	if values := o.Map("spec", "valuesContent"); values != nil && o.Ref().RunsHelm() {
		o.Map("spec")["valuesContent"] = asYAML(values)
	}
	return asYAML(o)
}

// YAMLWithSecrets renders an object for people, and hides nothing.
func (o Object) YAMLWithSecrets() string { return o.unfolded().folded() }

func (v Viewer) YAML(o Object) string {
	return o.mapLeaves(func(l leaf) any { return l.hidden(v.find(l), secrecy.Hide) }).folded()
}

// Diff returns the hunks between an object, which may be nil, and the wanted one. A changed secret still shows as a change.
func (v Viewer) Diff(before, wanted Object) string { return v.diff(before, wanted, wanted) }

// diff takes for after what the API server made of wanted. A field that has held a secret may hold one that the inventory has
// forgotten, so it shows only what the wanted object shows there.
func (v Viewer) diff(before, after, wanted Object) string {
	noted := slices.Concat(before.notedSecrets(), after.notedSecrets(), wanted.notedSecrets())
	texts, models := map[string][]string{}, map[string][]string{}
	wanted.mapLeaves(func(l leaf) any {
		if field := l.field(); slices.Contains(noted, field) {
			texts[field], models[field] = append(texts[field], l.text()), append(models[field], secrecy.Hide(l.text(), v.find(l)))
		}
		return nil
	})
	text := func(o Object) string {
		if o == nil {
			return ""
		}
		return asYAML(o.mapLeaves(func(l leaf) any {
			spans := v.find(l)
			if field := l.field(); slices.Contains(noted, field) && !slices.Contains(texts[field], l.text()) {
				spans = append(spans, secrecy.Beyond(l.text(), models[field]...)...)
			}
			return l.hidden(spans, secret.Fingerprinted)
		}))
	}
	return secret.Hunks(text(before), text(after))
}
