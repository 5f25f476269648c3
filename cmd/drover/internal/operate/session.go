// Package operate takes every operation through the same flow: translate the inventory, reach the hosts,
// observe them, plan, run.
package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sourcegraph/conc"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/lease"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/inventory"
)

// Request is what the command line gives an operation.
type Request struct {
	Inventory *inventory.Inventory
	// Limit holds the hosts that may be changed; nil is all of them.
	Limit map[string]bool
	// Steps selects the kinds of task to run; nil is all of them.
	Steps func(spec.Step) bool
	// Changes says that the command will run what it plans, so the first Reach takes the lease for Holder.
	// Abort is called if the lease is lost, and must cancel the command's contexts.
	Changes bool
	Holder  lease.Holder
	Abort   func(error)
	// Flags names the flags that were given, and Drover is this program's version. Both are for the history.
	Flags  []string
	Drover string
	// Outage lets a command go on despite the refusals that do not keep drover from the hosts, and without a
	// majority: its lease is on those servers of its first Reach that answer.
	Outage bool

	// Connect logs in to hosts. Its error, such as a prompt that was cancelled, concerns them all.
	Connect func(context.Context, []*spec.Node) (hosts map[string]*remote.Host, failures map[string]error, err error)
	Console *ui.Console
	Masker  *secret.Masker
}

// Session is one command's view of one cluster.
type Session struct {
	Request
	// Cluster is the latest translation: offline at first, and with the hosts' facts after survey.
	Cluster *spec.Cluster
	Hosts   map[string]*remote.Host
	// API is set by survey.
	API *kube.Client

	translation *contract.Translation
	observer    *observe.Observer
	lease       *lease.Lease
	recorder    *recorder
	// local is what the operator's machine had when the session began, or last looked again.
	local observe.Local
}

// Open translates the inventory, so that its refusals come before any connection.
func Open(request Request) (*Session, error) {
	s := &Session{Request: request, Hosts: map[string]*remote.Host{}}
	s.observer = observe.NewObserver(s.Hosts)
	if err := s.translate(contract.Observed{}); err != nil {
		return s, err
	}
	return s, s.readLocal()
}

func (s *Session) readLocal() (err error) {
	s.local, err = observe.ReadLocal(s.Cluster.Local)
	return exit.Refuse(err)
}

// State is what has been observed so far.
func (s *Session) State() *observe.State { return &s.observer.State }

func (s *Session) translate(observed contract.Observed) error {
	s.translation = contract.Translate(s.Inventory, observed)
	if s.Cluster = s.translation.Cluster; s.Cluster != nil {
		s.Masker.Add(s.Cluster.Secrets...)
	}
	if s.Outage {
		return exit.Refuse(s.translation.AccessRefusal())
	}
	return exit.Refuse(s.translation.Refusal())
}

// covered returns the servers, which every operation must know, and the agents within the limit.
func (s *Session) covered() []*spec.Node {
	return pick.Where(s.Cluster.Nodes, func(n *spec.Node) bool { return n.Role.Server() || s.withinLimit(n) })
}

// Chosen returns the nodes within the limit.
func (s *Session) Chosen() []*spec.Node { return pick.Where(s.Cluster.Nodes, s.withinLimit) }

func (s *Session) withinLimit(n *spec.Node) bool { return s.Limit == nil || s.Limit[n.Host] }

// Reach connects to those of the nodes that were not tried yet, and probes them.
// A host that fails is in the state with its error.
func (s *Session) Reach(ctx context.Context, nodes []*spec.Node) error {
	nodes = slices.DeleteFunc(s.withLeaseServers(nodes), func(n *spec.Node) bool { return s.shown(n) != nil })
	if len(nodes) == 0 {
		return nil
	}
	hosts, failures, err := s.Connect(ctx, nodes)
	if err != nil {
		return err
	}
	maps.Copy(s.Hosts, hosts)
	for name, failure := range failures {
		s.State().Hosts[name] = &observe.Host{Err: failure}
	}
	s.observer.DialAhead(nodes)
	if s.needsLease() {
		if err := s.takeLease(ctx); err != nil {
			return err
		}
	}
	return s.readHosts(ctx)
}

func (s *Session) readHosts(ctx context.Context) error {
	defer s.busy("reading " + words.Count(len(s.Hosts), "host"))()
	s.observer.ReadHosts(ctx, s.Cluster)
	for _, host := range s.State().Hosts {
		s.Masker.Add(host.Membership.Tokens.Server, host.Membership.Tokens.Agent, host.Config.Text("token"), host.Config.Text("agent-token"))
		if host.Record != nil && host.Record.TokenRotation != nil {
			s.Masker.Add(host.Record.TokenRotation.Old, host.Record.TokenRotation.New)
		}
	}
	return ctx.Err()
}

