package operate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/preflight"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks"
)

// SnapshotChoice is how the operator names a snapshot.
type SnapshotChoice struct {
	// Source is a file on this machine or, failing that, what tasks.Catalog.Find takes.
	Source string
	Keys   snapshot.Keys
	// Tokens, if any are given, are the only ones that are tried.
	Tokens []string
}

// Opened is a verified snapshot with a token that fits. Close it once its plan has run.
type Opened struct {
	*snapshot.Snapshot
	Source *tasks.Source
}

// Close may be called on nil.
func (o *Opened) Close() {
	if o != nil {
		_ = o.Snapshot.Close() // it was only read
	}
}

func (o *Opened) source() *tasks.Source {
	if o == nil {
		return nil
	}
	return o.Source
}

func (c SnapshotChoice) isFile() bool {
	_, err := os.Stat(c.Source)
	return !errors.Is(err, fs.ErrNotExist)
}

// RestoreRequest is what the operator tells a restore.
type RestoreRequest struct {
	Snapshot SnapshotChoice
	Dead     []string
	// NoUndo does without the snapshot of the present state.
	NoUndo bool
}

// PlanRestore plans to take the cluster back to a snapshot. opened is nil if the hosts have all that is needed.
func (s *Session) PlanRestore(ctx context.Context, request RestoreRequest) (plan *tasks.Rebuild, opened *Opened, err error) {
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
	mark := tasks.RestoreUnderWay(s.Cluster, s.State())
	resumes := tasks.CanFinishRestore(s.Cluster, s.State()) && mark.Snapshot.Asked == choice.Source && !choice.isFile() &&
		!s.Cluster.Release.Differs(tasks.RestoreRelease(s.Cluster, s.State(), nil))
	if !resumes {
		if opened, err = s.openSource(ctx, choice); err != nil {
			return nil, nil, err
		}
	}
	in, err := s.rebuildInput(ctx, opened.source())
	if err == nil {
		restore := tasks.Restore{Outage: s.outage("restore", request.Dead), Source: opened.source()}
		restore.NoUndo = request.NoUndo
		plan, err = s.planned(restore.Plan(in))
	}
	return plan, opened, err
}

