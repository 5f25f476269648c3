package workload

import (
	"context"
	"fmt"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/kube"
)

type AwaitSync struct{ Root addon.Ref }

func (a AwaitSync) Run(ctx context.Context, env *action.Env, report action.Reporter) error {
	return env.Await(ctx, report, func(ctx context.Context) error {
		live, err := env.API.Get(ctx, a.Root)
		if err == nil {
			_, err = addon.Synced(live)
		}
		if err != nil {
			return fmt.Errorf("%s has not synced: %w", a.Root, err)
		}
		return nil
	})
}

// LeaveAddon removes the files first, since a server that starts applies its copy again, and the ledger's entry last.
type LeaveAddon struct {
	// File is empty where only the entry goes.
	Name, File string
	// Paths is by host.
	Paths                map[string]string
	Known, Doomed, Freed []addon.Ref
}

func (l LeaveAddon) Run(ctx context.Context, env *action.Env, report action.Reporter) error {
	if l.File == "" {
		return env.API.Enter(ctx, l.Name, nil)
	}
	if err := env.API.Enter(ctx, l.Name, &addon.Entry{File: l.File, Objects: l.Known}); err != nil {
		return err
	}
	if err := putManifest(ctx, env, l.Paths, nil); err != nil {
		return err
	}
	if err := deleteObjects(ctx, env, l.Doomed, report); err != nil {
		return err
	}
	for _, ref := range l.Freed {
		err := env.Await(ctx, report, func(ctx context.Context) error {
			switch live, err := env.API.Get(ctx, ref); {
			case live == nil:
				return err
			case live.IsRelease():
				return env.API.Abandon(ctx, live)
			default:
				return env.API.Disown(ctx, live)
			}
		})
		if err != nil {
			return err
		}
	}
	if err := env.API.Delete(ctx, kube.AddonRef(l.File), ""); err != nil {
		return err
	}
	return env.API.Enter(ctx, l.Name, nil)
}
