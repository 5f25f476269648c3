package action

import (
	"context"
	"errors"
	"fmt"

	"github.com/sourcegraph/conc/iter"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/rke2"
)

// NodeUnit is RKE2 on one host.
type NodeUnit struct {
	Host, Unit string
	Data       rke2.DataDir
}

// startFailure is a kubelet or a static pod that cannot run. The journal says nothing of its cause.
type startFailure struct{ error }

// readStart ends the wait that calls it if the start has failed.
func (u NodeUnit) readStart(ctx context.Context, env *Env) (observe.Start, error) {
	start, err := observe.ReadStart(ctx, env.Hosts[u.Host], u.Unit, u.Data)
	if failure := start.Failure(); failure != nil {
		err = poll.Permanent(startFailure{failure})
	}
	return start, err
}

func (u NodeUnit) podsRun(ctx context.Context, env *Env) error {
	start, err := u.readStart(ctx, env)
	if err == nil && len(start.Down) > 0 {
		return fmt.Errorf("%s does not run yet", start.Down[0].Name)
	}
	return err
}

// withPodsDown asks all at once, and returns those on which a static pod does not run. A failure goes before other reasons.
func withPodsDown(ctx context.Context, env *Env, units []NodeUnit) (down []NodeUnit, reason error) {
	asker := iter.Mapper[NodeUnit, error]{MaxGoroutines: rke2.MostAgentJoins}
	for i, err := range asker.Map(units, func(u *NodeUnit) error { return u.podsRun(ctx, env) }) {
		if failure, failed := errors.AsType[startFailure](err); failed {
			return units, poll.Permanent(startFailure{fmt.Errorf("%s: %w", units[i].Host, failure)})
		} else if err != nil {
			down, reason = append(down, units[i]), fmt.Errorf("%s: %w", units[i].Host, err)
		}
	}
	return down, reason
}
