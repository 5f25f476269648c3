package workload

import (
	"cmp"
	"context"
	"fmt"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/addon"
)

// KeepCharts sees to it that a Helm job that fails uninstalls none of RKE2's own charts.
type KeepCharts struct{}

func (KeepCharts) Run(ctx context.Context, env *action.Env, report action.Reporter) error {
	replaced, err := env.API.KeepCharts(ctx)
	if err != nil {
		return err
	}
	// A new policy runs the job again, and a server's restart would cut it off.
	err = env.AwaitBriefly(ctx, report, func(ctx context.Context) error {
		for chart, old := range replaced {
			job, err := env.API.HelmJob(ctx, addon.SystemNamespace, chart)
			if err = cmp.Or(err, job.Problem); err != nil {
				return err
			}
			if job.UID == old || job.UID == "" {
				return fmt.Errorf("the Helm job of %s has not run again yet", chart)
			}
			delete(replaced, chart)
		}
		return nil
	})
	if err != nil && ctx.Err() == nil {
		env.Warn(err.Error()) // the chart stays installed, and what follows may be the cure
		return nil
	}
	return err
}
