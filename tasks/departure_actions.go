package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// memberChangePause spaces the tries of a change of members, which etcd refuses until its peers have been connected for 5 s.
const memberChangePause = 3 * time.Second

// errRemovalPending keeps a leaver's unit stopped: RKE2 would see the request on its Node, and end an etcd that still votes.
var errRemovalPending = errors.New("RKE2's controller has been asked and may yet do it, so do not start RKE2 on that host; run again")

// peer is a host with an etcd member.
type peer struct {
	host string
	data rke2.DataDir
	id   uint64
	// serves says that RKE2 runs there and, of a leaver's peers, that the host stays.
	serves bool
}

func (p peer) gateway(env *Env) etcd.Gateway {
	return etcd.Gateway{Host: env.Hosts[p.host], Data: p.data}
}

// leaveEtcd removes a node's members from etcd.
type leaveEtcd struct {
	nodeName string
	members  []etcd.Member
	// self is nil for a host that cannot be reached.
	self *peer
	// peers are the voters that were healthy, and api the API servers that stay.
	peers   []peer
	api     []string
	retries int
}

func (l leaveEtcd) run(ctx context.Context, env *Env, report reporter) error {
	var through peer
	err := env.awaitBriefly(ctx, report, func(ctx context.Context) (err error) {
		if through, err = l.checkMajority(ctx, env); err != nil {
			return err
		}
		return anyAPIReady(ctx, env, l.api)
	})
	if err != nil {
		return err
	}
	if l.self == nil {
		return l.remove(ctx, env, through, report)
	}
	// The unit stops first. etcd goes on running and voting without it, whereas a running RKE2 may end
	// its etcd too early for a two-member cluster.
	_ = l.self.gateway(env).StepDown(ctx, through.id) // an election does the same, a second later
	if _, err = env.run(ctx, l.self.host, scriptTimeout, "systemctl stop "+rke2.ServerUnit+" 2>/dev/null || ! systemctl is-active --quiet "+rke2.ServerUnit); err == nil {
		err = l.remove(ctx, env, through, report)
	}
	if err == nil {
		_, err = env.run(ctx, l.self.host, scriptTimeout, "systemctl disable --quiet "+rke2.ServerUnit+" 2>/dev/null || :")
	} else if l.self.serves && !errors.Is(err, errRemovalPending) {
		_, startErr := env.run(ctx, l.self.host, scriptTimeout, "systemctl --no-block start "+rke2.ServerUnit)
		err = errors.Join(err, startErr)
	}
	return err
}

// checkMajority looks again at what the plan saw, and returns a healthy member that stays.
func (l leaveEtcd) checkMajority(ctx context.Context, env *Env) (through peer, err error) {
	var members []etcd.Member
	var healthy []uint64
	problems := []error{errors.New("too few of the other etcd members are healthy")}
	for _, p := range l.peers {
		err := serverHealth{etcd: []string{p.host}}.check(ctx, env)
		if err == nil {
			healthy = append(healthy, p.id)
			if members == nil && p.serves {
				through = p
				if members, err = etcd.Members(ctx, env.Hosts[p.host]); err != nil {
					err = fmt.Errorf("%s: %w", p.host, err)
				}
			}
		}
		problems = append(problems, err)
	}
	left := slices.DeleteFunc(slices.Clone(members), among(l.members))
	up := slices.DeleteFunc(slices.Clone(left), func(m etcd.Member) bool { return !slices.Contains(healthy, m.ID) })
	if members == nil || (etcd.Voters(left) < etcd.Voters(members) && len(up) < etcd.Majority(etcd.Voters(left))) {
		return through, errors.Join(problems...)
	}
	return through, nil
}

// remove asks etcd itself, which also serves a member without a Node. RKE2's controller is the way where etcd cannot be asked.
func (l leaveEtcd) remove(ctx context.Context, env *Env, through peer, report reporter) error {
	listed := func(ctx context.Context, m etcd.Member) error {
		members, err := etcd.Members(ctx, env.Hosts[through.host])
		if among(members)(m) {
			return fmt.Errorf("etcd still lists %s", m)
		}
		return err
	}
	for _, m := range l.members {
		asked := false
		err := retry(ctx, spec.Retry{Times: l.retries, Delay: memberChangePause}, func() error {
			err := through.gateway(env).RemoveMember(ctx, m.ID)
			if err == nil || listed(ctx, m) == nil {
				return nil
			}
			if errors.Is(err, etcd.ErrNoGateway) {
				if askErr := env.API.AskMemberRemoval(ctx, l.nodeName, m.Name); askErr != nil {
					return errors.Join(err, askErr)
				}
				asked = true
				return nil
			}
			report.say(err.Error())
			return err
		})
		if err == nil {
			err = env.await(ctx, report, func(ctx context.Context) error { return listed(ctx, m) })
		}
		if err != nil && asked {
			err = errors.Join(err, errRemovalPending)
		}
		if err != nil {
			return fmt.Errorf("remove %s through %s: %w", m, through.host, err)
		}
	}
	return nil
}

// anyAPIReady also turns the client to that server, away from one that is leaving.
func anyAPIReady(ctx context.Context, env *Env, hosts []string) error {
	var problems []error
	for _, host := range hosts {
		err := env.API.Ready(ctx, host)
		if err == nil {
			return nil
		}
		problems = append(problems, fmt.Errorf("%s: %w", host, err))
	}
	return errors.Join(problems...)
}

// deleteNode ends when the cluster knows nothing of a name.
type deleteNode struct {
	nodeName string
	// hostname is set for a server that is known to have been stopped.
	hostname string
	// api and etcd are hosts that stay; etcd is empty for a node that cannot have a member.
	api, etcd []string
	tries     spec.Retry
	// leavesPassword does not wait for what needs a Secret to be read.
	leavesPassword bool
}

func (d deleteNode) run(ctx context.Context, env *Env, report reporter) error {
	if err := env.awaitBriefly(ctx, report, func(ctx context.Context) error { return anyAPIReady(ctx, env, d.api) }); err != nil {
		return err
	}
	if err := retry(ctx, d.tries, func() error { return d.delete(ctx, env) }); err != nil || d.leavesPassword {
		return err
	}
	return env.await(ctx, report, func(ctx context.Context) error {
		if err := env.API.ForgetNode(ctx, d.nodeName); errors.Is(err, kube.ErrRegisteredAgain) {
			return poll.Hopeless(err)
		} else if err != nil {
			return err
		}
		return d.checkNoMember(ctx, env)
	})
}

func (d deleteNode) delete(ctx context.Context, env *Env) error {
	if d.hostname != "" {
		if err := env.API.ReleaseLeadership(ctx, d.hostname); err != nil {
			return err
		}
	}
	return env.API.DeleteNode(ctx, d.nodeName)
}

func (d deleteNode) checkNoMember(ctx context.Context, env *Env) (err error) {
	for _, host := range d.etcd {
		var members []etcd.Member
		if members, err = etcd.Members(ctx, env.Hosts[host]); err != nil {
			continue
		}
		if i := slices.IndexFunc(members, func(m etcd.Member) bool { return m.NodeName() == d.nodeName }); i >= 0 {
			return poll.Hopeless(fmt.Errorf("etcd lists %s, so the host has joined again; stop RKE2 there and run again", members[i]))
		}
		return nil
	}
	return err
}
