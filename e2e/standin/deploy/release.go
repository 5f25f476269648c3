package deploy

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Annotations on a release's Secret: the kinds that it made, and the Job that wrote it.
const (
	releaseKindsKey = "lab.drover/kinds"
	releaseJobKey   = "lab.drover/job"
)

func releaseSet(chart *object) objectSet {
	namespace := cmp.Or(text(chart, "spec", "targetNamespace"), chart.GetNamespace())
	return objectSet{
		namespace:   namespace,
		labels:      map[string]string{"app.kubernetes.io/managed-by": "Helm", "lab.drover/release": digest(namespace, chart.GetName())},
		annotations: map[string]string{"meta.helm.sh/release-name": chart.GetName(), "meta.helm.sh/release-namespace": namespace},
	}
}

func revision(secret object) int {
	number, _ := strconv.Atoi(secret.GetLabels()["version"])
	return number
}

// history returns a release's Secrets, and the newest of them, which is blank if there is none.
func (h *helm) history(ctx context.Context, chart *object) (all []object, newest object, err error) {
	list, err := h.Resource(secrets).Namespace(releaseSet(chart).namespace).List(ctx,
		metav1.ListOptions{LabelSelector: "owner=helm,name=" + chart.GetName()})
	if err != nil || len(list.Items) == 0 {
		return nil, object{}, err
	}
	return list.Items, slices.MaxFunc(list.Items, func(a, b object) int { return revision(a) - revision(b) }), nil
}

// statusOf reads a revision's status from its record, as Helm does. It is empty for no revision.
func statusOf(secret object) string {
	var release struct{ Info struct{ Status string } }
	once := base64.NewDecoder(base64.StdEncoding, strings.NewReader(text(&secret, "data", "release")))
	if zip, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, once)); err == nil {
		_ = json.NewDecoder(zip).Decode(&release) // Helm passes over a record that it cannot read
	}
	return release.Info.Status
}

// install treats a failed release as its policy says. The policy is that of the last source.
func (h *helm) install(ctx context.Context, job *object, sources []*object) error {
	_, previous, err := h.history(ctx, sources[0])
	if err != nil {
		return err
	}
	failed, ours := statusOf(previous) == "failed", previous.GetAnnotations()[releaseJobKey] == string(job.GetUID())
	switch policy := text(sources[len(sources)-1], "spec", "failurePolicy"); {
	case failed && policy == "abort":
		return errors.New("Release status is 'failed' and failure policy is 'abort', not 'reinstall'; waiting for operator intervention")
	case failed && policy == "reinstall":
		if err := h.uninstall(ctx, sources[0]); err != nil {
			return err
		}
	case ours && (failed || statusOf(previous) == "deployed"):
		return nil // with retry, a Job ends well even though its revision has failed
	}
	return h.revise(ctx, job, sources)
}

// revise records a revision as Helm does. Only a chart given in chartContent makes objects: the lab reaches no repository.
func (h *helm) revise(ctx context.Context, job *object, sources []*object) error {
	chart, set := sources[0], releaseSet(sources[0])
	all, previous, err := h.history(ctx, chart)
	if err != nil {
		return err
	}
	values, err := h.values(ctx, sources)
	if err != nil {
		return err
	}
	content, origin := text(chart, "spec", "chartContent"), text(chart, "spec", "repo")+"/"+text(chart, "spec", "chart")
	if content == "" && (origin == "/" || strings.Contains(origin, ".invalid/")) {
		return fmt.Errorf("chart %q cannot be reached", origin)
	}
	objects, err := renderChart(content, chart.GetName(), set.namespace, values)
	if err != nil {
		return err
	}
	if create, _, _ := unstructured.NestedBool(chart.Object, "spec", "createNamespace"); create {
		if err := h.create(ctx, namespaces, "Namespace", fields{"metadata": fields{"name": set.namespace}}); err != nil {
			return err
		}
	}
	number, info := revision(previous)+1, fields{"status": "deployed"}
	refusal := h.applySet(ctx, set, objects, previous.GetAnnotations()[releaseKindsKey])
	if apierrors.IsInvalid(refusal) || apierrors.IsBadRequest(refusal) {
		all, info = nil, fields{"status": "failed", "description": fmt.Sprintf("Upgrade %q failed: %v", chart.GetName(), refusal)}
	} else if refusal != nil {
		return refusal
	}
	record, err := encodeRelease(fields{
		"name": chart.GetName(), "namespace": set.namespace, "version": number, "config": values, "info": info,
		"chart": fields{
			"metadata": fields{"name": cmp.Or(text(chart, "spec", "chart"), chart.GetName()), "version": text(chart, "spec", "version")},
		},
	})
	if err != nil {
		return err
	}
	for _, old := range all {
		if old.GetLabels()["status"] != "deployed" {
			continue
		}
		if err := h.patch(ctx, secrets, &old, fields{"metadata": fields{"labels": fields{"status": "superseded"}}}); err != nil {
			return err
		}
	}
	err = h.create(ctx, secrets, "Secret", fields{
		"metadata": fields{
			"name": fmt.Sprintf("sh.helm.release.v1.%s.v%d", chart.GetName(), number), "namespace": set.namespace,
			"labels":      fields{"owner": "helm", "name": chart.GetName(), "status": info["status"], "version": strconv.Itoa(number)},
			"annotations": fields{releaseKindsKey: kindsOf(objects), releaseJobKey: job.GetUID()},
		},
		"type": "helm.sh/release.v1", "stringData": fields{"release": record},
	})
	return cmp.Or(refusal, err)
}

func encodeRelease(release fields) (string, error) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(zip).Encode(release), zip.Close())
	return base64.StdEncoding.EncodeToString(packed.Bytes()), err
}

func (h *helm) uninstall(ctx context.Context, chart *object) error {
	all, newest, err := h.history(ctx, chart)
	if err != nil {
		return err
	}
	if err := h.applySet(ctx, releaseSet(chart), nil, newest.GetAnnotations()[releaseKindsKey]); err != nil {
		return err
	}
	for _, secret := range all {
		err = errors.Join(err, h.remove(ctx, secrets, &secret))
	}
	return err
}
