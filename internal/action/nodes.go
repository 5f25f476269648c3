package action

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/spec"
)

// AdmitNodes deletes the cluster's node passwords, so that each node registers its own when it starts.
type AdmitNodes struct {
	Names []string
	// Started are those that an interrupted run may have started. They keep a password that they have registered
	// Since, by the API server's clock, because no further start may follow.
	Started []string
	Since   time.Time
}

func (a AdmitNodes) Run(ctx context.Context, env *Env, report Reporter) error {
	for _, name := range a.Names {
		if err := env.AwaitBriefly(ctx, report, func(ctx context.Context) error {
			if slices.Contains(a.Started, name) {
				return env.API.DeletePasswordFromBefore(ctx, name, a.Since)
			}
			return env.API.DeletePassword(ctx, name)
		}); err != nil {
			return err
		}
	}
	return nil
}

// anyAPIReady also points the client at that server, away from one that is leaving.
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

// DeleteNode ends when the cluster knows nothing of a name.
type DeleteNode struct {
	NodeName string
	// Hostname is set for a server that is known to have been stopped.
	Hostname string
	// API and Etcd are hosts that stay; Etcd is empty for a node that cannot have a member.
	API, Etcd []string
	Tries     spec.Retry
	// LeavesPassword does not wait for what needs a Secret to be read.
	LeavesPassword bool
}

func (d DeleteNode) Run(ctx context.Context, env *Env, report Reporter) error {
	if err := env.AwaitBriefly(ctx, report, func(ctx context.Context) error { return anyAPIReady(ctx, env, d.API) }); err != nil {
		return err
	}
	if err := Retry(ctx, d.Tries, func() error { return d.delete(ctx, env) }); err != nil || d.LeavesPassword {
		return err
	}
	return env.Await(ctx, report, func(ctx context.Context) error {
		if err := env.API.ForgetNode(ctx, d.NodeName); errors.Is(err, kube.ErrRegisteredAgain) {
			return poll.Permanent(err)
		} else if err != nil {
			return err
		}
		return d.checkNoMember(ctx, env)
	})
}

func (d DeleteNode) delete(ctx context.Context, env *Env) error {
	if d.Hostname != "" {
		if err := env.API.ReleaseLeadership(ctx, d.Hostname); err != nil {
			return err
		}
	}
	return env.API.DeleteNode(ctx, d.NodeName)
}

func (d DeleteNode) checkNoMember(ctx context.Context, env *Env) (err error) {
	for _, host := range d.Etcd {
		var members []etcd.Member
		if members, err = etcd.Members(ctx, env.Hosts[host]); err != nil {
			continue
		}
		if i := slices.IndexFunc(members, func(m etcd.Member) bool { return m.NodeName() == d.NodeName }); i >= 0 {
			return poll.Permanent(fmt.Errorf("etcd lists %s, so the host has joined again; stop RKE2 there and run again", members[i]))
		}
		return nil
	}
	return err
}

// ApplyMarks labels and taints a Node once it exists.
type ApplyMarks struct {
	NodeName string
	Marks    kube.Marks
}

func (a ApplyMarks) Run(ctx context.Context, env *Env, report Reporter) error {
	return env.Await(ctx, report, func(ctx context.Context) error {
		err := env.API.ApplyMarks(ctx, a.NodeName, a.Marks)
		if kube.Rejected(err) {
			return poll.Permanent(err)
		}
		return err
	})
}
