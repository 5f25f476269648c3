package action

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// memberChangePause spaces the tries of a change of members, which etcd refuses until its peers have been connected for 5 s.
const memberChangePause = 3 * time.Second

// errRemovalPending keeps the leaving unit stopped: RKE2 would see the request on its Node, and end an etcd that still votes.
var errRemovalPending = errors.New("RKE2's controller has been asked and may yet do it, so do not start RKE2 on that host; run again")

// Peer is a host with an etcd member.
type Peer struct {
	Host string
	Data rke2.DataDir
	ID   uint64
	// Serves says that RKE2 runs there and, of a leaving member's peers, that the host stays.
	Serves bool
}

func (p Peer) gateway(env *Env) etcd.Gateway {
	return etcd.Gateway{Host: env.Hosts[p.Host], Data: p.Data}
}

// LeaveEtcd removes a node's members from etcd.
type LeaveEtcd struct {
	NodeName string
	Members  []etcd.Member
	// Self is nil for a host that cannot be reached.
	Self *Peer
	// Peers are the voters that were healthy, and API the API servers that stay.
	Peers   []Peer
	API     []string
	Retries int
}

func (l LeaveEtcd) Run(ctx context.Context, env *Env, report Reporter) error {
	var through Peer
	err := env.AwaitBriefly(ctx, report, func(ctx context.Context) (err error) {
		if through, err = l.checkMajority(ctx, env); err != nil {
			return err
		}
		return anyAPIReady(ctx, env, l.API)
	})
	if err != nil {
		return err
	}
	if l.Self == nil {
		return l.remove(ctx, env, through, report)
	}
	// The unit stops first. etcd goes on running and voting without it, whereas a running RKE2 may end
	// its etcd too early for a two-member cluster.
	_ = l.Self.gateway(env).StepDown(ctx, through.ID) // an election does the same, a second later
	if err = env.do(ctx, l.Self.Host, ScriptTimeout, step("stop-unit", rke2.ServerUnit)); err == nil {
		err = l.remove(ctx, env, through, report)
	}
	if err == nil {
		err = env.do(ctx, l.Self.Host, ScriptTimeout, "systemctl disable --quiet "+rke2.ServerUnit+" 2>/dev/null || :")
	} else if l.Self.Serves && !errors.Is(err, errRemovalPending) {
		err = errors.Join(err, env.do(ctx, l.Self.Host, ScriptTimeout, "systemctl --no-block start "+rke2.ServerUnit))
	}
	return err
}

// checkMajority looks again at what the plan saw, and returns a healthy member that stays.
func (l LeaveEtcd) checkMajority(ctx context.Context, env *Env) (through Peer, err error) {
	var members []etcd.Member
	var healthy []uint64
	problems := []error{errors.New("too few of the other etcd members are healthy")}
	for _, p := range l.Peers {
		err := ServerHealth{Etcd: []string{p.Host}}.check(ctx, env)
		if err == nil {
			healthy = append(healthy, p.ID)
			if members == nil && p.Serves {
				through = p
				if members, err = etcd.Members(ctx, env.Hosts[p.Host]); err != nil {
					err = fmt.Errorf("%s: %w", p.Host, err)
				}
			}
		}
		problems = append(problems, err)
	}
	left := slices.DeleteFunc(slices.Clone(members), etcd.Among(l.Members))
	up := slices.DeleteFunc(slices.Clone(left), func(m etcd.Member) bool { return !slices.Contains(healthy, m.ID) })
	if members == nil || (etcd.Voters(left) < etcd.Voters(members) && len(up) < etcd.Majority(etcd.Voters(left))) {
		return through, errors.Join(problems...)
	}
	return through, nil
}

// remove asks etcd itself, which also serves a member without a Node. RKE2's controller is the way where etcd cannot be asked.
func (l LeaveEtcd) remove(ctx context.Context, env *Env, through Peer, report Reporter) error {
	listed := func(ctx context.Context, m etcd.Member) error {
		members, err := etcd.Members(ctx, env.Hosts[through.Host])
		if etcd.Among(members)(m) {
			return fmt.Errorf("etcd still lists %s", m)
		}
		return err
	}
	for _, m := range l.Members {
		asked := false
		err := Retry(ctx, spec.Retry{Times: l.Retries, Delay: memberChangePause}, func() error {
			err := through.gateway(env).RemoveMember(ctx, m.ID)
			if err == nil || listed(ctx, m) == nil {
				return nil
			}
			if errors.Is(err, etcd.ErrNoGateway) {
				if askErr := env.API.AskMemberRemoval(ctx, l.NodeName, m.Name); askErr != nil {
					return errors.Join(err, askErr)
				}
				asked = true
				return nil
			}
			report.Say(err.Error())
			return err
		})
		if err == nil {
			err = env.Await(ctx, report, func(ctx context.Context) error { return listed(ctx, m) })
		}
		if err != nil && asked {
			err = errors.Join(err, errRemovalPending)
		}
		if err != nil {
			return fmt.Errorf("remove %s through %s: %w", m, through.Host, err)
		}
	}
	return nil
}

// MoveMember gives one of etcd's members another address, through the first of its peers that can.
type MoveMember struct {
	ID      uint64
	Address netip.Addr
	Through []Peer
}

func (m MoveMember) Run(ctx context.Context, env *Env, report Reporter) error {
	return env.AwaitBriefly(ctx, report, func(ctx context.Context) error {
		problems := []error{errors.New("no other member has taken the change")}
		for _, peer := range m.Through {
			err := peer.gateway(env).MoveMember(ctx, m.ID, m.Address)
			if err == nil {
				return nil
			}
			problems = append(problems, fmt.Errorf("%s: %w", peer.Host, err))
		}
		return errors.Join(problems...)
	})
}
