package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sourcegraph/conc/iter"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/rke2"
)

// LiveCharts reads every HelmChart, with how its job, its release and its workloads are doing.
func (c *Client) LiveCharts(ctx context.Context) ([]addon.LiveChart, error) {
	charts, err := c.Select(ctx, addon.Ref{APIVersion: rke2.HelmAPI, Kind: addon.KindChart.Kind}, "")
	if err != nil && !errors.Is(err, errUnserved) {
		return nil, fmt.Errorf("list the HelmCharts: %w", err)
	}
	reader := iter.Mapper[addon.Object, addon.LiveChart]{MaxGoroutines: objectsAtOnce}
	return reader.MapErr(charts, func(chart *addon.Object) (addon.LiveChart, error) {
		job, errJob := c.HelmJob(ctx, chart.Ref().Namespace, chart.Ref().Name)
		release, errRelease := c.Release(ctx, *chart)
		workloads, err := c.ReleaseWorkloads(ctx, *chart)
		live := addon.LiveChart{Object: *chart, Problem: cmp.Or(release.Problem, job.Problem), Failed: release.Failed || job.Failing}
		for _, workload := range workloads {
			live.Problem = cmp.Or(live.Problem, workload.Pending())
		}
		return live, cmp.Or(errJob, errRelease, err)
	})
}
