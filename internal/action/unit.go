package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
)

// notTried is a start that was never made, and so says nothing of the node's files.
type notTried struct{ error }

func (e notTried) Unwrap() error { return e.error }

// BringUp starts or restarts a node's unit, or only waits for it, until the node does its part in the cluster.
type BringUp struct {
	Host, NodeName string
	Role           rke2.Role
	Data           rke2.DataDir
	Restart        bool
	// AwaitKubelet also waits for a sign of life from the new kubelet, since a Node's Ready outlives the old one.
	AwaitKubelet bool
	// UntilVoter ends a join once its etcd member votes, which is well before the unit is up.
	UntilVoter bool
	// AwaitPods also waits for every static pod, so that a setting which breaks one goes no further than this node.
	AwaitPods bool
	// The node gets the record OnceOrdered when systemd has taken the order, OnceUp at the end, and OnceFailed if the kubelet
	// or a static pod cannot run. Each may be nil, and so may Pin and Rotate.
	OnceOrdered, OnceUp, OnceFailed *record.Record
	Pin                             *PinCA
	Rotate                          *RotateCertificates
	// Rejoin is nil unless the node joins etcd.
	Rejoin *Rejoin
}

func (b BringUp) start(ctx context.Context, env *Env, report Reporter) error {
	if b.Pin != nil {
		if err := b.Pin.Run(ctx, env, report); err != nil {
			return err
		}
	}
	watch := &unitWatch{env: env, host: b.Host, unit: b.Role.Unit(), data: b.Data}
	room, err := watch.begin(ctx)
	if err != nil {
		return err
	}
	if b.Restart {
		// What runs on a full disk may go on, but would not come up again.
		if err := observe.CheckRoom(room); err != nil {
			return notTried{fmt.Errorf("%w\n%s was left as it is.", err, watch.unit)}
		}
		if err := watch.order(ctx, b.Rotate, b.OnceOrdered); err != nil {
			return notTried{err}
		}
	}
	dropped := b.droppedWatch(env)
	err = env.Await(ctx, report, func(ctx context.Context) error {
		if err := cmp.Or(dropped(ctx), watch.active(ctx)); err != nil {
			if b.UntilVoter && watch.underWay && watch.invocation != watch.replaced && isVoter(ctx, env, b.Host, b.NodeName) == nil {
				return nil
			}
			return err
		}
		if err := b.serving(ctx, env); err != nil {
			// A unit can be up on the old pods and the old Node, with a kubelet that never starts.
			return cmp.Or(watch.diagnose(ctx), err)
		}
		if b.AwaitPods {
			return NodeUnit{b.Host, watch.unit, b.Data}.podsRun(ctx, env)
		}
		return nil
	})
	if _, ownCause := errors.AsType[startFailure](err); ownCause {
		return errors.Join(err, env.do(ctx, b.Host, ScriptTimeout, optionalRecord(b.OnceFailed)))
	} else if err != nil {
		return watch.withLog(ctx, err)
	}
	last := optionalRecord(b.OnceUp)
	if !b.Role.Server() {
		last += record.NoteAgentUp
	}
	if b.Pin != nil {
		last += removeScript(rke2.PinDropInPath)
	}
	if last != "" && !b.UntilVoter {
		err = env.do(ctx, b.Host, ScriptTimeout, last)
	}
	return err
}

// serving checks what an active unit does not prove.
func (b BringUp) serving(ctx context.Context, env *Env) error {
	if b.Role.Server() {
		if err := observe.Unsettled(ctx, env.Hosts[b.Host]); err != nil {
			return err
		}
	}
	if b.Role.Etcd {
		if err := isVoter(ctx, env, b.Host, b.NodeName); err != nil {
			return err
		}
	}
	if b.Role.ControlPlane {
		if err := env.API.Ready(ctx, b.Host); err != nil {
			return err
		}
	}
	if b.AwaitKubelet {
		return b.kubeletReported(ctx, env)
	}
	return nil
}

// kubeletReported compares the kubelet's heartbeat with the unit's start. Both are by the host's clock.
func (b BringUp) kubeletReported(ctx context.Context, env *Env) error {
	// systemd makes this link at each start, and its own timestamps have only whole seconds.
	output, err := env.run(ctx, b.Host, ScriptTimeout, "stat -c %.6Y /run/systemd/units/invocation:"+b.Role.Unit()+".service")
	if err != nil {
		return err
	}
	started, err := strconv.ParseFloat(strings.Replace(strings.TrimSpace(output), ",", ".", 1), 64)
	if err != nil {
		return err
	}
	if heartbeat, err := env.API.Heartbeat(ctx, b.NodeName); err != nil || heartbeat.Before(time.UnixMicro(int64(started*1e6))) {
		return errors.Join(errors.New("the new kubelet has not reported yet"), err)
	}
	return nil
}
