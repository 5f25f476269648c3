package deploy

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
)

// appliedKey holds the keys that were last applied to an object, so that one dropped from the source is removed.
const appliedKey = "objectset.rio.cattle.io/applied"

// objectSet is all that one Addon or one Helm release has made. As in RKE2, labels tie them to it and no owner
// reference does, so deleting an Addon deletes nothing.
type objectSet struct {
	labels, annotations map[string]string
	namespace           string
}

func digest(parts ...any) string {
	return fmt.Sprintf("%.20x", sha256.Sum256(fmt.Appendln(nil, parts...)))
}

// kindsOf lists the objects' kinds as "group/version, Kind=name", joined by semicolons.
func kindsOf(objects []*object) string {
	var kinds []string
	for _, o := range objects {
		kinds = append(kinds, o.GroupVersionKind().String())
	}
	slices.Sort(kinds)
	return strings.Join(slices.Compact(kinds), ";")
}

// applySet makes the set hold exactly these objects. It looks for leftovers among their kinds and the earlier ones.
func (a *api) applySet(ctx context.Context, set objectSet, objects []*object, earlierKinds string) error {
	var errs []error
	for _, o := range objects {
		if err := a.apply(ctx, set, o); err != nil {
			errs = append(errs, fmt.Errorf("%s %s: %w", o.GetKind(), o.GetName(), err))
		}
	}
	kinds := strings.Split(earlierKinds+";"+kindsOf(objects), ";")
	slices.Sort(kinds)
	for _, name := range slices.Compact(kinds) {
		if version, kind, ok := strings.Cut(name, ", Kind="); ok {
			errs = append(errs, a.prune(ctx, set, schema.FromAPIVersionAndKind(version, kind), objects))
		}
	}
	return errors.Join(errs...)
}

func (a *api) apply(ctx context.Context, set objectSet, o *object) error {
	client, err := a.locate(ctx, o, set.namespace)
	if err != nil {
		return err
	}
	delete(o.Object, "status")
	o.SetCreationTimestamp(metav1.Time{})
	o.SetLabels(labels.Merge(o.GetLabels(), set.labels))
	o.SetAnnotations(labels.Merge(o.GetAnnotations(), set.annotations))
	keys, err := json.Marshal(keysOf(o.Object))
	if err != nil {
		return err
	}
	o.SetAnnotations(labels.Merge(o.GetAnnotations(), labels.Set{appliedKey: string(keys)}))
	live, err := client.Get(ctx, o.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		if _, err = client.Create(ctx, o, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
			live, err = client.Get(ctx, o.GetName(), metav1.GetOptions{})
		}
	}
	if live == nil || err != nil {
		return err
	}
	wanted, wantedErr := o.MarshalJSON()
	current, currentErr := live.MarshalJSON()
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch([]byte(cmp.Or(live.GetAnnotations()[appliedKey], "{}")), wanted, current)
	if err := errors.Join(wantedErr, currentErr, err); err != nil || string(patch) == "{}" {
		return err
	}
	_, err = client.Patch(ctx, o.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func keysOf(content fields) fields {
	keys := maps.Clone(content)
	for key, value := range keys {
		keys[key] = 0
		if inner, ok := value.(fields); ok {
			keys[key] = keysOf(inner)
		}
	}
	return keys
}

func (a *api) prune(ctx context.Context, set objectSet, kind schema.GroupVersionKind, kept []*object) error {
	served, err := a.discover(ctx, kind)
	if errors.Is(err, errNoSuchKind) {
		return nil
	} else if err != nil {
		return err
	}
	resource := kind.GroupVersion().WithResource(served.Name)
	members, err := a.Resource(resource).List(ctx, metav1.ListOptions{LabelSelector: labels.FormatLabels(set.labels)})
	if err != nil {
		return unlessGone(err)
	}
	var errs []error
	for _, member := range members.Items {
		same := func(o *object) bool {
			return o.GroupVersionKind().GroupKind() == kind.GroupKind() && o.GetNamespace() == member.GetNamespace() &&
				o.GetName() == member.GetName()
		}
		if !slices.ContainsFunc(kept, same) && member.GetLabels()["objectset.rio.cattle.io/prune"] != "false" {
			errs = append(errs, a.remove(ctx, resource, &member))
		}
	}
	return errors.Join(errs...)
}
