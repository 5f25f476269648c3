package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/words"
)

// serverHealth names the hosts whose etcd members and API servers must be healthy.
type serverHealth struct {
	etcd, api []string
}

func (h serverHealth) check(ctx context.Context, env *Env) error {
	// A server may have just rebooted, or the run before been killed in the middle of its turn, and no plan shows that.
	for _, host := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(h.etcd, h.api)))) {
		if err := observe.Unsettled(ctx, env.Hosts[host]); err != nil {
			return fmt.Errorf("%s: %w", host, err)
		}
	}
	return h.answer(ctx, env)
}

// answer is check without the wait for the servers to settle.
func (h serverHealth) answer(ctx context.Context, env *Env) error {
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
	// joining takes no member down, so the others need not have settled.
	joining bool
}

func (c checkOthers) run(ctx context.Context, env *Env, report reporter) error {
	check := c.check
	if c.joining {
		check = c.answer
	}
	return env.awaitBriefly(ctx, report, func(ctx context.Context) error {
		if err := check(ctx, env); err != nil {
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
	// units are those whose static pods must run: the servers', and those that this run has started.
	units []nodeUnit
	// noCNI settles for registered Nodes, since none turns Ready before the user adds a CNI.
	noCNI     bool
	checkData func(kube.Datastore) error
}

func (a awaitHealthy) run(ctx context.Context, env *Env, report reporter) error {
	if err := env.await(ctx, report, func(ctx context.Context) error {
		live, err := env.API.Datastore(ctx)
		if err == nil && a.checkData(live) != nil {
			return poll.Hopeless(a.checkData(live))
		}
		return err
	}); err != nil {
		return err
	}
	podsRead, pending := time.Now(), a.units
	return env.await(ctx, report, func(ctx context.Context) error {
		late := a.nodesReady(ctx, env)
		if late != nil && time.Since(podsRead) < podsInterval {
			return late
		}
		// A pod that crashes may be why a Node is not Ready.
		down, err := withPodsDown(ctx, env, pending)
		if podsRead = time.Now(); late == nil {
			pending = down
		}
		if _, failed := errors.AsType[startFailure](err); failed || late == nil && err != nil {
			return err
		} else if late != nil {
			return late
		}
		return a.check(ctx, env)
	})
}

func (a awaitHealthy) nodesReady(ctx context.Context, env *Env) error {
	objects, err := env.API.Nodes(ctx)
	if err != nil {
		return err
	}
	late := notReady(a.nodes, objects, a.noCNI)
	if len(late) == 0 {
		return nil
	}
	reason := "it has not registered"
	if object, registered := objects[late[0]]; registered {
		reason = object.Reason
	}
	return fmt.Errorf("not Ready: %s (%s: %s)", words.List(late), late[0], reason)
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
