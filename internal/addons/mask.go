package addons

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/secret"
)

// secretsKey lists the fields that hold a secret of the inventory, so that a diff hides them even after it has changed.
const secretsKey = "drover.io/secret-fields"

// TrackingPrefix opens the labels and annotations by which RKE2 ties an object to its file.
const TrackingPrefix = "objectset.rio.cattle.io/"

var (
	soundsSecret = regexp.MustCompile(`(?i)(password|passwd|token|(client|shared)[-_]?secret|(secret|access|private|api)[-_]?key)$`)
	fingerprint  = regexp.MustCompile(`\*{8}#[0-9a-f]{16}`)
	listIndex    = regexp.MustCompile(`\[\d+\]`)
)

// unfolded is a copy to look at: without what the server and RKE2 add, and with a chart's values as a tree.
func (o Object) unfolded() Object {
	view := Object(runtime.DeepCopyJSON(o))
	view.dropServerFields()
	for _, part := range []string{"labels", "annotations"} {
		marks := view.Map("metadata", part)
		for key := range marks {
			// kubectl's annotation is a second copy of the whole object, secrets included.
			if strings.HasPrefix(key, TrackingPrefix) || key == secretsKey || key == "kubectl.kubernetes.io/last-applied-configuration" {
				delete(marks, key)
			}
		}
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

// mapLeaves replaces each scalar below a value, in place.
func mapLeaves(value any, path string, replace func(path string, leaf any) any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			value[key] = mapLeaves(inner, path+"."+key, replace)
		}
	case []any:
		for i, inner := range value {
			value[i] = mapLeaves(inner, path+"["+strconv.Itoa(i)+"]", replace)
		}
	case nil, bool:
	default:
		return replace(path, value)
	}
	return value
}

// holdsSecret makes the test of whether a scalar is, or holds, one of the secrets.
func holdsSecret(secrets []string) func(leaf any) bool {
	var masker secret.Masker
	masker.Add(secrets...)
	return func(leaf any) bool {
		text := fmt.Sprint(leaf)
		decoded, _ := base64.StdEncoding.DecodeString(text) // as far as it goes
		return slices.Contains(secrets, text) || masker.Mask(text) != text || masker.Mask(string(decoded)) != string(decoded)
	}
}

func (o Object) noteSecrets(secrets []string) {
	if len(secrets) == 0 {
		return
	}
	var paths []string
	isSecret := holdsSecret(secrets)
	mapLeaves(map[string]any(o.unfolded()), "", func(path string, leaf any) any {
		if isSecret(leaf) {
			paths = append(paths, path)
		}
		return leaf
	})
	if slices.Sort(paths); len(paths) > 0 {
		text, _ := json.Marshal(paths) // texts always encode
		o.annotate(secretsKey, string(text))
	}
}

// notedSecrets leaves out the places in lists, where the live object may have its items in another order.
func (o Object) notedSecrets() []string {
	var paths []string
	_ = json.Unmarshal([]byte(listIndex.ReplaceAllString(o.Annotation(secretsKey), "[]")), &paths) // most objects have none
	return paths
}

// Viewer shows objects without their secrets.
type Viewer struct{ isSecret func(leaf any) bool }

// NewViewer hides these secrets, the data of Secrets, the fields that once held a secret, and those named like one.
func NewViewer(secrets []string) Viewer { return Viewer{holdsSecret(secrets)} }

// masked leaves a fingerprint on each hidden value, for a diff to compare.
func (v Viewer) masked(o Object, noted []string) Object {
	view, isSecret := o.unfolded(), o.Ref().Is(KindSecret)
	hide := func(leaf any) string {
		return fmt.Sprintf("%s#%.8x", secret.Hidden, sha256.Sum256(fmt.Append(nil, leaf)))
	}
	mapLeaves(map[string]any(view), "", func(path string, leaf any) any {
		data := isSecret && (strings.HasPrefix(path, ".data") || strings.HasPrefix(path, ".stringData"))
		// A chart's values are still text only if they do not parse, and then nothing can tell their secrets.
		if leaf != "" && (data || path == ".spec.valuesContent" || soundsSecret.MatchString(path) || v.isSecret(leaf) ||
			slices.Contains(noted, listIndex.ReplaceAllString(path, "[]"))) {
			return hide(leaf)
		}
		return leaf
	})
	return view
}

func asYAML(fields map[string]any) string {
	text, _ := rke2.MarshalYAML(fields) // what JSON decodes to always encodes
	return string(text)
}

// YAML renders an object for people.
func (v Viewer) YAML(o Object) string {
	view := v.masked(o, o.notedSecrets())
	if values := view.Map("spec", "valuesContent"); values != nil && o.Ref().RunsHelm() {
		view.Map("spec")["valuesContent"] = asYAML(values)
	}
	return fingerprint.ReplaceAllString(asYAML(view), secret.Hidden)
}

// Diff returns the hunks between two objects, either of which may be nil. A changed secret still shows as a change.
func (v Viewer) Diff(before, after Object) string {
	noted := slices.Concat(before.notedSecrets(), after.notedSecrets())
	text := func(o Object) string {
		if o == nil {
			return ""
		}
		return asYAML(v.masked(o, noted))
	}
	diff := udiff.Unified("a", "b", text(before), text(after))
	if start := strings.Index(diff, "@@"); start >= 0 {
		diff = diff[start:]
	}
	return fingerprint.ReplaceAllString(diff, secret.Hidden)
}
