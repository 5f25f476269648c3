package tasks

import (
	"context"
	"errors"
	"fmt"

	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// The operations that cordon a Node, as its annotation names them.
const (
	forUpgrade = "upgrade"
	forRemoval = "removal"
)

// drainNode cordons a Node and, if its settings are enabled, takes the pods off it.
type drainNode struct {
	nodeName, operation string
	settings            spec.Drain
	noKubelet           bool
	// tolerant goes on after a failed drain; keepCordon leaves the Node cordoned when it does not.
	tolerant, keepCordon bool
}

// addDrain also notes the budgets that stand in the way, so that the operator hears of them before any cordon.
func (s *survey) addDrain(plan *Plan, task Task, d drainNode, needs ...string) string {
	task.Kind, task.Title, task.action = KindDrain, "cordon the Node", d
	if d.settings.Enabled {
		task.Title = "cordon and drain the Node"
		for _, block := range s.state.Blocks[d.nodeName] {
			plan.note("the drain of %s would block: %s", task.Host, block)
		}
		if d.operation != forRemoval { // that gate names them
			plan.Notes = append(plan.Notes, s.stakes(d.nodeName, volumesWaiting)...)
		}
	}
	return plan.add(task, needs...)
}

func (d drainNode) run(ctx context.Context, env *Env, report reporter) error {
	err := env.awaitBriefly(ctx, report, func(ctx context.Context) error { return env.API.Cordon(ctx, d.nodeName, d.operation) })
	if err == nil && d.settings.Enabled {
		err = d.drain(ctx, env, report)
	}
	switch {
	case err == nil:
		return nil
	case d.tolerant && ctx.Err() == nil:
		env.Warn(fmt.Sprintf("%s is not drained, which the inventory tolerates: %v", d.nodeName, err))
		return nil
	case d.keepCordon:
		return fmt.Errorf("%w\nThe Node stays cordoned, as upgrade_node_uncordon_after_drain_failure asks.", err)
	}
	// The cordon is undone after Ctrl-C too.
	undo, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTimeout)
	defer cancel()
	if undoErr := (uncordonNode{d.nodeName, d.operation}).run(undo, env, report); undoErr != nil {
		return fmt.Errorf("%w\nThe Node may still be cordoned: %w", err, undoErr)
	}
	remedy := "Make room for those pods or loosen their budgets"
	if kube.Outage(err) {
		remedy = "See 'drover health'"
	}
	return fmt.Errorf("%w\nNo cordon of drover's is left on the Node. %s, and run again.", err, remedy)
}

func (d drainNode) drain(ctx context.Context, env *Env, report reporter) error {
	attempt := func(bounds spec.DrainAttempt, deletes bool) error {
		if bounds.OwnPeriod {
			bounds.GracePeriod = -1
		}
		return retry(ctx, bounds.Retry, func() error {
			return env.API.Drain(ctx, kube.Drain{
				Node: d.nodeName, PodSelector: d.settings.PodSelector, GracePeriod: bounds.GracePeriod, Timeout: bounds.Timeout, Patient: bounds.Patient,
				Silence: min(env.WaitTimeout, checkTimeout), Delete: deletes, NoKubelet: d.noKubelet,
			}, report.say)
		})
	}
	err := attempt(d.settings.Evict, false)
	if err == nil || d.settings.Fallback == nil || ctx.Err() != nil || kube.Outage(err) {
		return err
	}
	env.Warn(fmt.Sprintf("%s: %v; deleting those pods, as drain_fallback_enabled asks", d.nodeName, err))
	return attempt(*d.settings.Fallback, true)
}

type uncordonNode struct{ nodeName, operation string }

func (u uncordonNode) run(ctx context.Context, env *Env, report reporter) error {
	return env.awaitBriefly(ctx, report, func(ctx context.Context) error { return env.API.Uncordon(ctx, u.nodeName, u.operation) })
}

// awaitVolumes keeps a host up until the volumes of its evicted pods are free for their next nodes.
type awaitVolumes struct{ nodeName string }

func (a awaitVolumes) run(ctx context.Context, env *Env, report reporter) error {
	err := env.await(ctx, report, func(ctx context.Context) error {
		volumes, err := env.API.LeftoverVolumes(ctx, a.nodeName)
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
