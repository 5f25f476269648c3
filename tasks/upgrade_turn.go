package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// shapeTurn makes a member's turn an upgrade, or the rest of one.
func (u upgrader) shapeTurn(w *work) {
	n, target := w.node, u.in.Version
	debt := "RKE2 " + target.String() + " is installed"
	installs := n.host.Install.Version != target
	cordoned := n.object != nil && n.object.CordonedFor == forUpgrade
	unfinished := !installs && (u.behind(n) || slices.Contains(w.record.RestartOwed, debt) || (!n.sound() && u.midway()))
	if !u.in.selects(w.configStep()) || (!installs && !unfinished && !cordoned) {
		return
	}
	// Converge cannot mend a node while the versions differ, so one that fails in the middle of an upgrade goes next.
	w.turn = turnSteps{installs: installs, begun: unfinished || cordoned || (n.Role.Server() && !n.sound() && u.serversBegun())}
	if installs {
		// The debt is recorded before the install, so no interruption can lose the restart.
		w.owed = append(slices.DeleteFunc(slices.Clone(w.owed), func(reason string) bool { return reason == debt }), debt)
		w.why = append([]string{fmt.Sprintf("it goes from %s to %s", n.host.Install.Version, target)}, w.why...)
	}
	switch {
	case w.move == KindStart, w.move == KindRestart:
	case installs:
		w.move = KindRestart
	case w.move == "" && u.behind(n):
		w.move, w.why = KindRestart, []string{"it has " + target.String() + " but still runs " + n.object.Version.String()}
	case w.move == "":
		w.move, w.why = KindAwait, []string{"an interrupted upgrade has restarted it"}
	}
	drains := w.move != KindAwait && u.drains(n)
	if w.move != KindAwait {
		w.turn.opening = u.opening(n, drains)
	}
	// Without an API the cordon cannot be seen; undoing one that is not there does nothing.
	w.turn.closing = u.closing(n, drains || cordoned || u.state.Nodes == nil)
}

// midway reports whether the nodes are at different versions, as they are in the middle of an upgrade.
// A cluster that has no API to show the old kubelets counts as such.
func (u upgrader) midway() bool {
	return u.state.Nodes == nil || slices.ContainsFunc(u.nodes, u.behind)
}

func (u upgrader) serversBegun() bool {
	return slices.ContainsFunc(u.servers, func(n *node) bool { return n.standing == member && n.host.Install.Version == u.in.Version })
}

func (u upgrader) drains(n *node) bool {
	switch {
	case u.InPlace || !u.in.selects(spec.StepDrain) || n.object == nil || len(u.state.Nodes) == 1:
		return false
	case n.object.CordonedFor == forUpgrade || u.cluster.Operations.Upgrade.AlwaysCordon:
		return true
	}
	return n.object.Ready && !n.object.Cordoned && n.unit().Active()
}

func (u upgrader) opening(n *node, drains bool) step {
	settings := u.cluster.Operations.Upgrade
	return func(group string, needs ...string) (last string) {
		if last = u.addPause(KindPause, n, settings.BeforeCordon, "upgrade", group, needs...); last != "" {
			needs = []string{last}
		}
		if !drains {
			return last
		}
		return u.addDrain(u.plan, Task{Host: n.Host, Group: group, Reasons: []string{"it is about to restart"}}, drainNode{
			nodeName: n.Name, operation: forUpgrade, settings: u.cluster.Operations.Drain, noKubelet: !n.object.Ready || !n.unit().Active(),
			tolerant: !settings.FailIfDrainFails, keepCordon: !settings.UncordonAfterDrainFailure,
		}, needs...)
	}
}

func (u upgrader) closing(n *node, uncordons bool) step {
	settings := u.cluster.Operations.Upgrade
	return func(group string, needs ...string) string {
		wait := awaitUpgraded{nodeName: n.Name, version: u.in.Version, noCNI: u.cluster.Network.LacksCNI() && (n.object == nil || !n.object.Ready)}
		if u.cluster.Network.CNI == "cilium" {
			wait.cilium = settings.CiliumTimeout
		}
		last := u.plan.add(Task{
			Kind: KindSettle, Host: n.Host, Group: group, Title: "wait until it is Ready at " + u.in.Version.String(),
			Reasons: []string{"a Node's Ready outlives the kubelet that reported it"}, action: wait,
		}, needs...)
		if paused := u.addPause(KindLinger, n, settings.BeforeUncordon, "go on from", group, last); paused != "" {
			last = paused
		}
		if !uncordons || !u.in.selects(spec.StepUncordon) {
			return last
		}
		return u.plan.add(Task{
			Kind: KindUncordon, Host: n.Host, Group: group, Title: "uncordon the Node",
			Reasons: []string{"drover cordons it for the upgrade"}, action: uncordonNode{n.Name, forUpgrade},
		}, last)
	}
}

func (u upgrader) addPause(kind Kind, n *node, pause spec.Pause, verb, group string, needs ...string) string {
	task := Task{Kind: kind, Host: n.Host, Group: group, Reasons: []string{"the inventory asks for it"}}
	switch {
	case u.InPlace:
		return ""
	case pause.Prompt:
		u.plan.Prompts = true
		task.Title, task.action = "ask whether to "+verb+" it", askOperator{fmt.Sprintf("Ready to %s %s?", verb, n.Host)}
	case pause.Wait > 0:
		task.Title, task.action = "pause for "+pause.Wait.String(), pauseFor(pause.Wait)
	default:
		return ""
	}
	return u.plan.add(task, needs...)
}

type pauseFor time.Duration

func (p pauseFor) run(ctx context.Context, _ *Env, _ reporter) error {
	return poll.Sleep(ctx, time.Duration(p))
}

type askOperator struct{ question string }

func (a askOperator) run(ctx context.Context, env *Env, _ reporter) error {
	yes, err := env.Confirm(ctx, a.question)
	if err == nil && !yes {
		return errors.New("the answer was not yes; run again to go on from here")
	}
	return err
}

// awaitUpgraded waits until a Node is Ready with the new kubelet.
type awaitUpgraded struct {
	nodeName string
	version  rke2.Version
	// noCNI does without Ready, which the Node did not have before either.
	noCNI bool
	// cilium bounds the wait for the node's Cilium pod; zero does not wait.
	cilium time.Duration
}

func (a awaitUpgraded) run(ctx context.Context, env *Env, report reporter) error {
	err := env.await(ctx, report, func(ctx context.Context) error {
		object, err := env.API.Node(ctx, a.nodeName)
		switch {
		case err != nil:
			return err
		case object.Version.Kubernetes() != a.version.Kubernetes():
			return fmt.Errorf("its kubelet still reports %s", object.Version)
		case !object.Ready && !a.noCNI:
			return errors.New("its Node is not Ready: " + object.Reason)
		}
		return nil
	})
	if err != nil || a.cilium == 0 {
		return err
	}
	return poll.Until(ctx, a.cilium, report.say, func(ctx context.Context) error {
		return env.API.SystemPodsReady(ctx, a.nodeName, "k8s-app=cilium")
	})
}
