package action

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/shell"
)

// rejoinInterval spaces the looks at a join. RKE2 drops a learner only after five minutes without progress.
const rejoinInterval = 10 * time.Second

var errDropped = errors.New("etcd has dropped its member before it could vote")

// Rejoin lets a server's join begin anew if etcd drops its learner. RKE2 adds the member once a start, and then waits for ever.
type Rejoin struct {
	// Peer is a host with a voting member.
	Peer, Prefix string
	Address      netip.Addr
	// Begun says that an earlier start has got as far as etcd.
	Begun bool
}

// droppedWatch returns a check that ends a wait with errDropped. It passes whatever it cannot find out.
func (b BringUp) droppedWatch(env *Env) func(context.Context) error {
	next := time.Now().Add(rejoinInterval)
	return func(ctx context.Context) error {
		if b.Rejoin == nil || time.Now().Before(next) {
			return nil
		}
		if next = time.Now().Add(rejoinInterval); b.dropped(ctx, env) {
			return poll.Permanent(errDropped)
		}
		return nil
	}
}

// dropped asks the joiner first: RKE2 writes etcd's settings only once it has added the member.
func (b BringUp) dropped(ctx context.Context, env *Env) bool {
	added, err := env.run(ctx, b.Host, ScriptTimeout, step("has-file", b.Data.Etcd()+"/config"))
	return err == nil && strings.TrimSpace(added) != "" && etcd.Health(ctx, env.Hosts[b.Host]) != nil && b.unlisted(ctx, env)
}

// unlisted takes only the word of a peer that has just proved to be up to date.
func (b BringUp) unlisted(ctx context.Context, env *Env) bool {
	peer := env.Hosts[b.Rejoin.Peer]
	if etcd.Health(ctx, peer) != nil {
		return false
	}
	members, err := etcd.Members(ctx, peer)
	return err == nil && !slices.ContainsFunc(members, func(m etcd.Member) bool {
		return m.NodeName() == b.NodeName || m.Address() == b.Rejoin.Address.String()
	})
}

// clearDropped halts a joiner, and moves aside what it had as a learner: with that, RKE2 would take itself for a member.
func (b BringUp) clearDropped(ctx context.Context, env *Env, report Reporter) error {
	report.Say(errDropped.Error() + ", so it joins anew")
	halt := install.Detached("clear", "set -e\n"+install.HaltScript(b.Rejoin.Prefix, b.Data))
	// It may have added itself again at the last moment, and then needs its data.
	if err := env.do(ctx, b.Host, ScriptTimeout, halt); err != nil || !b.unlisted(ctx, env) {
		return err
	}
	return env.do(ctx, b.Host, ScriptTimeout, install.Detached("clear", script("etcd-aside", shell.Vars{"etcd": b.Data.Etcd()})))
}

// Run starts a join anew once at most, beside the one that it finds dropped: the cause may last.
func (b BringUp) Run(ctx context.Context, env *Env, report Reporter) error {
	if b.Rejoin != nil && b.Rejoin.Begun && b.dropped(ctx, env) {
		if err := b.clearDropped(ctx, env, report); err != nil {
			return err
		}
		b.Restart = true
	}
	if err := b.start(ctx, env, report); !errors.Is(err, errDropped) {
		return err
	}
	if err := b.clearDropped(ctx, env, report); err != nil {
		return err
	}
	b.Restart = true
	return b.start(ctx, env, report)
}
