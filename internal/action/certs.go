package action

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

// AwaitCertificates waits until none of the old certificates is left. A node fetches its own a moment after its server is up.
type AwaitCertificates struct {
	Host string
	Data rke2.DataDir
	Old  []observe.Certificate
}

func (a AwaitCertificates) Run(ctx context.Context, env *Env, report Reporter) error {
	return env.AwaitBriefly(ctx, report, func(ctx context.Context) error {
		have, err := observe.ReadCertificates(ctx, env.Hosts[a.Host], a.Data)
		if err != nil {
			return err
		}
		for _, old := range a.Old {
			if slices.ContainsFunc(have, func(c observe.Certificate) bool { return c.File == old.File && c.Serial == old.Serial }) {
				return fmt.Errorf("%s is still the old certificate", a.Data.Join(old.File))
			}
		}
		return nil
	})
}

// RotateCertificates is done between a unit's stop and its start. All says that the services need not be named.
type RotateCertificates struct {
	Prefix   string
	Data     rke2.DataDir
	Services []string
	All      bool
}

// script repeats --service, since RKE2 does not split it at commas.
func (r RotateCertificates) script(unit string) string {
	var flags []string
	if !r.All {
		flags = strings.Fields("--service " + strings.Join(r.Services, " --service "))
	}
	return shell.Args(flags...) + script("rotate-certificates", shell.Vars{"unit": unit, "binary": rke2.Binary(r.Prefix), "data": r.Data})
}

// PinCA pins a node that joins to the cluster's CA, from before its start until it is up. A pin that stayed would have to
// follow every change of the token, and would lock the agents out after a rotation of the CA.
type PinCA struct {
	Host   string
	Role   rke2.Role
	Tokens rke2.Tokens
	// Source is the server whose CA is read, over SSH.
	Source *spec.Node
}

func (p PinCA) Run(ctx context.Context, env *Env, _ Reporter) error {
	serverCA, err := env.authorities.read(ctx, env.Hosts[p.Source.Host], p.Source)
	if err != nil {
		return fmt.Errorf("the cluster's CA cannot be read on %s, and no node joins without it: %w", p.Source.Host, err)
	}
	file, err := rke2.PinDropIn(p.Role, p.Tokens, rke2.CAHash(serverCA))
	if err != nil {
		return err
	}
	return env.do(ctx, p.Host, ScriptTimeout, remote.WriteFileScript(file.Path, file.Mode, file.Content))
}

// authorities reads a server's CA once in a run, however many nodes join through it.
type authorities struct {
	mu    sync.Mutex
	files map[string][]byte
}

func (a *authorities) read(ctx context.Context, connection Host, server *spec.Node) ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if file, read := a.files[server.Host]; read {
		return file, nil
	}
	file, err := observe.ReadServerCA(ctx, connection, server)
	if err != nil {
		return nil, err
	}
	if a.files == nil {
		a.files = map[string][]byte{}
	}
	a.files[server.Host] = file
	return file, nil
}
