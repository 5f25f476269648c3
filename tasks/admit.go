package tasks

import (
	"context"
	"slices"
	"time"
)

// admitNodes deletes the cluster's node passwords, so that each node registers its own when it starts.
type admitNodes struct {
	names []string
	// started are those that an interrupted run may have started. They keep a password that they have registered
	// since, by the API server's clock, because no further start may follow.
	started []string
	since   time.Time
}

func (a admitNodes) run(ctx context.Context, env *Env, report reporter) error {
	for _, name := range a.names {
		if err := env.awaitBriefly(ctx, report, func(ctx context.Context) error {
			if slices.Contains(a.started, name) {
				return env.API.DeletePasswordFromBefore(ctx, name, a.since)
			}
			return env.API.DeletePassword(ctx, name)
		}); err != nil {
			return err
		}
	}
	return nil
}

// addAdmission frees the names of the nodes that are about to start, as soon as there is an API: the data may hold
// the passwords of their earlier selves. It returns the task's ID, unless that is a part of a server's turn.
func (b *rebuilder) addAdmission(c *converger) string {
	server, _ := c.apiServer()
	if server == nil {
		return ""
	}
	admit := admitNodes{since: time.Unix(b.mark.ID, 0)}
	if clock := server.host.System.Clock; !clock.Read.IsZero() {
		_, ahead := clock.Ahead()
		admit.since = admit.since.Add(ahead)
	}
	for _, n := range c.nodes {
		// The leader and the first API server may have been started by a run that did not get this far.
		early := n == server || n.Host == b.leader.Host
		if survivor := n.Host == b.leader.Host && b.mark.Snapshot.Source == ""; !survivor && (early || c.moves(n)) {
			admit.names = append(admit.names, n.Name)
			if b.named(n.Host).through(b.mark) {
				admit.started = append(admit.started, n.Name)
			}
		}
	}
	if len(admit.names) == 0 {
		return ""
	}
	add := func(_ string, needs ...string) string {
		return c.plan.add(Task{Kind: KindAdmit, Title: "let the nodes register their passwords anew", Reasons: []string{"a host may have been reinstalled"}, action: admit}, needs...)
	}
	if !c.moves(server) {
		return add("")
	}
	c.work[server].turn.closing = add
	return ""
}
