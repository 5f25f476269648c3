package tasks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/localfile"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// oldTokensPath holds the tokens that were rotated away. Format 1 is one token a line, the oldest first.
func oldTokensPath(local spec.Local) string {
	return filepath.Join(local.CredentialsDir, "rke2_old_tokens")
}

// keepTokens stores the old token, and then the new one unless the inventory holds it.
type keepTokens struct {
	oldPath, old string
	saveToken
}

func (k keepTokens) run(ctx context.Context, env *Env, report reporter) error {
	content, err := os.ReadFile(k.oldPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if tokens := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' }); !slices.Contains(tokens, k.old) {
		if err := localfile.Write(k.oldPath, 0o600, []byte(strings.Join(append(tokens, k.old), "\n")+"\n")); err != nil {
			return err
		}
	}
	if k.path == "" {
		return nil
	}
	return k.saveToken.run(ctx, env, report)
}

// changeToken asks the supervisor what rke2 token rotate would, which takes the tokens on its command line.
type changeToken struct {
	host     string
	data     rke2.DataDir
	old, new string
	// embedded says that the host's etcd can tell which token the datastore has.
	embedded bool
}

func (c changeToken) run(ctx context.Context, env *Env, _ reporter) error {
	const backup = record.Dir + "/passwd-before-rotation"
	ctx, cancel := context.WithTimeout(ctx, scriptTimeout)
	defer cancel()
	done, err := c.done(ctx, env)
	if err != nil {
		return err
	}
	if !done {
		body, err := json.Marshal(map[string]string{"newToken": c.new})
		if err != nil {
			return err
		}
		// RKE2 changes its password file before the datastore, and reads the old token from that file. So a try
		// that failed in between can be repeated only once the file is put back.
		_, err = env.run(ctx, c.host, scriptTimeout, fmt.Sprintf(`set -e
if [ -f %[1]s ]; then cp -p %[1]s %[2]s; else cp -p %[2]s %[1]s.part && mv %[1]s.part %[1]s; fi
printf '%%s\n' %[3]s %[4]s | curl -q -fsS --noproxy '*' -m 120 --cacert %[5]s -X PUT -K - https://127.0.0.1:%[6]d/v1-rke2/token >&2`,
			backup, remote.Quote(c.data.Passwords()), remote.Quote(remote.CurlOption("user", "server:"+c.old)),
			remote.Quote(remote.CurlOption("data-raw", string(body))), remote.Quote(c.data.ServerCA()), rke2.SupervisorPort))
		if err != nil {
			return fmt.Errorf("%w\nSee 'journalctl -u %s' there. Restart no server before this command has been run again.", err, rke2.ServerUnit)
		}
		if done, err = c.done(ctx, env); err != nil || (!done && c.embedded) {
			return errors.Join(errors.New("RKE2 reported success, but the datastore does not have the new token"), err)
		}
	}
	_, err = env.run(ctx, c.host, scriptTimeout, "rm -f "+backup)
	return err
}

// done asks etcd. An external datastore cannot be asked, so there the token file speaks, which RKE2 writes in the same request.
func (c changeToken) done(ctx context.Context, env *Env) (bool, error) {
	if c.embedded {
		return etcd.Gateway{Host: env.Hosts[c.host], Data: c.data}.Has(ctx, rke2.BootstrapKey(c.new))
	}
	token, err := env.run(ctx, c.host, scriptTimeout, "cat "+remote.Quote(c.data.Token()))
	_, password := rke2.SplitToken(token)
	return password == c.new, err
}
