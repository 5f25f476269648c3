package action

import (
	"context"
	"fmt"

	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
)

// EncryptionKeys asks one server about the keys that encrypt Secrets.
type EncryptionKeys struct {
	Host, Prefix string
	Data         rke2.DataDir
}

type AwaitDecryption struct{ Host, NodeName string }

func (a AwaitDecryption) Run(ctx context.Context, env *Env, report Reporter) error {
	return env.Await(ctx, report, func(ctx context.Context) error { return env.API.Decrypts(ctx, a.Host, a.NodeName) })
}

type Reencrypt struct {
	Keys   EncryptionKeys
	OldKey string
}

func (r Reencrypt) Run(ctx context.Context, env *Env, report Reporter) error {
	// An earlier run's command may not have reached RKE2 yet.
	if err := env.do(ctx, r.Keys.Host, slowScriptTimeout, install.Detached("rotate-keys", ":")); err != nil {
		return err
	}
	status, err := r.Keys.read(ctx, env)
	if err != nil {
		return err
	}
	if status.AtRest() && status.ActiveKey == r.OldKey {
		report.Say("encrypting")
		rotate := observe.EncryptionCommand(r.Keys.Prefix, r.Keys.Data, "rotate-keys")
		failure := env.do(ctx, r.Keys.Host, slowScriptTimeout, install.Detached("rotate-keys", rotate))
		// The command gives up on a large cluster while RKE2 goes on, so it has failed only if nothing has begun.
		if status, err = r.Keys.read(ctx, env); failure != nil && (err != nil || (status.AtRest() && status.ActiveKey == r.OldKey)) {
			return failure
		}
	}
	return AwaitNewKey{Keys: r.Keys, OldKey: r.OldKey}.Run(ctx, env, report)
}

func (k EncryptionKeys) read(ctx context.Context, env *Env) (rke2.Encryption, error) {
	return observe.ReadEncryption(ctx, env.Hosts[k.Host], k.Prefix, k.Data)
}

type ReadSecrets struct {
	Keys   EncryptionKeys
	OldKey string
}

func (r ReadSecrets) Run(ctx context.Context, env *Env, report Reporter) error {
	if err := env.AwaitBriefly(ctx, report, env.API.ReadAllSecrets); err != nil {
		return err
	}
	status, err := r.Keys.read(ctx, env)
	if err == nil && status.ActiveKey == r.OldKey {
		env.Warn("the old key is still in use, and nothing is lost; run the rotation again")
	}
	return err
}

type AwaitNewKey struct {
	Keys       EncryptionKeys
	OldKey     string
	Everywhere bool
}

func (a AwaitNewKey) Run(ctx context.Context, env *Env, report Reporter) error {
	return env.Await(ctx, report, func(ctx context.Context) error {
		switch status, err := a.Keys.read(ctx, env); {
		case err != nil:
			return err
		case !status.AtRest() || status.ActiveKey == a.OldKey:
			return fmt.Errorf("the rotation is at the stage %s; restart no server before it has finished", status.Stage)
		case a.Everywhere && !status.Agreed:
			return fmt.Errorf("the servers' keys differ: %s", status.Disagreement)
		}
		return nil
	})
}
