package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/drover-rke2/drover/internal/addon"
)

// errUnserved is a kind that the cluster does not have.
var errUnserved = errors.New("the cluster does not serve its kind")

func (c *Client) request(verb string, segments ...string) *rest.Request {
	return c.typed.Discovery().RESTClient().Verb(verb).AbsPath(segments...).
		SetHeader("Accept", "application/json").SetHeader("Content-Type", "application/json")
}

func send(ctx context.Context, request *rest.Request) (addon.Object, error) {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw() // its error is the one above
	var object map[string]any
	err := utiljson.Unmarshal(body, &object)
	return object, err
}

// resource finds where a kind is served. Only kinds that exist are remembered, since a run brings new ones.
func (c *Client) resource(ctx context.Context, ref addon.Ref) (root string, resource metav1.APIResource, err error) {
	if root = "/apis/" + ref.APIVersion; ref.GVK().Group == "" {
		root = "/api/" + ref.APIVersion
	}
	if known, found := c.resources.Load(ref.GVK()); found {
		return root, known.(metav1.APIResource), nil
	}
	var list metav1.APIResourceList
	body, err := c.request("GET", root).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &list)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return "", resource, err
	}
	for _, served := range list.APIResources {
		if !strings.Contains(served.Name, "/") {
			c.resources.Store(ref.GVK().GroupVersion().WithKind(served.Kind), served)
			if served.Kind == ref.Kind {
				resource = served
			}
		}
	}
	if resource.Name == "" {
		return "", resource, errUnserved
	}
	return root, resource, nil
}

// collection is the path of an object's kind, in its namespace if the kind has them.
func (c *Client) collection(ctx context.Context, ref addon.Ref) (string, error) {
	root, resource, err := c.resource(ctx, ref)
	if resource.Namespaced {
		root = path.Join(root, "namespaces", cmp.Or(ref.Namespace, metav1.NamespaceDefault))
	}
	return path.Join(root, resource.Name), err
}

// Get returns an object, or nil if the cluster has neither it nor perhaps its kind.
func (c *Client) Get(ctx context.Context, ref addon.Ref) (addon.Object, error) {
	collection, err := c.collection(ctx, ref)
	var object addon.Object
	if err == nil {
		object, err = send(ctx, c.request("GET", collection, ref.Name))
	}
	if apierrors.IsNotFound(err) || errors.Is(err, errUnserved) {
		return nil, nil
	}
	return object, err
}

// Select lists the objects of a kind that match a label selector: in kind's namespace or, without one, in all.
func (c *Client) Select(ctx context.Context, kind addon.Ref, selector string) ([]addon.Object, error) {
	root, resource, err := c.resource(ctx, kind)
	if err != nil {
		return nil, err
	}
	if kind.Namespace != "" {
		root = path.Join(root, "namespaces", kind.Namespace)
	}
	list, err := send(ctx, c.request("GET", root, resource.Name).Param("labelSelector", selector))
	items := list.Items("items")
	for _, item := range items {
		item["apiVersion"], item["kind"] = kind.APIVersion, kind.Kind
	}
	return items, err
}

// Delete deletes an object, and in the background those that it owns. A version, if given, must be the live one.
func (c *Client) Delete(ctx context.Context, ref addon.Ref, version string) error {
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	if version != "" {
		options.Preconditions = &metav1.Preconditions{ResourceVersion: &version}
	}
	body, _ := json.Marshal(options) // the type holds nothing that JSON cannot
	collection, err := c.collection(ctx, ref)
	if err == nil {
		_, err = send(ctx, c.request("DELETE", collection, ref.Name).Body(body))
	}
	if err == nil || apierrors.IsNotFound(err) || errors.Is(err, errUnserved) {
		return nil
	}
	return fmt.Errorf("delete %s: %w", ref, err)
}

// Apply makes a live object, which may be nil, the wanted one. It returns nil if there was nothing to send.
// Like RKE2 it merges three ways, so a field that has left previous is removed and one that others added stays.
func (c *Client) Apply(ctx context.Context, wanted, previous, live addon.Object, dryRun bool) (addon.Object, error) {
	ref := wanted.Ref()
	collection, err := c.collection(ctx, ref)
	if err != nil {
		return nil, err
	}
	// The path says where the object is, and a kind without namespaces must not be given one.
	wanted, previous = placeless(wanted), placeless(previous)
	var request *rest.Request
	if live == nil {
		body, _ := json.Marshal(wanted) // it came from JSON
		request = c.request("POST", collection).Body(body)
	} else {
		kind, patch, err := threeWayPatch(previous, wanted, live)
		if err != nil {
			return nil, apierrors.NewBadRequest("it cannot be merged with the live object") // the cause would quote both
		}
		if string(patch) == "{}" {
			return nil, nil
		}
		request = c.request("PATCH", collection, ref.Name).SetHeader("Content-Type", string(kind)).Body(patch)
	}
	if request.Param("fieldValidation", metav1.FieldValidationStrict); dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	result, err := send(ctx, request)
	if status, answered := errors.AsType[*apierrors.StatusError](err); answered {
		status.ErrStatus.Message = withoutEcho(status.ErrStatus.Message)
	}
	return result, err
}

var echo = regexp.MustCompile(`Invalid value: "(\{|map\[)(?:[^"\\]|\\.)*": `)

