package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sourcegraph/conc/pool"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
)

// objectsAtOnce is as many connections as a server's transport keeps.
const objectsAtOnce = 8

// Ledger reads the add-on ledger. A cluster without one has an empty one.
func (c *Client) Ledger(ctx context.Context) (addon.Ledger, error) {
	ledger, _, err := c.readLedger(ctx)
	return ledger, err
}

func (c *Client) readLedger(ctx context.Context) (addon.Ledger, *corev1.ConfigMap, error) {
	stored, err := c.typed.CoreV1().ConfigMaps(addon.SystemNamespace).Get(ctx, addon.LedgerName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return addon.Ledger{}, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: addon.LedgerName}}, nil
	} else if err != nil {
		return addon.Ledger{}, nil, fmt.Errorf("read the add-on ledger: %w", err)
	}
	ledger, err := addon.ParseLedger(stored.Data[addon.LedgerKey])
	return ledger, stored, err
}

// Enter writes an add-on's entry into the ledger or, for nil, takes it out.
func (c *Client) Enter(ctx context.Context, name string, entry *addon.Entry) error {
	configMaps := c.typed.CoreV1().ConfigMaps(addon.SystemNamespace)
	for {
		ledger, stored, err := c.readLedger(ctx)
		if err != nil {
			return err
		}
		if ledger.Addons == nil {
			ledger.Addons = map[string]addon.Entry{}
		}
		if delete(ledger.Addons, name); entry != nil {
			ledger.Addons[name] = *entry
		}
		stored.Data = map[string]string{addon.LedgerKey: ledger.Marshal()}
		if stored.ResourceVersion == "" {
			_, err = configMaps.Create(ctx, stored, metav1.CreateOptions{})
		} else {
			_, err = configMaps.Update(ctx, stored, metav1.UpdateOptions{})
		}
		if err == nil {
			return nil
		}
		// A conflict means that another add-on of this run got through, so the tries are bounded.
		if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("write the add-on ledger: %w", err)
		}
	}
}

// AddonRef names the Addon by which RKE2 tracks a file.
func AddonRef(file string) addon.Ref {
	return addon.Ref{APIVersion: "k3s.cattle.io/v1", Kind: "Addon", Namespace: addon.SystemNamespace, Name: rke2.AddonName(file)}
}

// ReadAddons reads the objects of those add-ons, and tries each that differs in a dry run. It changes nothing.
func (c *Client) ReadAddons(ctx context.Context, ledger addon.Ledger, deliveries ...addon.Delivery) (*addon.State, error) {
	state := &addon.State{Ledger: ledger, Found: map[string]addon.Found{}}
	var mu sync.Mutex
	reads := pool.New().WithMaxGoroutines(objectsAtOnce).WithContext(ctx).WithCancelOnError().WithFirstError()
	for _, d := range deliveries {
		lives := map[string]addon.Live{}
		read := func(ref addon.Ref, look func(context.Context) (addon.Live, error)) {
			reads.Go(func(ctx context.Context) error {
				live, err := look(ctx)
				if err != nil {
					return fmt.Errorf("add-on %s: read %s: %w", d.Name, ref, err)
				}
				mu.Lock()
				defer mu.Unlock()
				lives[ref.Key()] = live
				return nil
			})
		}
		reads.Go(func(ctx context.Context) error {
			applied, err := c.Get(ctx, AddonRef(d.File))
			mu.Lock()
			defer mu.Unlock()
			state.Found[d.Name] = addon.Found{Checksum: applied.Text("spec", "checksum"), Source: applied.Text("spec", "source"), Live: lives}
			return err
		})
		for _, wanted := range d.Objects {
			read(wanted.Ref(), func(ctx context.Context) (addon.Live, error) { return c.readWanted(ctx, d, wanted) })
		}
		for _, ref := range d.Dropped(ledger) {
			read(ref, func(ctx context.Context) (addon.Live, error) { return c.readDropped(ctx, ref) })
		}
	}
	if err := reads.Wait(); err != nil {
		return state, err
	}
	for _, d := range deliveries {
		if d.MustFallBack(state.Found[d.Name]) {
			again, err := c.ReadAddons(ctx, ledger, addon.Delivery{Addon: *d.Fallback, Previous: d.Previous})
			if err != nil {
				return state, err
			}
			found := again.Found[d.Name]
			found.FellBack = true
			state.Found[d.Name] = found
		}
	}
	return state, nil
}

func (c *Client) readWanted(ctx context.Context, d addon.Delivery, wanted addon.Object) (addon.Live, error) {
	live, err := c.Try(ctx, wanted, d.Previous[wanted.Ref().Key()])
	if owner := live.Object.Manifest(); err == nil && owner != "" && owner != rke2.AddonName(d.File) {
		var owning addon.Object
		owning, err = c.Get(ctx, AddonRef(owner))
		live.Orphaned = owning == nil
	}
	return live, err
}

