package addon

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/drover-rke2/drover/internal/rke2"
)

// SystemNamespace holds the ledger, the HelmCharts and RKE2's Addons.
const SystemNamespace = "kube-system"

// The kinds that drover treats specially.
var (
	KindNamespace   = schema.GroupKind{Kind: "Namespace"}
	KindSecret      = schema.GroupKind{Kind: "Secret"}
	KindClaim       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	KindVolume      = schema.GroupKind{Kind: "PersistentVolume"}
	KindDefinition  = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	KindIngress     = schema.GroupKind{Group: "networking.k8s.io", Kind: "Ingress"}
	KindChart       = schema.GroupKind{Group: "helm.cattle.io", Kind: "HelmChart"}
	KindChartConfig = schema.GroupKind{Group: "helm.cattle.io", Kind: "HelmChartConfig"}
)

type Ref struct {
	APIVersion string `json:"api_version"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

func (r Ref) GVK() schema.GroupVersionKind { return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind) }

// Is reports whether the object has that kind, in any version.
func (r Ref) Is(kind schema.GroupKind) bool { return r.GVK().GroupKind() == kind }

// Key is the same for all spellings of one object. RKE2 puts an object without a namespace into default.
func (r Ref) Key() string {
	return r.GVK().GroupKind().String() + "/" + cmp.Or(r.Namespace, "default") + "/" + r.Name
}

func (r Ref) String() string { return r.Kind + " " + path.Join(r.Namespace, r.Name) }

// Object is a Kubernetes object, holding only the types that JSON decodes to.
type Object map[string]any

func (o Object) Ref() Ref {
	return Ref{o.Text("apiVersion"), o.Text("kind"), o.Text("metadata", "namespace"), o.Text("metadata", "name")}
}

// Field returns what is at that path, or nil.
func (o Object) Field(path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o, path...)
	return value
}

// Text returns the text at that path, or nothing.
func (o Object) Text(path ...string) string {
	text, _ := o.Field(path...).(string)
	return text
}

// Number returns the whole number at that path, or 0.
func (o Object) Number(path ...string) int64 {
	number, _ := o.Field(path...).(int64)
	return number
}

// Map returns the map at that path, or nil.
func (o Object) Map(path ...string) map[string]any {
	fields, _ := o.Field(path...).(map[string]any)
	return fields
}

// Items returns the maps in the list at that path.
func (o Object) Items(path ...string) []Object {
	list, _ := o.Field(path...).([]any)
	var items []Object
	for _, item := range list {
		if fields, isMap := item.(map[string]any); isMap {
			items = append(items, fields)
		}
	}
	return items
}

func (o Object) Annotation(key string) string { return o.Text("metadata", "annotations", key) }

// Condition returns the status condition of that type, or nil.
func (o Object) Condition(name string) Object {
	for _, condition := range o.Items("status", "conditions") {
		if condition.Text("type") == name {
			return condition
		}
	}
	return nil
}

func (o Object) annotate(key, value string) {
	if o.Map("metadata", "annotations") == nil {
		o.Map("metadata")["annotations"] = map[string]any{}
	}
	o.Map("metadata", "annotations")[key] = value
}

// NewObject makes an object from Go values, and checks it as Parse does.
func NewObject(fields map[string]any) (Object, error) {
	text, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	var decoded map[string]any
	if err := json.Unmarshal(text, &decoded); err != nil {
		return nil, err
	}
	return decoded, Object(decoded).normalise()
}

// ParseMap reads one YAML map as Kubernetes and Helm do. An empty document gives nil.
func ParseMap(document []byte) (map[string]any, error) {
	text, err := yaml.YAMLToJSON(document)
	if err != nil {
		return nil, err
	}
	var fields map[string]any
	if json.Unmarshal(text, &fields) != nil {
		return nil, errors.New("it is not a map")
	}
	return fields, nil
}

// Parse reads the objects of a manifest, and of the Lists in it.
func Parse(content []byte) ([]Object, error) {
	var objects []Object
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(content)))
	for number := 1; ; number++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		var object Object
		if err == nil {
			object, err = ParseMap(document)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, err)
		}
		if len(object) == 0 {
			continue
		}
		items := []Object{object}
		if _, listed := object["items"]; listed && strings.HasSuffix(object.Text("kind"), "List") {
			items = object.Items("items")
		}
		for _, item := range items {
			if err := item.normalise(); err != nil {
				return nil, fmt.Errorf("document %d: %w", number, err)
			}
		}
		objects = append(objects, items...)
	}
}

// normalise gives an object the form in which it can be compared with the live one.
func (o Object) normalise() error {
	for _, field := range []string{"apiVersion", "kind", "metadata.name"} {
		if o.Text(strings.Split(field, ".")...) == "" {
			return fmt.Errorf("an object needs %s, as text", field)
		}
	}
	ref := o.Ref()
	if _, err := schema.ParseGroupVersion(ref.APIVersion); err != nil {
		return fmt.Errorf("%s: %w", ref, err)
	}
	o.dropServerFields()
	if ref.Is(KindChart) && o.Annotation(rke2.InjectionAnnotation) == "" {
		o.annotate(rke2.InjectionAnnotation, "false")
	}
	if !ref.Is(KindSecret) || o.Map("stringData") == nil {
		return nil
	}
	// The API never shows stringData, so a key that left it could be neither compared nor removed.
	if o.Map("data") == nil {
		o["data"] = map[string]any{}
	}
	for key, value := range o.Map("stringData") {
		text, isText := value.(string)
		if !isText {
			return fmt.Errorf("%s: stringData.%s must be text; put it in quotes", ref, key)
		}
		o.Map("data")[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	delete(o, "stringData")
	return nil
}

func (o Object) dropServerFields() {
	delete(o, "status")
	for _, key := range []string{"creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"} {
		delete(o.Map("metadata"), key)
	}
}

// WorkloadKinds are the kinds of apps/v1 whose rollout is waited for.
var WorkloadKinds = []string{"Deployment", "DaemonSet", "StatefulSet"}

// Pending says what a live CRD or workload still waits for. It is nil for any other object.
func (o Object) Pending() error {
	ref := o.Ref()
	status := func(field string) int64 { return o.Number("status", field) }
	var wanted, updated, available int64
	switch {
	case ref.Is(KindDefinition) && o.Condition("Established").Text("status") != "True":
		return fmt.Errorf("%s is not established", ref)
	case ref.GVK().Group != "apps":
		return nil
	case ref.Kind == "Deployment" && o.Field("spec", "paused") != true:
		wanted, updated = o.Number("spec", "replicas"), status("updatedReplicas")
		// Old Pods count as available too.
		available = status("availableReplicas") - (status("replicas") - updated)
	case ref.Kind == "DaemonSet":
		wanted, updated, available = status("desiredNumberScheduled"), status("updatedNumberScheduled"), status("numberAvailable")
	case ref.Kind == "StatefulSet":
		wanted, available = o.Number("spec", "replicas"), status("readyReplicas")
		updated = status("updatedReplicas") + o.Number("spec", "updateStrategy", "rollingUpdate", "partition")
	default:
		return nil
	}
	if o.Text("spec", "updateStrategy", "type") == "OnDelete" {
		updated = wanted
	}
	if status("observedGeneration") < o.Number("metadata", "generation") || min(updated, available) < wanted {
		return fmt.Errorf("%s has %d of %d Pods up to date and available", ref, max(0, min(updated, available, wanted)), wanted)
	}
	return nil
}
