package workload

import (
	"context"
	"errors"
	"fmt"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// DrainNode cordons a Node and, if its settings are enabled, takes the pods off it.
type DrainNode struct {
	NodeName, Operation string
	Settings            spec.Drain
	NoKubelet           bool
	// Tolerant goes on after a failed drain; KeepCordon leaves the Node cordoned when it does not.
	Tolerant, KeepCordon bool
}

func (d DrainNode) Run(ctx context.Context, env *action.Env, report action.Reporter) error {
	err := env.AwaitBriefly(ctx, report, func(ctx context.Context) error { return env.API.Cordon(ctx, d.NodeName, d.Operation) })
	if err == nil && d.Settings.Enabled {
		err = d.drain(ctx, env, report)
	}
	switch {
	case err == nil:
		return nil
	case d.Tolerant && ctx.Err() == nil:
		env.Warn(fmt.Sprintf("%s is not drained, which the inventory tolerates: %v", d.NodeName, err))
		return nil
	case d.KeepCordon:
		return fmt.Errorf("%w\nThe Node stays cordoned, as upgrade_node_uncordon_after_drain_failure asks.", err)
	}
	// The cordon is undone after Ctrl-C too.
	undo, cancel := context.WithTimeout(context.WithoutCancel(ctx), action.CheckTimeout)
	defer cancel()
	if undoErr := (UncordonNode{d.NodeName, d.Operation}).Run(undo, env, report); undoErr != nil {
		return fmt.Errorf("%w\nThe Node may still be cordoned: %w", err, undoErr)
	}
	if ctx.Err() != nil {
		return err
	}
	remedy := "Make room for those pods or loosen their budgets"
	if kube.Outage(err) {
		remedy = "See 'drover health'"
	}
	return fmt.Errorf("%w\nNo cordon of drover's is left on the Node. %s, and run again.", err, remedy)
}

func (d DrainNode) drain(ctx context.Context, env *action.Env, report action.Reporter) error {
	attempt := func(bounds spec.DrainAttempt, deletes bool) error {
		if bounds.OwnPeriod {
			bounds.GracePeriod = -1
		}
		return action.Retry(ctx, bounds.Retry, func() error {
			return env.API.Drain(ctx, kube.Drain{
				Node: d.NodeName, PodSelector: d.Settings.PodSelector, GracePeriod: bounds.GracePeriod, Timeout: bounds.Timeout,
				Patient: bounds.Patient, Silence: min(env.WaitTimeout, action.CheckTimeout), Delete: deletes, NoKubelet: d.NoKubelet,
			}, report.Say)
		})
	}
	err := attempt(d.Settings.Evict, false)
	if err == nil || d.Settings.Fallback == nil || ctx.Err() != nil || kube.Outage(err) {
		return err
	}
	env.Warn(fmt.Sprintf("%s: %v; deleting those pods, as drain_fallback_enabled asks", d.NodeName, err))
	return attempt(*d.Settings.Fallback, true)
}

type UncordonNode struct{ NodeName, Operation string }

func (u UncordonNode) Run(ctx context.Context, env *action.Env, report action.Reporter) error {
	return env.AwaitBriefly(ctx, report, func(ctx context.Context) error { return env.API.Uncordon(ctx, u.NodeName, u.Operation) })
}

// AwaitVolumes keeps a host up until the volumes of its evicted pods are free for their next nodes.
type AwaitVolumes struct{ NodeName string }

func (a AwaitVolumes) Run(ctx context.Context, env *action.Env, report action.Reporter) error {
	err := env.Await(ctx, report, func(ctx context.Context) error {
		volumes, err := env.API.LeftoverVolumes(ctx, a.NodeName)
		if len(volumes) > 0 {
			return errors.New("still attached: " + words.List(volumes))
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%w\nThe Node stays cordoned. Run again to wait longer, or with -e allow_ungraceful_removal=true not to wait.", err)
	}
	return nil
}
