package action

import (
	"context"
	"fmt"
	"sync"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// PinCA pins a node that joins to the cluster's CA, from before its start until it is up. A pin that stayed would have to
// follow every change of the token, and would lock the agents out after a rotation of the CA.
type PinCA struct {
	Host   string
	Role   rke2.Role
	Tokens rke2.Tokens
	// Source is the server whose CA is read, over SSH.
	Source *spec.Node
}

func (p PinCA) Run(ctx context.Context, env *Env, _ reporter) error {
	hash, err := env.authorities.hash(ctx, env.Hosts[p.Source.Host], p.Source)
	if err != nil {
		return fmt.Errorf("the cluster's CA cannot be read on %s, and no node joins without it: %w", p.Source.Host, err)
	}
	file, err := rke2.PinDropIn(p.Role, p.Tokens, hash)
	if err != nil {
		return err
	}
	return env.do(ctx, p.Host, scriptTimeout, remote.WriteFileScript(file.Path, file.Mode, file.Content))
}

// authorities reads a server's CA once in a run, however many nodes join through it.
type authorities struct {
	mu     sync.Mutex
	hashes map[string]string
}

func (a *authorities) hash(ctx context.Context, connection Host, server *spec.Node) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if hash, read := a.hashes[server.Host]; read {
		return hash, nil
	}
	of, err := observe.ServerIdentity(ctx, connection, server)
	hash := of.Hash()
	if err != nil {
		return "", err
	}
	if a.hashes == nil {
		a.hashes = map[string]string{}
	}
	a.hashes[server.Host] = hash
	return hash, nil
}
