package action

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/rke2"
)

type PauseFor time.Duration

func (p PauseFor) Run(ctx context.Context, _ *Env, _ reporter) error {
	return poll.Sleep(ctx, time.Duration(p))
}

type AskOperator struct{ Question string }

func (a AskOperator) Run(ctx context.Context, env *Env, _ reporter) error {
	yes, err := env.Confirm(ctx, a.Question)
	if err == nil && !yes {
		return errors.New("the answer was not yes; run again to go on from here")
	}
	return err
}

// AwaitUpgraded waits until a Node is Ready with the new kubelet.
type AwaitUpgraded struct {
	NodeName string
	Version  rke2.Version
	// NoCNI does without Ready, which the Node did not have before either.
	NoCNI bool
	// Cilium bounds the wait for the node's Cilium pod; zero does not wait.
	Cilium time.Duration
}

func (a AwaitUpgraded) Run(ctx context.Context, env *Env, report reporter) error {
	err := env.await(ctx, report, func(ctx context.Context) error {
		object, err := env.API.Node(ctx, a.NodeName)
		switch {
		case err != nil:
			return err
		case object.Version.Kubernetes() != a.Version.Kubernetes():
			return fmt.Errorf("its kubelet still reports %s", object.Version)
		case !object.Ready && !a.NoCNI:
			return errors.New("its Node is not Ready: " + object.Reason)
		}
		return nil
	})
	if err != nil || a.Cilium == 0 {
		return err
	}
	return poll.Until(ctx, a.Cilium, report.say, func(ctx context.Context) error {
		return env.API.SystemPodsReady(ctx, a.NodeName, "k8s-app=cilium")
	})
}
