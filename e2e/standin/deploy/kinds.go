package deploy

import (
	"context"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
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

// defineKinds creates the three CRDs, and waits until they are served.
func (a *api) defineKinds(ctx context.Context) error {
	chart := specFields{
		strings:  "chart repo version chartContent targetNamespace valuesContent repoCA timeout failurePolicy jobImage helmVersion",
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
		{helmCharts, "HelmChart", chart},
		{chartConfigs, "HelmChartConfig", specFields{strings: "valuesContent failurePolicy", free: "values valuesSecrets"}.schema()},
	}
	for _, k := range kinds {
		status := fields{"type": "object", "x-kubernetes-preserve-unknown-fields": true}
		err := a.create(ctx, definitions, "CustomResourceDefinition", fields{
			"metadata": fields{"name": k.resource.GroupResource().String()},
			"spec": fields{
				"group": k.resource.Group, "scope": "Namespaced", "names": fields{"kind": k.kind, "plural": k.resource.Resource},
				"versions": []any{fields{
					"name": k.resource.Version, "served": true, "storage": true, "subresources": fields{"status": fields{}},
					"schema": fields{"openAPIV3Schema": fields{"type": "object", "properties": fields{"spec": k.spec, "status": status}}},
				}},
			},
		})
		if err != nil {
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
