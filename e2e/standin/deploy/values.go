package deploy

import (
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

// values merges what the chart and then its config say, and last the chart's set.
func (h *helm) values(ctx context.Context, sources []*object) (fields, error) {
	values := fields{}
	for _, source := range sources {
		if err := mergeYAML(values, text(source, "spec", "valuesContent")); err != nil {
			return nil, fmt.Errorf("failed to parse valuesContent of %s: %w", source.GetKind(), err)
		}
		structured, _, _ := unstructured.NestedMap(source.Object, "spec", "values")
		merge(values, structured)
		references, _, _ := unstructured.NestedSlice(source.Object, "spec", "valuesSecrets")
		for _, reference := range references {
			reference, _ := reference.(fields)
			if err := h.mergeSecret(ctx, values, source.GetNamespace(), &object{Object: reference}); err != nil {
				return nil, err
			}
		}
	}
	set, _, _ := unstructured.NestedMap(sources[0].Object, "spec", "set")
	for path, value := range set {
		if word, _ := value.(string); word == "true" || word == "false" {
			value, _ = strconv.ParseBool(word)
		}
		if err := unstructured.SetNestedField(values, value, strings.Split(path, ".")...); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (h *helm) mergeSecret(ctx context.Context, values fields, namespace string, reference *object) error {
	secret, err := h.Resource(secrets).Namespace(namespace).Get(ctx, text(reference, "name"), metav1.GetOptions{})
	if err != nil {
		return err
	}
	keys, _, _ := unstructured.NestedStringSlice(reference.Object, "keys")
	for _, key := range keys {
		content, err := base64.StdEncoding.DecodeString(text(secret, "data", key))
		if err != nil {
			return err
		}
		if err := mergeYAML(values, string(content)); err != nil {
			return fmt.Errorf("failed to parse %s of Secret %s: %w", key, secret.GetName(), err)
		}
	}
	return nil
}

func mergeYAML(into fields, content string) error {
	var over fields
	err := yaml.Unmarshal([]byte(content), &over)
	merge(into, over)
	return err
}

// merge joins maps key by key, and replaces anything else.
func merge(into, over fields) {
	for key, value := range over {
		lower, lowerIsMap := into[key].(fields)
		if upper, upperIsMap := value.(fields); lowerIsMap && upperIsMap {
			merge(lower, upper)
		} else {
			into[key] = runtime.DeepCopyJSONValue(value)
		}
	}
}
