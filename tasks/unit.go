package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
)

// bringUp starts or restarts a node's unit, or only waits for it, until the node does its part in the cluster.
type bringUp struct {
	host, nodeName string
	role           rke2.Role
	data           rke2.DataDir
	restart        bool
	// awaitKubelet also waits for a sign of life from the new kubelet, since a Node's Ready outlives the old one.
	awaitKubelet bool
	// untilVoter ends a join once its etcd member votes, which is well before the unit is up.
	untilVoter bool
	// awaitPods also waits for every static pod, so that a setting which breaks one goes no further than this node.
	awaitPods bool
	// onceOrdered runs when systemd has taken the order, onceUp at the end, and onceFailed if the kubelet or a static pod
	// cannot run. Each is shell text or empty.
	onceOrdered, onceUp, onceFailed string
	// whileStopped is shell text that needs the unit stopped, or empty.
	whileStopped string
}

func (b bringUp) run(ctx context.Context, env *Env, report reporter) error {
	watch := &unitWatch{env: env, host: b.host, unit: b.role.Unit(), data: b.data}
	room, err := watch.begin(ctx)
	if err != nil {
		return err
	}
	if b.restart {
		// What runs on a full disk may go on, but would not come up again.
		if err := observe.CheckRoom(room); err != nil {
			return fmt.Errorf("%w\n%s was left as it is.", err, watch.unit)
		}
		if err := watch.order(ctx, b.whileStopped, b.onceOrdered); err != nil {
			return err
		}
	}
	err = env.await(ctx, report, func(ctx context.Context) error {
		if err := watch.active(ctx); err != nil {
			if b.untilVoter && watch.underWay && watch.invocation != watch.replaced && isVoter(ctx, env, b.host, b.nodeName) == nil {
				return nil
			}
			return err
		}
		if err := b.serving(ctx, env); err != nil {
			// A unit can be up on the old pods and the old Node, with a kubelet that never starts.
			return cmp.Or(watch.diagnose(ctx), err)
		}
		if b.awaitPods {
			return nodeUnit{b.host, watch.unit, b.data}.podsRun(ctx, env)
		}
		return nil
	})
	if _, ownCause := errors.AsType[startFailure](err); ownCause {
		_, noteErr := env.run(ctx, b.host, scriptTimeout, b.onceFailed)
		return errors.Join(err, noteErr)
	} else if err != nil {
		return watch.withLog(ctx, err)
	}
	if b.onceUp != "" {
		_, err = env.run(ctx, b.host, scriptTimeout, b.onceUp)
	}
	return err
}

// serving checks what an active unit does not prove.
func (b bringUp) serving(ctx context.Context, env *Env) error {
	if b.role.Server() {
		if err := observe.Unsettled(ctx, env.Hosts[b.host]); err != nil {
			return err
		}
	}
	if b.role.Etcd {
		if err := isVoter(ctx, env, b.host, b.nodeName); err != nil {
			return err
		}
	}
	if b.role.ControlPlane {
		if err := env.API.Ready(ctx, b.host); err != nil {
			return err
		}
	}
	if b.awaitKubelet {
		return b.kubeletReported(ctx, env)
	}
	return nil
}

// kubeletReported compares the kubelet's heartbeat with the unit's start. Both are by the host's clock.
func (b bringUp) kubeletReported(ctx context.Context, env *Env) error {
	// systemd makes this link at each start, and its own timestamps have only whole seconds.
	output, err := env.run(ctx, b.host, scriptTimeout, "stat -c %.6Y /run/systemd/units/invocation:"+b.role.Unit()+".service")
	if err != nil {
		return err
	}
	started, err := strconv.ParseFloat(strings.Replace(strings.TrimSpace(output), ",", ".", 1), 64)
	if err != nil {
		return err
	}
	if heartbeat, err := env.API.Heartbeat(ctx, b.nodeName); err != nil || heartbeat.Before(time.UnixMicro(int64(started*1e6))) {
		return errors.Join(errors.New("the new kubelet has not reported yet"), err)
	}
	return nil
}
