package action

import (
	"context"
	"errors"
	"fmt"

	"github.com/drover-rke2/drover/internal/etcd"
)

// CompactEtcd does what the API servers do every five minutes, and cannot do while etcd is full.
type CompactEtcd struct{ Through Peer }

func (c CompactEtcd) Run(ctx context.Context, env *Env, _ Reporter) error {
	space, err := c.Through.gateway(env).Space(ctx)
	if err != nil {
		return err
	}
	return c.Through.gateway(env).Compact(ctx, space.Revision)
}

// Defragment passes over a member that has little to gain by now, so a rerun repeats none.
type Defragment struct {
	Member Peer
	// Successor takes the leadership first, if it is not zero.
	Successor uint64
	// Always is for a member whose history was just compacted, which it may not have counted yet.
	Always bool
}

func (d Defragment) Run(ctx context.Context, env *Env, report Reporter) error {
	gateway := d.Member.gateway(env)
	if space, err := gateway.Space(ctx); err != nil || !space.Fragmented() && !d.Always {
		return err
	}
	if d.Successor != 0 {
		_ = gateway.StepDown(ctx, d.Successor) // a leader that stalls is voted out
	}
	if err := gateway.Defragment(ctx); err != nil {
		return err
	}
	return env.AwaitBriefly(ctx, report, func(ctx context.Context) error { return etcd.Health(ctx, env.Hosts[d.Member.Host]) })
}

// ClearNoSpace lets etcd take writes again, once every member has room. Quotas is keyed by host.
type ClearNoSpace struct {
	Members []Peer
	Quotas  map[string]int64
}

func (c ClearNoSpace) Run(ctx context.Context, env *Env, _ Reporter) error {
	for _, member := range c.Members {
		space, err := member.gateway(env).Space(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", member.Host, err)
		}
		if quota := c.Quotas[member.Host]; space.Size > quota-quota/20 {
			return fmt.Errorf("%s still holds %d MiB of its quota of %d MiB, so the alarm stays.\n"+
				"Raise etcd_quota_backend_bytes and run 'drover converge', then this again.", member.Host, space.Size>>20, quota>>20)
		}
	}
	gateway := c.Members[0].gateway(env)
	alarms, err := gateway.Alarms(ctx)
	for _, alarm := range alarms {
		if alarm.Kind == etcd.NoSpace {
			err = errors.Join(err, gateway.Disarm(ctx, alarm))
		}
	}
	return err
}