// awaitUndo looks again while etcd may be down only for a moment. If it stays down, the plan says what that costs.
func (s *Session) awaitUndo(ctx context.Context) error {
	awaited := func() []string { return tasks.UndoAwaits(s.Cluster, s.State()) }
	if hosts := awaited(); len(hosts) > 0 {
		s.Console.Warn(fmt.Sprintf("waiting up to %.0f s for RKE2 and etcd on %s, to save the present state first; "+
			"--no-undo-snapshot does without", tasks.UndoPatience.Seconds(), words.List(hosts)))
	}
	for deadline := time.Now().Add(tasks.UndoPatience); len(awaited()) > 0 && time.Now().Before(deadline); {
		if err := poll.Sleep(ctx, tasks.UndoPause); err != nil {
			return err
		}
		if err := s.lookAgain(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) outage(verb string, dead []string) tasks.Outage {
	flaws := s.translation.Refusal()
	// Without an API there is no comparing the inventory with what ran, so it must not replace the nodes' files.
	if flaws == nil && slices.ContainsFunc(s.Cluster.Nodes, func(n *spec.Node) bool { return s.State().Hosts[n.Host].ConfiguredByOthers() }) {
		flaws = errors.New("drover has not adopted this cluster, so the inventory may differ from what it ran with; see docs/coming-from-kubespray.md")
	}
	return tasks.Outage{Dead: dead, Verb: verb, Flaws: flaws, Now: time.Now()}
}

// surveyOutage leaves every host that fails to the planner: a dead one may well answer with another host key.
func (s *Session) surveyOutage(ctx context.Context, dead []string) error {
	if s.Cluster.ExternalDatastore {
		return exit.Refuse(tasks.ErrExternalDatastore)
	}
	if err := s.Reach(ctx, s.covered()); err != nil {
		return err
	}
	if mark := tasks.RestoreUnderWay(s.Cluster, s.State()); mark != nil {
		s.Masker.Add(mark.Token, mark.AgentToken)
		dead = slices.DeleteFunc(slices.Clone(dead), func(name string) bool { return slices.Contains(mark.Dead, name) })
	}
	if err := s.surveyAsFarAsPossible(ctx, s.liveVersion()); err != nil {
		return err
	}
	return exit.Refuse(tasks.CheckDead(dead, s.Inventory.HasHost, s.State()))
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
	return s.surveyAsFarAsPossible(ctx, s.liveVersion())
}

// rebuildInput settles the release, and gathers what the hosts need of it. source may be nil.
func (s *Session) rebuildInput(ctx context.Context, source *tasks.Source) (tasks.Input, error) {
	return s.installInput(ctx, tasks.RestoreRelease(s.Cluster, s.State(), source), source)
}

// installInput looks up the inventory's release if version is zero. source is nil unless a snapshot is restored.
func (s *Session) installInput(ctx context.Context, version rke2.Version, source *tasks.Source) (_ tasks.Input, err error) {
	if version.IsZero() && s.firstReached() != nil {
		if version, err = s.resolveRelease(ctx); err != nil {
			return tasks.Input{}, err
		}
	}
	// The contract's answer depends on the release. The cluster is not asked again: in an outage that is slow.
	if err := s.translate(s.observed(version)); err != nil {
		return tasks.Input{}, err
	}
	if tasks.RestoreUnderWay(s.Cluster, s.State()) == nil {
		if err := s.preflightReached(ctx, version, source); err != nil {
			return tasks.Input{}, err
		}
	}
	return s.input(ctx, version)
}

func (s *Session) preflightReached(ctx context.Context, version rke2.Version, source *tasks.Source) error {
	answered := func(n *spec.Node) bool { return s.State().Hosts[n.Host].Reached() }
	reached := *s.Cluster
	if reached.Nodes = pick.Where(reached.Nodes, answered); len(reached.Servers()) == 0 {
		return nil // the planner says why
	}
	in := preflight.Input{Cluster: &reached, State: s.State(), Version: version, Targets: pick.Where(s.Chosen(), answered)}
	if source != nil {
		in.RestoredCA = source.CAHash
	}
	return s.preflight(ctx, in)
}

// openSource comes after Reach. Every failure is a refusal.
func (s *Session) openSource(ctx context.Context, choice SnapshotChoice) (*Opened, error) {
	if choice.Source == tasks.Latest && !choice.isFile() {
		var opened *Opened
		_, err := s.openNewest(ctx, true, func(found *snapshot.Snapshot, name string) (err error) {
			opened, err = s.withToken(found, name, choice)
			return err
		})
		return opened, err
	}
	var found *snapshot.Snapshot
	var err error
	label := choice.Source
	switch {
	case choice.isFile():
		s.Console.Status("verifying " + choice.Source)
		found, err = snapshot.Open(ctx, choice.Source, choice.Keys)
		s.Console.Status("")
	case strings.Contains(choice.Source, "/") && !strings.Contains(choice.Source, ":"):
		err = fmt.Errorf("there is no file %s on this machine; for one on a server, write HOST:PATH", choice.Source)
	default:
		var from tasks.StoredSnapshot
		found, from, err = s.openSnapshot(ctx, choice.Source)
		label = from.Name
	}
	if err != nil {
		return nil, exit.Refuse(err)
	}
	return s.withToken(found, label, choice)
}

// withToken closes the snapshot if no token fits. RKE2 itself would notice that only after it has replaced the data.
func (s *Session) withToken(found *snapshot.Snapshot, label string, choice SnapshotChoice) (*Opened, error) {
	tokens, problem := choice.Tokens, "no token in --token-file fits "+label
	if tokens == nil {
		tokens = append([]string{found.Token}, s.snapshotTokens()...)
		if mark := tasks.RestoreUnderWay(s.Cluster, s.State()); mark != nil {
			tokens = append(tokens, mark.Token)
		}
		problem = fmt.Sprintf("no known token fits %s: not the servers', the inventory's, nor any in %s", label, s.Cluster.Local.CredentialsDir)
	}
	token, fits := found.FittingToken(tokens...)
	if !fits {
		_ = found.Close() // it was only read
		return nil, exit.Refusef("%s.\nThe snapshot is of cluster %s, and opens only with the server token of its time; give that with --token-file.", problem, observe.ID(found.CAHash))
	}
	opened := &Opened{found, tasks.NewSource(label, found, token)}
	opened.Source.Asked = choice.Source
	s.Masker.Add(token, opened.Source.Token)
	return opened, nil
}