// shown is nil for a host that was not asked.
func (s *Session) shown(n *spec.Node) *observe.Host { return s.State().Hosts[n.Host] }

func (s *Session) reached(n *spec.Node) bool { return s.shown(n).Reached() }

func (s *Session) firstReached() *spec.Node { return pick.First(s.Cluster.Nodes, s.reached) }

func (s *Session) reachUsable(ctx context.Context, nodes []*spec.Node) error {
	if err := s.Reach(ctx, nodes); err != nil {
		return err
	}
	return s.refuseUnusable()
}

// busy shows what the command is doing, until its result is called.
func (s *Session) busy(doing string) func() {
	s.Console.Status(doing)
	return func() { s.Console.Status("") }
}

func (s *Session) busyFor(ctx context.Context, timeout time.Duration, doing string) (context.Context, func()) {
	done := s.busy(doing)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	return ctx, func() { cancel(); done() }
}

// refuseUnusable refuses the hosts that answer but cannot be used, as with a changed key or a refused sudo.
// A host that is merely down is for the planner to weigh.
func (s *Session) refuseUnusable() error {
	var errs []error
	for _, node := range s.Cluster.Nodes {
		if host := s.shown(node); host != nil && host.Err != nil && !errors.Is(host.Err, remote.ErrUnreachable) {
			errs = append(errs, host.Err)
		}
	}
	return exit.Refuse(cluster.Refusal(errs...))
}

// survey translates the inventory again, now with the hosts' facts and that release, and then reads the cluster.
func (s *Session) survey(ctx context.Context, version rke2.Version) error {
	if err := s.translate(s.observed(version)); err != nil {
		return err
	}
	// The folders may have waited for facts, and another run may have written there while it held the lease.
	if err := cmp.Or(s.readLocal(), s.readHosts(ctx)); err != nil {
		return err
	}
	defer s.busy("reading the cluster")()
	if err := s.openAPI(); err != nil {
		return err
	}
	if err := s.observer.ReadCluster(ctx, s.Cluster, s.API); err != nil {
		// The lists may fail for the very reason that the operator must hear of.
		if u := s.View().Unfinished(); u != nil && !s.Outage && s.State().Unread != nil {
			return exit.Refuse(errors.Join(err, u))
		}
		return err
	}
	if n := s.View().DatastoreMover(); n != nil && !s.Outage {
		s.State().NewDatastore = observe.ReadDatastore(ctx, s.Hosts[n.Host], n.Config)
	}
	return ctx.Err()
}

// openAPI makes a client that fails over between the API servers of the hosts that were reached.
func (s *Session) openAPI() (err error) {
	var servers []*kube.Server
	for _, node := range s.Cluster.Nodes {
		if host := s.State().Hosts[node.Host]; node.Role.ControlPlane && host.Reached() {
			servers = append(servers, kube.NewServer(node.Host, s.Hosts[node.Host], host.Files[rke2.KubeconfigPath].Content))
		}
	}
	s.API, err = kube.NewClient(servers)
	return err
}

func (s *Session) observed(version rke2.Version) contract.Observed {
	return contract.Observed{Facts: s.State().Facts(), Version: version}
}

// surveyAsFarAsPossible is survey for an outage: what the API fails to tell is reported, and left to the planner.
func (s *Session) surveyAsFarAsPossible(ctx context.Context) error {
	err := s.survey(ctx, s.View().LiveVersion())
	if unread := s.State().Unread; ctx.Err() == nil && unread != nil && errors.Is(err, unread) {
		s.Console.Warn(unread.Error())
		return nil
	}
	return err
}

// askEach asks all at once those of the nodes that were tried. Each has an answer or a failure that names it.
func askEach[T any](s *Session, nodes []*spec.Node, ask func(*cluster.Node, *remote.Host) (T, error)) (map[string]T, map[string]error) {
	answers, failures := map[string]T{}, map[string]error{}
	var mu sync.Mutex
	var all conc.WaitGroup
	for _, n := range cluster.NewView(&spec.Cluster{Nodes: nodes}, s.State()).Nodes {
		all.Go(func() {
			var answer T
			var err error
			if n.Status == cluster.Unreachable {
				err = n.Live.Err
			} else if n.Status == cluster.Unasked {
				return
			} else if answer, err = ask(n, s.Hosts[n.Host]); err != nil {
				err = fmt.Errorf("%s: %w", n.Host, err)
			}
			mu.Lock()
			defer mu.Unlock()
			if answers[n.Host] = answer; err != nil {
				failures[n.Host] = err
			}
		})
	}
	all.Wait()
	return answers, failures
}
