package deploy

import (
	"context"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/drover-rke2/drover/e2e/internal/catalog"
)

// specFields are the names in a spec, by type. The API server refuses another type and drops another name.
type specFields struct{ strings, booleans, integers, free string }

func (s specFields) schema() fields {
	properties := fields{}
	for _, group := range []struct {
		names  string
		schema fields
	}{
		{s.strings, fields{"type": "string"}},
		{s.booleans, fields{"type": "boolean"}},
		{s.integers, fields{"type": "integer"}},
		{s.free, fields{"x-kubernetes-preserve-unknown-fields": true}},
	} {
		for name := range strings.FieldsSeq(group.names) {
			properties[name] = group.schema
		}
	}
	return fields{"type": "object", "properties": properties}
}

// withPolicy adds the failure policies of a release. The default holds for a config too, whose policy then beats its chart's.
func withPolicy(spec fields, release catalog.Release) fields {
	properties, policies := spec["properties"].(fields), []any{"abort", "reinstall"}
	if release.HelmRetries {
		policies, properties["forceConflicts"] = append(policies, "retry"), fields{"type": "boolean"}
	}
	properties["failurePolicy"] = fields{"type": "string", "enum": policies, "default": "reinstall"}
	return spec
}

// defineKinds creates or updates the three CRDs, and waits until they are served.
func (a *api) defineKinds(ctx context.Context, release catalog.Release) error {
	chart := specFields{
		strings:  "chart repo version chartContent targetNamespace valuesContent repoCA timeout jobImage helmVersion",
		booleans: "createNamespace authPassCredentials insecureSkipTLSVerify plainHTTP bootstrap takeOwnership",
		integers: "backOffLimit",
		free:     "values valuesSecrets authSecret dockerRegistrySecret repoCAConfigMap podSecurityContext securityContext",
	}.schema()
	chart["properties"].(fields)["set"] = fields{"type": "object", "additionalProperties": fields{"x-kubernetes-int-or-string": true}}
	kinds := []struct {
		resource schema.GroupVersionResource
		kind     string
		spec     fields
	}{
		{addons, "Addon", specFields{strings: "source checksum"}.schema()},
		{helmCharts, "HelmChart", withPolicy(chart, release)},
		{chartConfigs, "HelmChartConfig", withPolicy(specFields{strings: "valuesContent", free: "values valuesSecrets"}.schema(), release)},
	}
	for _, k := range kinds {
		status := fields{"type": "object", "x-kubernetes-preserve-unknown-fields": true}
		definition := fields{
			"metadata": fields{"name": k.resource.GroupResource().String()},
			"spec": fields{
				"group": k.resource.Group, "scope": "Namespaced", "names": fields{"kind": k.kind, "plural": k.resource.Resource},
				"versions": []any{fields{
					"name": k.resource.Version, "served": true, "storage": true, "subresources": fields{"status": fields{}},
					"schema": fields{"openAPIV3Schema": fields{"type": "object", "properties": fields{"spec": k.spec, "status": status}}},
				}},
			},
		}
		if err := a.create(ctx, definitions, "CustomResourceDefinition", definition); err != nil {
			return err
		}
		if err := a.patch(ctx, definitions, &object{Object: definition}, definition); err != nil {
			return err
		}
	}
	return wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		for _, k := range kinds {
			_, undiscovered := a.discover(ctx, k.resource.GroupVersion().WithKind(k.kind))
			if _, unserved := a.Resource(k.resource).List(ctx, metav1.ListOptions{Limit: 1}); undiscovered != nil || unserved != nil {
				return false, nil //nolint:nilerr // either means "not yet"
			}
		}
		return true, nil
	})
}
