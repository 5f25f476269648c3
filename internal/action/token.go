package action

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/localfile"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
)

// KeepTokens stores the old token, and then the new one unless the inventory holds it.
type KeepTokens struct {
	OldPath, Old string
	SaveToken
}

func (k KeepTokens) Run(ctx context.Context, env *Env, report Reporter) error {
	content, err := os.ReadFile(k.OldPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if tokens := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' }); !slices.Contains(tokens, k.Old) {
		if err := localfile.Write(k.OldPath, 0o600, []byte(strings.Join(append(tokens, k.Old), "\n")+"\n")); err != nil {
			return err
		}
	}
	if k.Path == "" {
		return nil
	}
	return k.SaveToken.Run(ctx, env, report)
}

// ChangeToken asks the supervisor what rke2 token rotate would, which takes the tokens on its command line.
type ChangeToken struct {
	Host     string
	Data     rke2.DataDir
	Old, New string
	// Members can tell which token the datastore has. An external one has none.
	Members []Peer
}

// passwordsBackup is there from before RKE2 is asked until the datastore is known to have the new token.
const passwordsBackup = record.Dir + "/passwd-before-rotation"

func (c ChangeToken) Run(ctx context.Context, env *Env, report Reporter) error {
	var done bool
	err := env.Await(ctx, report, func(ctx context.Context) (err error) {
		if done, err = c.done(ctx, env); done {
			return nil
		}
		return cmp.Or(c.ready(ctx, env), err)
	})
	if err == nil && !done {
		err = c.ask(ctx, env, report)
	} else if err == nil {
		err = c.complete(ctx, env, report)
	}
	if err != nil {
		return err
	}
	return env.do(ctx, c.Host, ScriptTimeout, removeScript(passwordsBackup))
}

// complete repeats a request whose answer was not seen, which is harmless. RKE2 writes the token file, then moves the
// datastore's keys to the new token, and stores its password file last, so done does not prove that it got to the end.
func (c ChangeToken) complete(ctx context.Context, env *Env, report Reporter) error {
	open, err := env.run(ctx, c.Host, ScriptTimeout, step("rotation-open", passwordsBackup, rke2.ServerUnit))
	if err != nil || open == "" {
		return err
	}
	return c.ask(ctx, env, report)
}

// ready undoes a try that did not reach the datastore, and starts a server that has gone down since. RKE2 changes its
// password file first; it then reads the old token from that file, and does not start with one that is newer than the datastore's.
func (c ChangeToken) ready(ctx context.Context, env *Env) error {
	state, err := env.run(ctx, c.Host, ScriptTimeout,
		script("token-ready", shell.Vars{"backup": passwordsBackup, "passwords": c.Data.Passwords(), "unit": rke2.ServerUnit}))
	if state = strings.TrimSpace(state); err == nil && state != "active" {
		return fmt.Errorf("%s is %s", rke2.ServerUnit, state)
	}
	return err
}

func (c ChangeToken) ask(ctx context.Context, env *Env, report Reporter) error {
	body, err := json.Marshal(map[string]string{"newToken": c.New})
	if err != nil {
		return err
	}
	// On a full disk RKE2 would cut its password file short.
	room, err := env.run(ctx, c.Host, ScriptTimeout, observe.RoomShell(c.Data))
	if err := cmp.Or(err, observe.CheckRoom(room)); err != nil {
		return err
	}
	err = env.do(ctx, c.Host, ScriptTimeout, script("token-change", shell.Vars{
		"backup": passwordsBackup, "passwords": c.Data.Passwords(), "ca": c.Data.ServerCA(), "port": rke2.SupervisorPort,
		"request": []string{remote.CurlOption("user", "server:"+c.Old), remote.CurlOption("data-raw", string(body))},
	}))
	if err != nil {
		return fmt.Errorf("%w\nSee 'journalctl -u %s' there. Restart no server before this command has been run again.", err, rke2.ServerUnit)
	}
	return env.AwaitBriefly(ctx, report, func(ctx context.Context) error {
		done, err := c.done(ctx, env)
		if err == nil && !done && len(c.Members) > 0 {
			return poll.Permanent(errors.New("RKE2 reported success, but the datastore does not have the new token"))
		}
		return err
	})
}

// done asks any etcd member. A server that has lost its power since the change does not start with the token in its
// files, and so runs no etcd; but it says why. An external datastore cannot be asked, so there the token file speaks,
// which RKE2 writes in the same request.
func (c ChangeToken) done(ctx context.Context, env *Env) (bool, error) {
	if len(c.Members) == 0 {
		token, err := env.run(ctx, c.Host, ScriptTimeout, "cat "+shell.Quote(c.Data.Token()))
		_, password := rke2.SplitToken(token)
		return password == c.New, err
	}
	var errs []error
	for _, member := range c.Members {
		has, err := member.gateway(env).Has(ctx, rke2.BootstrapKey(c.New))
		if err == nil {
			return has, nil
		}
		errs = append(errs, fmt.Errorf("%s: %w", member.Host, err))
	}
	for _, member := range c.Members {
		logged, _ := env.run(ctx, member.Host, ScriptTimeout, // a host that cannot say is no witness
			fmt.Sprintf(`journalctl -q -o cat -n 20 _SYSTEMD_INVOCATION_ID="$(systemctl show -p InvocationID --value %s)"`, rke2.ServerUnit))
		if strings.Contains(logged, rke2.OtherToken) {
			return true, nil
		}
	}
	return false, errors.Join(errs...)
}
