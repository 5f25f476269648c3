package action

import (
	"context"
	"errors"
	"fmt"

	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

// Patch runs as a unit of its own, since a package manager must not be cut off, and an update may restart sshd.
type Patch struct {
	Host  string
	Proxy spec.Proxy
}

func (p Patch) Run(ctx context.Context, env *Env, _ Reporter) error {
	return env.do(ctx, p.Host, slowScriptTimeout, install.Detached("patch", prepare.PatchScript(p.Proxy)))
}

// Reboot ends the boot Before, and waits until the host answers from another.
type Reboot struct {
	Host, Unit, Before string
	IfRequired         bool
	// Member, if not nil, first hands etcd's leadership to Successor, which spares the clients an election.
	Member    *Peer
	Successor uint64
}

func (r Reboot) Run(ctx context.Context, env *Env, report Reporter) error {
	if r.IfRequired {
		if reason, err := observe.RebootReason(ctx, env.Hosts[r.Host]); reason == "" {
			return err
		}
	}
	if r.Member != nil {
		_ = r.Member.gateway(env).StepDown(ctx, r.Successor) // an election does the same, a second later
	}
	// The link may go before the answer comes.
	err := env.do(ctx, r.Host, ScriptTimeout, script("reboot", shell.Vars{"root": "", "before": r.Before, "unit": r.Unit}))
	if _, refused := errors.AsType[*remote.ExitError](err); refused && env.do(ctx, r.Host, ScriptTimeout, step("booted")) == nil {
		return fmt.Errorf("the reboot was refused: %w", err)
	}
	err = env.Await(ctx, report, func(ctx context.Context) error {
		now, err := observe.ReadBootID(ctx, env.Hosts[r.Host])
		if err == nil && now == r.Before {
			return errors.New("it has not gone down yet")
		} else if err != nil {
			return err
		}
		// sshd may answer before systemd does.
		return env.do(ctx, r.Host, ScriptTimeout, step("booted"))
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("it has not come back: %w\nIt stays cordoned. Look at its console, and run again once it is up.", err)
	}
	return err
}
