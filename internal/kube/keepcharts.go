package kube

import (
	"cmp"
	"context"
	"fmt"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/rke2"
)

// packagedMark is an annotation on each HelmChart that RKE2 brings.
const packagedMark = "helm.cattle.io/chart-url"

// KeepCharts changes the failure policy wherever it would uninstall one of RKE2's own charts, in the HelmChart and in its config,
// whoever wrote that. RKE2 leaves the field alone while a file does not have it.
// It returns, by chart, the UID of each finished job that now runs again.
func (c *Client) KeepCharts(ctx context.Context) (replaced map[string]string, err error) {
	kind := addon.Ref{APIVersion: rke2.HelmAPI, Kind: addon.KindChart.Kind, Namespace: addon.SystemNamespace}
	charts, err := c.Select(ctx, kind, "")
	if err != nil {
		return nil, fmt.Errorf("list the HelmCharts: %w", err)
	}
	policyOf := func(o addon.Object) rke2.FailurePolicy { return rke2.FailurePolicy(o.Text("spec", "failurePolicy")) }
	uninstalls := func(policy rke2.FailurePolicy) bool { return policy == "" || policy == rke2.Reinstall }
	replaced, kind.Kind = map[string]string{}, addon.KindChartConfig.Kind
	for _, chart := range charts {
		if kind.Name = chart.Ref().Name; chart.Annotation(packagedMark) == "" {
			continue
		}
		config, err := c.Get(ctx, kind)
		if err != nil {
			return nil, err
		}
		if uninstalls(cmp.Or(policyOf(config), policyOf(chart))) {
			job, err := c.HelmJob(ctx, kind.Namespace, kind.Name)
			if err != nil {
				return nil, err
			}
			if job.UID != "" && job.Problem == nil {
				replaced[kind.Name] = job.UID
			}
		}
		policy := rke2.Abort
		if policyOf(chart) == rke2.Retry { // RKE2 says so itself wherever it can
			policy = rke2.Retry
		}
		for _, object := range []addon.Object{chart, config} {
			if object == nil || !uninstalls(policyOf(object)) {
				continue
			}
			if _, err := c.Merge(ctx, object.Ref(), map[string]any{"spec": map[string]any{"failurePolicy": policy}}); err != nil {
				return nil, fmt.Errorf("set the failure policy of %s: %w", object.Ref(), err)
			}
		}
	}
	return replaced, nil
}
