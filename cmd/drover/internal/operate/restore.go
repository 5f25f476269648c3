package operate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/preflight"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/restore"
)

// RestoreRequest is what the operator tells a restore.
type RestoreRequest struct {
	Snapshot SnapshotChoice
	Dead     []string
	// NoUndo does without the snapshot of the present state.
	NoUndo bool
}

// PlanRestore plans to take the cluster back to a snapshot. opened is nil if the hosts have all that is needed.
func (s *Session) PlanRestore(ctx context.Context, request RestoreRequest) (plan *restore.Rebuild, opened *Opened, err error) {
	if err := s.surveyOutage(ctx, request.Dead); err != nil {
		return nil, nil, err
	}
	if !request.NoUndo {
		if err := s.awaitUndo(ctx); err != nil {
			return nil, nil, err
		}
	}
	choice := request.Snapshot
	// What a name leads to may have changed since the restore began, and need not be reachable any more.
	mark := s.View().RestoreUnderWay()
	resumes := mark != nil && s.View().CanFinish(mark) && mark.Snapshot.Asked == choice.Source && !choice.isFile() &&
		!s.Cluster.Release.Differs(restore.Release(s.View(), nil))
	if !resumes {
		if opened, err = s.store().openSource(ctx, choice); err != nil {
			return nil, nil, err
		}
	}
	options := restore.Options{Dead: request.Dead, NoUndo: request.NoUndo}
	plan, err = s.planRestore(ctx, restore.Request{Options: options, Source: opened.source()}, "restore")
	return plan, opened, err
}

func (s *Session) planRestore(ctx context.Context, request restore.Request, verb string) (*restore.Rebuild, error) {
	in, err := s.rebuildInput(ctx, request.Source)
	if err != nil {
		return nil, err
	}
	request.Options = s.completed(request.Options, verb)
	return s.planned(request.Plan(in))
}

// awaitUndo looks again while etcd may be down only for a moment. If it stays down, the plan says what that costs.
func (s *Session) awaitUndo(ctx context.Context) error {
	awaited := func() []string { return s.View().UndoAwaits() }
	if hosts := awaited(); len(hosts) > 0 {
		s.Console.Warn(fmt.Sprintf("waiting up to %.0f s for RKE2 and etcd on %s, to save the present state first; "+
			"--no-undo-snapshot does without", action.UndoPatience.Seconds(), words.List(hosts)))
	}
	for deadline := time.Now().Add(action.UndoPatience); len(awaited()) > 0 && time.Now().Before(deadline); {
		if err := poll.Sleep(ctx, action.UndoPause); err != nil {
			return err
		}
		if err := s.lookAgain(ctx); err != nil {
			return err
		}
	}
	return nil
}

// completed adds to the operator's options the gate's verb, the time, and whether the inventory can be carried to the hosts.
func (s *Session) completed(options restore.Options, verb string) restore.Options {
	options.Verb, options.Now, options.InventoryErr = verb, time.Now(), s.translation.Refusal()
	// Without an API there is no comparing the inventory with what ran, so it must not replace the nodes' files.
	if options.InventoryErr == nil && s.View().Nodes.Any(func(n *cluster.Node) bool { return n.Live.ConfiguredByOthers() }) {
		options.InventoryErr = errors.New("drover has not adopted this cluster, so the inventory may differ from what it ran with; " +
			"see docs/arrive.md")
	}
	return options
}

// surveyOutage leaves every host that fails to the planner: a dead one may well answer with another host key.
func (s *Session) surveyOutage(ctx context.Context, dead []string) error {
	if s.Cluster.ExternalDatastore {
		return exit.Refuse(cluster.ErrExternalDatastore)
	}
	if err := s.Reach(ctx, s.covered()); err != nil {
		return err
	}
	if mark := s.View().RestoreUnderWay(); mark != nil {
		s.Masker.Add(mark.Token, mark.AgentToken)
		dead = slices.DeleteFunc(slices.Clone(dead), func(name string) bool { return slices.Contains(mark.Dead, name) })
	}
	if err := s.surveyAsFarAsPossible(ctx); err != nil {
		return err
	}
	return exit.Refuse(cluster.CheckDead(dead, s.Inventory.HasHost, s.State()))
}

// lookAgain forgets what the hosts have shown, for the next plan of an operation that has several.
func (s *Session) lookAgain(ctx context.Context) error {
	earlier := s.State().Hosts
	s.observer = observe.NewObserver(s.Hosts)
	for name, host := range earlier {
		if s.Hosts[name] == nil {
			s.State().Hosts[name] = host
		}
	}
	if err := s.readHosts(ctx); err != nil {
		return err
	}
	return s.surveyAsFarAsPossible(ctx)
}

// rebuildInput settles the release, and gathers what the hosts need of it. source may be nil.
func (s *Session) rebuildInput(ctx context.Context, source *restore.Source) (plan.Input, error) {
	return s.installInput(ctx, restore.Release(s.View(), source), source)
}

// installInput looks up the inventory's release if version is zero. source is nil unless a snapshot is restored.
func (s *Session) installInput(ctx context.Context, version rke2.Version, source *restore.Source) (_ plan.Input, err error) {
	if version.IsZero() && s.firstReached() != nil {
		if version, err = s.releases().resolve(ctx); err != nil {
			return plan.Input{}, err
		}
	}
	// The contract's answer depends on the release. The cluster is not asked again: in an outage that is slow.
	if err := s.translate(s.observed(version)); err != nil {
		return plan.Input{}, err
	}
	if s.View().RestoreUnderWay() == nil {
		if err := s.preflightReached(ctx, version, source); err != nil {
			return plan.Input{}, err
		}
	}
	return s.input(ctx, version)
}

func (s *Session) preflightReached(ctx context.Context, version rke2.Version, source *restore.Source) error {
	reached := *s.Cluster
	if reached.Nodes = pick.Where(reached.Nodes, s.reached); len(reached.Servers()) == 0 {
		return nil // the planner says why
	}
	in := preflight.Input{Cluster: &reached, State: s.State(), Version: version, Targets: pick.Where(s.Chosen(), s.reached)}
	if source != nil {
		in.Restored = source.Identity
	}
	return s.preflight(ctx, in)
}
