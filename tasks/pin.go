package tasks

import (
	"context"
	"fmt"
	"sync"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// A node that joins is pinned to the cluster's CA from before its start until it is up. A pin that stayed would have to follow
// every change of the token, and would lock the agents out after a rotation of the CA.

const unpinScript = "rm -f " + rke2.PinDropInPath + "\n"

// pin returns what must run before the start of a node that moves, or nil if it joins no one.
// In a restore the agents join too: their servers, and the CA, may be new to them.
func (c *converger) pin(n *node) *pinCA {
	if joins := n.standing == newcomer || (c.inRestore && !n.Role.Server()); !joins || c.joinHost(n) == "" {
		return nil
	}
	// The start follows the anchor's, so by then the anchor has the CA, even if this run founds or restores the cluster.
	source := c.anchor(n)
	if !source.host.Reached() {
		source = c.witness()
	}
	if source == nil {
		return nil // no server that answered has a CA, so no API is up and the node is held
	}
	return &pinCA{host: n.Host, role: n.Role, tokens: c.tokens, source: source.Node}
}

// dropPin takes away the pin that an interrupted run has left on a node that needs it no more.
func (w *work) dropPin() {
	w.config.changes = append(w.config.changes, changesTo(w.host, rke2.File{Path: rke2.PinDropInPath, Live: true, Opaque: true})...)
}

// addUnpinning is dropPin for a plan that has no other work.
func (s *survey) addUnpinning(plan *Plan, in Input) {
	for _, n := range pick.Where(s.nodes, func(n *node) bool { return n.standing == member && in.covers(n.Host) }) {
		w := &work{node: n, record: n.noted()}
		w.dropPin()
		w.addConfigure(plan, "", w.record)
	}
}

// renewPin starts a join again that is under way without a pin, or with one that no longer fits.
func (c *converger) renewPin(w *work) {
	if w.standing != newcomer || w.move != KindAwait || c.pin(w.node) == nil {
		return
	}
	config, _ := rke2.ParseConfig(w.host.Files[rke2.PinDropInPath].Content) // one that cannot be read has no token
	if hash, password := rke2.SplitToken(config.Text("token")); hash != c.caHash() || password != c.tokens.For(w.Role) {
		w.move, w.why = KindJoin, []string{"the start that is under way is not pinned to the cluster's CA"}
	}
}

// pinCA writes a node's pin.
type pinCA struct {
	host   string
	role   rke2.Role
	tokens rke2.Tokens
	// source is the server whose CA is read, over SSH.
	source *spec.Node
}

func (p pinCA) run(ctx context.Context, env *Env, _ reporter) error {
	hash, err := env.authorities.hash(ctx, env.Hosts[p.source.Host], p.source)
	if err != nil {
		return fmt.Errorf("the cluster's CA cannot be read on %s, and no node joins without it: %w", p.source.Host, err)
	}
	file, err := rke2.PinDropIn(p.role, p.tokens, hash)
	if err != nil {
		return err
	}
	_, err = env.run(ctx, p.host, scriptTimeout, remote.WriteFileScript(file.Path, file.Mode, file.Content))
	return err
}

// authorities reads a server's CA once in a run, however many nodes join through it.
type authorities struct {
	mu     sync.Mutex
	hashes map[string]string
}

func (a *authorities) hash(ctx context.Context, connection *remote.Host, server *spec.Node) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if hash, read := a.hashes[server.Host]; read {
		return hash, nil
	}
	hash, err := observe.ServerCAHash(ctx, connection, server)
	if err != nil {
		return "", err
	}
	if a.hashes == nil {
		a.hashes = map[string]string{}
	}
	a.hashes[server.Host] = hash
	return hash, nil
}
