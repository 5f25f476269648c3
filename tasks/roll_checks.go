package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
)

// serverHealth names the hosts whose etcd members and API servers must be healthy.
type serverHealth struct {
	etcd, api []string
}

func (h serverHealth) check(ctx context.Context, env *Env) error {
	for _, host := range h.etcd {
		if err := etcd.Health(ctx, env.Hosts[host]); err != nil {
			return fmt.Errorf("%s: %w", host, err)
		}
	}
	for _, host := range h.api {
		if err := env.API.Ready(ctx, host); err != nil {
			return fmt.Errorf("%s: %w", host, err)
		}
	}
	return nil
}

// checkOthers stands before a server's restart or join: it looks again at what the plan saw.
type checkOthers struct {
	serverHealth
	// restarting is the node name of the member about to go down, or empty for a join.
	restarting string
}

func (c checkOthers) run(ctx context.Context, env *Env, report reporter) error {
	return env.awaitBriefly(ctx, report, func(ctx context.Context) error {
		// The run before may have been killed in the middle of a server's turn, and no plan shows that.
		for _, host := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.etcd, c.api)))) {
			if err := podsReplaced(ctx, env, host); err != nil {
				return fmt.Errorf("%s: %w", host, err)
			}
		}
		if err := c.check(ctx, env); err != nil {
			return err
		}
		return c.allVotersChecked(ctx, env)
	})
}

// allVotersChecked guards against a voter that the plan did not know, and whose health is therefore unknown.
func (c checkOthers) allVotersChecked(ctx context.Context, env *Env) error {
	known := len(c.etcd)
	if c.restarting != "" {
		known++
	}
	for _, host := range c.etcd {
		// A member whose unit is stopped cannot give the list, and must not block the restart that mends it.
		if members, err := etcd.Members(ctx, env.Hosts[host]); err == nil {
			if voters := etcd.Voters(members); voters > known {
				return poll.Hopeless(fmt.Errorf("etcd has %d voters, and the plan knew of %d; run again to see which is missing", voters, known))
			}
			return nil
		}
	}
	return nil
}

// podsReplaced comes before a look at a server's health. RKE2 can signal that it is up while the old pods still answer,
// and their health says nothing of the new ones.
func podsReplaced(ctx context.Context, env *Env, host string) error {
	outdated, err := env.run(ctx, host, scriptTimeout, rke2.OutdatedPodsScript)
	if name, _, found := strings.Cut(outdated, "\n"); found && err == nil {
		return fmt.Errorf("the old pod of %s has not been replaced yet", name)
	}
	return err
}

func isVoter(ctx context.Context, env *Env, host, nodeName string) error {
	if err := etcd.Health(ctx, env.Hosts[host]); err != nil {
		return err
	}
	members, err := etcd.Members(ctx, env.Hosts[host])
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(members, func(m etcd.Member) bool { return m.NodeName() == nodeName && !m.Learner }) {
		return errors.New("its etcd member is not a voter yet")
	}
	return nil
}

// awaitHealthy ends a run: the servers are healthy, and the nodes registered and Ready.
type awaitHealthy struct {
	serverHealth
	nodes []string
	// noCNI settles for registered Nodes, since none turns Ready before the user adds a CNI.
	noCNI bool
}

func (a awaitHealthy) run(ctx context.Context, env *Env, report reporter) error {
	return env.await(ctx, report, func(ctx context.Context) error {
		objects, err := env.API.Nodes(ctx)
		if err != nil {
			return err
		}
		late := notReady(a.nodes, objects, a.noCNI)
		if len(late) == 0 {
			return a.check(ctx, env)
		}
		reason := "it has not registered"
		if object, registered := objects[late[0]]; registered {
			reason = object.Reason
		}
		return fmt.Errorf("not Ready: %s (%s: %s)", words.List(late), late[0], reason)
	})
}

func (h *serverHealth) include(host string, hasEtcd, hasAPI bool) {
	if hasEtcd && !slices.Contains(h.etcd, host) {
		h.etcd = append(h.etcd, host)
	}
	if hasAPI && !slices.Contains(h.api, host) {
		h.api = append(h.api, host)
	}
}

type awaitServers struct{ serverHealth }

func (a awaitServers) run(ctx context.Context, env *Env, report reporter) error {
	return env.awaitBriefly(ctx, report, func(ctx context.Context) error { return a.check(ctx, env) })
}

func notReady(names []string, objects map[string]kube.Node, noCNI bool) []string {
	return pick.Where(names, func(name string) bool {
		object, registered := objects[name]
		return !registered || (!object.Ready && !noCNI)
	})
}
