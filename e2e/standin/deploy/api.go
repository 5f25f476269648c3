package deploy

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"path"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	yamlstream "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

type (
	object = unstructured.Unstructured
	fields = map[string]any
)

var (
	addons       = schema.GroupVersionResource{Group: "k3s.cattle.io", Version: "v1", Resource: "addons"}
	helmCharts   = schema.GroupVersionResource{Group: "helm.cattle.io", Version: "v1", Resource: "helmcharts"}
	chartConfigs = schema.GroupVersionResource{Group: "helm.cattle.io", Version: "v1", Resource: "helmchartconfigs"}
	definitions  = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	jobs         = schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}
	pods         = schema.GroupVersionResource{Version: "v1", Resource: "pods"}
	secrets      = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	events       = schema.GroupVersionResource{Version: "v1", Resource: "events"}
	namespaces   = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
)

var errNoSuchKind = errors.New("the server could not find the requested resource")

// api is the dynamic client alone, since the typed ones would double the size of the stand-in.
type api struct {
	dynamic.Interface
	raw   rest.Interface
	kinds sync.Map // schema.GroupVersionKind to metav1.APIResource
}

func connect(config *rest.Config) (*api, error) {
	config = dynamic.ConfigFor(config)
	config.QPS, config.UserAgent, config.WarningHandler = -1, "deploy", rest.NoWarnings{}
	raw, err := rest.UnversionedRESTClientFor(config)
	return &api{Interface: dynamic.New(raw), raw: raw}, err
}

func (a *api) discover(ctx context.Context, kind schema.GroupVersionKind) (metav1.APIResource, error) {
	if _, known := a.kinds.Load(kind); !known {
		root := "/apis"
		if kind.Group == "" {
			root = "/api"
		}
		var served metav1.APIResourceList
		body, err := a.raw.Get().AbsPath(path.Join(root, kind.Group, kind.Version)).DoRaw(ctx)
		if err == nil {
			err = json.Unmarshal(body, &served)
		}
		if unlessGone(err) != nil {
			return metav1.APIResource{}, err
		}
		for _, resource := range served.APIResources {
			if !strings.Contains(resource.Name, "/") {
				a.kinds.Store(kind.GroupVersion().WithKind(resource.Kind), resource)
			}
		}
	}
	if resource, known := a.kinds.Load(kind); known {
		return resource.(metav1.APIResource), nil
	}
	return metav1.APIResource{}, errNoSuchKind
}

// locate gives an object the namespace that its kind calls for, and returns its client.
func (a *api) locate(ctx context.Context, o *object, defaultNamespace string) (dynamic.ResourceInterface, error) {
	resource, err := a.discover(ctx, o.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	if o.SetNamespace(cmp.Or(o.GetNamespace(), defaultNamespace)); !resource.Namespaced {
		o.SetNamespace("")
	}
	return a.Resource(o.GroupVersionKind().GroupVersion().WithResource(resource.Name)).Namespace(o.GetNamespace()), nil
}

// create is content if another server was first.
func (a *api) create(ctx context.Context, resource schema.GroupVersionResource, kind string, content fields) error {
	o := &object{Object: content}
	o.SetGroupVersionKind(resource.GroupVersion().WithKind(kind))
	_, err := a.Resource(resource).Namespace(o.GetNamespace()).Create(ctx, o, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (a *api) patch(ctx context.Context, resource schema.GroupVersionResource, o *object, change fields, subresource ...string) error {
	body, err := json.Marshal(change)
	if err != nil {
		return err
	}
	_, err = a.Resource(resource).Namespace(o.GetNamespace()).Patch(ctx, o.GetName(), types.MergePatchType, body,
		metav1.PatchOptions{}, subresource...)
	return err
}

// remove deletes this very object, and not a later one of its name.
func (a *api) remove(ctx context.Context, resource schema.GroupVersionResource, o *object) error {
	options := metav1.DeleteOptions{
		Preconditions: metav1.NewUIDPreconditions(string(o.GetUID())), PropagationPolicy: new(metav1.DeletePropagationBackground),
	}
	return unlessOvertaken(a.Resource(resource).Namespace(o.GetNamespace()).Delete(ctx, o.GetName(), options))
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func unlessOvertaken(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return unlessGone(err)
}

func text(o *object, path ...string) string {
	value, _, _ := unstructured.NestedString(o.Object, path...)
	return value
}

// parseObjects reads YAML documents or JSON, and flattens lists.
func parseObjects(content []byte) ([]*object, error) {
	var objects []*object
	documents := yamlstream.NewYAMLReader(bufio.NewReader(bytes.NewReader(content)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if document, err = yamlstream.ToJSON(document); err != nil { // it takes whatever begins with a brace for JSON
			return nil, err
		} else if string(document) == "null" {
			continue
		}
		decoded, err := runtime.Decode(unstructured.UnstructuredJSONScheme, document)
		if err != nil {
			return nil, err
		}
		switch decoded := decoded.(type) {
		case *object:
			objects = append(objects, decoded)
		case *unstructured.UnstructuredList:
			for _, item := range decoded.Items {
				objects = append(objects, &item)
			}
		}
	}
}