// withoutEcho drops the copy of the whole object, secrets included, with which the API server answers a bad patch.
func withoutEcho(message string) string { return echo.ReplaceAllString(message, "") }

func placeless(object addon.Object) addon.Object {
	if object == nil {
		return addon.Object{}
	}
	object, metadata := maps.Clone(object), maps.Clone(object.Map("metadata"))
	delete(metadata, "namespace")
	object["metadata"] = metadata
	return object
}

func threeWayPatch(previous, wanted, live addon.Object) (types.PatchType, []byte, error) {
	var texts [3][]byte
	for i, object := range []addon.Object{previous, wanted, live} {
		texts[i], _ = json.Marshal(object) // they came from JSON
	}
	// A field that the type lacks has no merge strategy. A plain patch lets the API server name it.
	if typed, err := scheme.Scheme.New(wanted.Ref().GVK()); err == nil {
		if meta, err := strategicpatch.NewPatchMetaFromStruct(typed); err == nil {
			if patch, err := strategicpatch.CreateThreeWayMergePatch(texts[0], texts[1], texts[2], meta, true); err == nil {
				return types.StrategicMergePatchType, patch, nil
			}
		}
	}
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(texts[0], texts[1], texts[2])
	return types.MergePatchType, patch, err
}

// Merge sends a JSON merge patch, and returns the object after it.
func (c *Client) Merge(ctx context.Context, ref addon.Ref, patch map[string]any) (addon.Object, error) {
	collection, err := c.collection(ctx, ref)
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return send(ctx, c.request("PATCH", collection, ref.Name).SetHeader("Content-Type", string(types.MergePatchType)).Body(body))
}

// Try reads an object, and has the API server judge the wanted one in a dry run.
func (c *Client) Try(ctx context.Context, wanted, previous addon.Object) (live addon.Live, err error) {
	if live.Object, err = c.Get(ctx, wanted.Ref()); err != nil {
		return live, err
	}
	live.Result, err = c.Apply(ctx, wanted, previous, live.Object, true)
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case errors.Is(err, errUnserved):
		live.Unserved, live.Unchecked = true, err.Error()
	case !answered:
		return live, err
	case apierrors.IsNotFound(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "namespaces":
		live.Homeless, live.Unchecked = true, "its namespace does not exist"
		// Its fields are judged alike in any namespace, and so is it by a policy that does not speak of default itself.
		switch _, err := c.Apply(ctx, placeless(wanted), nil, nil, true); {
		// Kyverno names every object as Kind/namespace/name.
		case mentions(err, policyDenials...) && !strings.Contains(strings.ReplaceAll(err.Error(), "/default/", ""), metav1.NamespaceDefault):
			live.Refusal = err.Error() + "\nIt was tried in default, as its namespace does not exist. " +
				"If the policy spares that namespace, create it first."
		case faultsAField(err):
			live.Refusal = err.Error()
		case IsVerdict(err):
			live.Unchecked += ", and in default it would be refused: " + err.Error()
		}
	case IsVerdict(err):
		live.Refusal = err.Error()
	default:
		live.Unchecked = err.Error()
	}
	return live, nil
}

func faultsAField(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	return answered && apierrors.IsInvalid(err) && status.ErrStatus.Details != nil &&
		slices.ContainsFunc(status.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field != "" })
}

// policyDenials are how the API server words the refusal of a webhook and of a ValidatingAdmissionPolicy.
var policyDenials = []string{"denied the request", "denied request"}

func mentions(err error, texts ...string) bool {
	return err != nil && slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(err.Error(), text) })
}

// IsVerdict tells a refusal of the object from a webhook that is down, or a lack that the same run may fix.
func IsVerdict(err error) bool {
	if mentions(err, policyDenials...) || mentions(err, "strict decoding error", "cannot unmarshal") {
		return true
	}
	return (apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) ||
		apierrors.IsRequestEntityTooLargeError(err)) &&
		!mentions(err, "does not support dry run", "error looking up service account", "no PriorityClass with name",
			"pod rejected: RuntimeClass", "being terminated")
}

// Read returns the answer at a path of the API, or nil if there is nothing there.
func (c *Client) Read(ctx context.Context, path string, query url.Values) ([]byte, error) {
	return c.read(ctx, path, query, "application/json, */*")
}

// ReadNames is Read for a list of which only each object's metadata is sent.
func (c *Client) ReadNames(ctx context.Context, path string, query url.Values) ([]byte, error) {
	return c.read(ctx, path, query, "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
}

func (c *Client) read(ctx context.Context, path string, query url.Values, accept string) ([]byte, error) {
	request := c.typed.Discovery().RESTClient().Get().AbsPath(path).SetHeader("Accept", accept)
	for name := range query {
		request.Param(name, query.Get(name))
	}
	result := request.Do(ctx)
	if err := result.Error(); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return result.Raw()
}

// MayCreateSecrets asks whether a service account may create Secrets in a namespace. The question is not stored.
func (c *Client) MayCreateSecrets(ctx context.Context, accountNamespace, account, namespace string) (bool, error) {
	review, err := c.typed.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + accountNamespace + ":" + account,
			Groups:             []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + accountNamespace},
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "create", Resource: "secrets"},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return false, fmt.Errorf("ask whether %s may create Secrets in %s: %w", account, namespace, err)
	}
	return review.Status.Allowed, nil
}
