package kube

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Charts names the HelmCharts and the HelmChartConfigs in kube-system, where RKE2 keeps its own.
func (c *Client) Charts(ctx context.Context) (charts, configs []string, err error) {
	if charts, err = c.helmNames(ctx, "helmcharts"); err == nil {
		configs, err = c.helmNames(ctx, "helmchartconfigs")
	}
	return charts, configs, err
}

func (c *Client) helmNames(ctx context.Context, resource string) ([]string, error) {
	kind := schema.GroupVersionResource{Group: "helm.cattle.io", Version: "v1", Resource: resource}
	list, err := c.metadata.Resource(kind).Namespace(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("list the %s: %w", resource, err)
	}
	var names []string
	for _, object := range list.Items {
		names = append(names, object.Name)
	}
	return names, nil
}
