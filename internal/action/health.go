package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// ServerHealth names the hosts whose etcd members and API servers must be healthy.
type ServerHealth struct {
	Etcd, API []string
}

func (h ServerHealth) check(ctx context.Context, env *Env) error {
	// A server may have just rebooted, or the run before been killed in the middle of its restart, and no plan shows that.
	for _, host := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(h.Etcd, h.API)))) {
		if err := observe.Unsettled(ctx, env.Hosts[host]); err != nil {
			return fmt.Errorf("%s: %w", host, err)
		}
	}
	return h.answer(ctx, env)
}

// answer is check without the wait for the servers to settle.
func (h ServerHealth) answer(ctx context.Context, env *Env) error {
	for _, host := range h.Etcd {
		if err := etcd.Health(ctx, env.Hosts[host]); err != nil {
			return fmt.Errorf("%s: %w", host, err)
		}
	}
	for _, host := range h.API {
		if err := env.API.Ready(ctx, host); err != nil {
			return fmt.Errorf("%s: %w", host, err)
		}
	}
	return nil
}

// CheckOthers stands before a server's restart or join: it looks again at what the plan saw.
type CheckOthers struct {
	ServerHealth
	// Restarting is the node name of the member about to go down, or empty for a join.
	Restarting string
	// Joining takes no member down, so the others need not have settled.
	Joining bool
}

func (c CheckOthers) Run(ctx context.Context, env *Env, report Reporter) error {
	check := c.check
	if c.Joining {
		check = c.answer
	}
	return env.AwaitBriefly(ctx, report, func(ctx context.Context) error {
		if err := check(ctx, env); err != nil {
			return err
		}
		return c.allVotersChecked(ctx, env)
	})
}

// allVotersChecked guards against a voter that the plan did not know, and whose health is therefore unknown.
func (c CheckOthers) allVotersChecked(ctx context.Context, env *Env) error {
	known := len(c.Etcd)
	if c.Restarting != "" {
		known++
	}
	for _, host := range c.Etcd {
		// A member whose unit is stopped cannot give the list, and must not block the restart that fixes it.
		if members, err := etcd.Members(ctx, env.Hosts[host]); err == nil {
			if voters := etcd.Voters(members); voters > known {
				return poll.Permanent(fmt.Errorf("etcd has %d voters, and the plan knew of %d; run again to see which is missing", voters, known))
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

// AwaitHealthy ends a run: the servers are healthy, and the nodes registered and Ready.
type AwaitHealthy struct {
	ServerHealth
	Nodes []string
	// Units are those whose static pods must run: the servers', and those that this run has started.
	Units []NodeUnit
	// NoCNI settles for registered Nodes, since none gets Ready before the user adds a CNI.
	NoCNI     bool
	CheckData func(kube.Datastore) error
}

func (a AwaitHealthy) Run(ctx context.Context, env *Env, report Reporter) error {
	if err := env.Await(ctx, report, func(ctx context.Context) error {
		live, err := env.API.Datastore(ctx)
		if err == nil && a.CheckData(live) != nil {
			return poll.Permanent(a.CheckData(live))
		}
		return err
	}); err != nil {
		return err
	}
	podsRead, pending := time.Now(), a.Units
	return env.Await(ctx, report, func(ctx context.Context) error {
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

func (a AwaitHealthy) nodesReady(ctx context.Context, env *Env) error {
	objects, err := env.API.Nodes(ctx)
	if err != nil {
		return err
	}
	late := notReady(a.Nodes, objects, a.NoCNI)
	if len(late) == 0 {
		return nil
	}
	reason := "it has not registered"
	if object, registered := objects[late[0]]; registered {
		reason = object.Reason
	}
	return fmt.Errorf("not Ready: %s (%s: %s)", words.List(late), late[0], reason)
}

func (h *ServerHealth) Include(host string, hasEtcd, hasAPI bool) {
	if hasEtcd {
		h.Etcd = pick.Add(h.Etcd, host)
	}
	if hasAPI {
		h.API = pick.Add(h.API, host)
	}
}

type AwaitServers struct{ ServerHealth }

func (a AwaitServers) Run(ctx context.Context, env *Env, report Reporter) error {
	return env.AwaitBriefly(ctx, report, func(ctx context.Context) error { return a.check(ctx, env) })
}

func notReady(names []string, objects map[string]kube.Node, noCNI bool) []string {
	return pick.Where(names, func(name string) bool {
		object, registered := objects[name]
		return !registered || (!object.Ready && !noCNI)
	})
}

type NoteDatastore struct {
	Hosts  []string
	Source *spec.Node
	Check  func(kube.Datastore) error
}

func (d NoteDatastore) Run(ctx context.Context, env *Env, report Reporter) error {
	var live kube.Datastore
	if err := env.Await(ctx, report, func(ctx context.Context) (err error) {
		live, err = env.API.Datastore(ctx)
		return err
	}); err != nil {
		return err
	}
	serverCA, err := env.authorities.read(ctx, env.Hosts[d.Source.Host], d.Source)
	if err = cmp.Or(err, d.Check(live)); err != nil {
		return err
	}
	write := remote.WriteFileScript(record.DatastorePath, 0o600, record.Note(identity.OfCA(serverCA).Hash(), live.UID))
	for _, host := range d.Hosts {
		if err := env.do(ctx, host, ScriptTimeout, write); err != nil {
			return fmt.Errorf("%s: %w", host, err)
		}
	}
	return nil
}