func (c *Client) readDropped(ctx context.Context, ref addon.Ref) (live addon.Live, err error) {
	if live.Object, err = c.Get(ctx, ref); live.Object == nil {
		return live, err
	}
	claims := addon.Ref{APIVersion: "v1", Kind: addon.KindClaim.Kind}
	var held []addon.Object
	switch {
	case ref.Is(addon.KindNamespace):
		claims.Namespace = ref.Name
		held, err = c.Select(ctx, claims, "")
	case ref.Is(addon.KindChart):
		held, err = c.releaseObjects(ctx, live.Object, claims,
			addon.Ref{APIVersion: addon.KindDefinition.Group + "/v1", Kind: addon.KindDefinition.Kind})
		held = slices.DeleteFunc(held, func(o addon.Object) bool { return o.Annotation("helm.sh/resource-policy") == "keep" })
	}
	for _, object := range held {
		live.Holds = append(live.Holds, object.Ref())
	}
	return live, err
}

// releaseObjects lists the objects of those kinds that a HelmChart's release has made.
func (c *Client) releaseObjects(ctx context.Context, chart addon.Object, kinds ...addon.Ref) ([]addon.Object, error) {
	var made []addon.Object
	for _, kind := range kinds {
		objects, err := c.Select(ctx, kind, "app.kubernetes.io/managed-by=Helm")
		if err != nil {
			return nil, err
		}
		made = append(made, slices.DeleteFunc(objects, func(o addon.Object) bool {
			return o.Annotation(addon.ReleaseNameKey) != chart.Ref().Name || o.Annotation(addon.ReleaseNamespaceKey) != releaseNamespace(chart)
		})...)
	}
	return made, nil
}

func releaseNamespace(chart addon.Object) string {
	return cmp.Or(chart.Text("spec", "targetNamespace"), chart.Ref().Namespace)
}

// ReleaseWorkloads lists the Deployments, DaemonSets and StatefulSets of a live HelmChart's release.
func (c *Client) ReleaseWorkloads(ctx context.Context, chart addon.Object) ([]addon.Object, error) {
	return c.releaseObjects(ctx, chart, pick.Map(addon.WorkloadKinds, func(kind string) addon.Ref {
		return addon.Ref{APIVersion: "apps/v1", Kind: kind, Namespace: releaseNamespace(chart)}
	})...)
}

// ErrManifestFails marks a problem that RKE2 has reported, as against a file that it has not come to.
var ErrManifestFails = errors.New("RKE2 reports")

// ManifestProblem is nil once RKE2 has applied the file with that SHA-256. Otherwise it has RKE2's last complaint, if any.
func (c *Client) ManifestProblem(ctx context.Context, file, checksum string) error {
	ref := AddonRef(file)
	applied, err := c.Get(ctx, ref)
	if err != nil || applied.Text("spec", "checksum") == checksum {
		return err
	}
	events, err := c.typed.CoreV1().Events(ref.Namespace).List(ctx, metav1.ListOptions{
		FieldSelector: fields.Set{"involvedObject.kind": ref.Kind, "involvedObject.name": ref.Name}.String(),
	})
	if err != nil {
		return err
	}
	// Each try begins with an event that says only so.
	ends := slices.DeleteFunc(events.Items, func(e corev1.Event) bool { return e.Reason == "ApplyingManifest" })
	if len(ends) > 0 {
		last := slices.MaxFunc(ends, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
		if last.Type == corev1.EventTypeWarning {
			return fmt.Errorf("%w: %s", ErrManifestFails, withoutEcho(last.Message))
		}
	}
	return errors.New("RKE2 has not applied " + file + " yet")
}

// Disown takes RKE2's marks off a live object, so that no later file of the same name can delete it.
func (c *Client) Disown(ctx context.Context, live addon.Object) error {
	metadata := map[string]any{}
	for _, part := range []string{"labels", "annotations"} {
		marks := map[string]any{}
		for key := range live.Map("metadata", part) {
			if strings.HasPrefix(key, addon.TrackingPrefix) && key != addon.TrackingPrefix+"prune" {
				marks[key], metadata[part] = nil, marks
			}
		}
	}
	if len(metadata) == 0 {
		return nil
	}
	if _, err := c.Merge(ctx, live.Ref(), map[string]any{"metadata": metadata}); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("release %s: %w", live.Ref(), err)
	}
	return nil
}

// DeleteFirst reports whether an object must be gone before the others of its add-on are deleted:
// Helm needs its Secrets to uninstall, and a custom object its controller to let go.
func DeleteFirst(ref addon.Ref) bool {
	return !scheme.Scheme.Recognizes(ref.GVK()) && !ref.Is(addon.KindDefinition)
}
