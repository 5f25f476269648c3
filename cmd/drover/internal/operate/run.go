package operate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
)

// RunOptions steer the run of a plan.
type RunOptions struct {
	// Title heads the live view.
	Title string
	// Parallel limits the tasks that run at once; 0 is no limit.
	Parallel    int
	WaitTimeout time.Duration
	// Phrases open gates. Ask is nil without a terminal.
	Phrases []string
	Ask     func(engine.Gate) (string, error)
	// Confirm puts a task's question to the operator. It is nil without a terminal.
	Confirm func(ctx context.Context, question string) (bool, error)
	// Gentle, once cancelled, lets running tasks reach a safe end and starts no other.
	Gentle context.Context
}

// Run executes a plan. The report is nil if nothing was started. The error carries the exit code.
func (s *Session) Run(ctx context.Context, p *plan.Plan, options RunOptions) (*engine.Report, error) {
	env := s.env()
	env.WaitTimeout, env.Confirm = options.WaitTimeout, options.Confirm
	graph, err := p.Graph(env)
	if err == nil {
		graph, err = s.guard(p, graph)
	}
	if err != nil {
		return nil, err
	}
	for _, note := range p.Notes {
		s.Console.Warn(note)
	}
	// A phrase that is asked for is shown with its loss. One that was given must not hide it.
	for _, gate := range graph.Gates() {
		if slices.Contains(options.Phrases, gate.Phrase) {
			s.Console.Printf("%s is confirmed: %s", gate.Phrase, strings.ReplaceAll(gate.Loss, "\n", "\n  "))
		}
	}
	if options.Parallel > 0 {
		options.Parallel = max(options.Parallel, p.Together)
	}
	stopping, stop := context.WithCancel(options.Gentle)
	defer stop()
	progress := s.Console.Follow(options.Title, graph.Tasks())
	report, err := graph.Run(ctx, engine.Options{
		Parallel: options.Parallel, PerHost: 1, Groups: p.Groups,
		Phrases: options.Phrases, Ask: options.Ask, Stop: stopping.Done(),
		OnEvent: func(event engine.Event) {
			progress.Event(event)
			if s.Cluster.Operations.StopOnError && event.Result.Outcome == engine.Failed {
				stop()
			}
		},
	})
	progress.End()
	if err != nil {
		return nil, explainGates(err, s.Cluster.Operations.TriesToSkipGate)
	}
	s.Console.Timeline.AddRun(report)
	s.learnID(ctx, p, report)
	return report, outcome(p, report, options.Gentle.Err() != nil, s.ailments(ctx, p, report))
}

func (s *Session) env() *action.Env {
	hosts := map[string]action.Host{}
	for name, host := range s.Hosts {
		hosts[name] = host
	}
	return &action.Env{Hosts: hosts, API: s.API, Warn: s.Console.Warn}
}

// learnID reads the ID of a cluster that the run has bootstrapped or restored.
func (s *Session) learnID(ctx context.Context, p *plan.Plan, report *engine.Report) {
	for i, task := range p.Tasks {
		ends := task.Kind == plan.KindFinish && i == len(p.Tasks)-1 && s.Cluster.Node(task.Host).Role.Server()
		if (ends || task.Kind == plan.KindBootstrap) && report.Results[i].Outcome == engine.Succeeded {
			if built, err := observe.ServerIdentity(ctx, s.Hosts[task.Host], s.Cluster.Node(task.Host)); err != nil {
				s.Console.Warn("the cluster's ID cannot be read on " + task.Host + ": " + err.Error())
			} else {
				p.ClusterID = built.ID()
			}
		}
	}
}

// explainGates names the flags to add. skipper is the variable that would skip Kubespray's prompt, or empty.
func explainGates(err error, skipper string) error {
	gates, shut := errors.AsType[*engine.GateError](err)
	if !shut {
		return err
	}
	flags := pick.Map(gates.Shut, func(gate engine.Gate) string { return "--confirm " + gate.Phrase })
	if skipper != "" {
		err = fmt.Errorf("%w\n%s opens no gate here", err, skipper)
	}
	return exit.With(exit.Unconfirmed, fmt.Errorf("%w\nNothing was changed. To go ahead, add %s", err, strings.Join(flags, " ")))
}

// outcome gathers the root causes and the hosts that were left out.
func outcome(p *plan.Plan, report *engine.Report, interrupted bool, ailments []error) error {
	errs := multierror.Append(multierror.Append(nil, report.Err()), ailments...)
	errs.Errors = slices.DeleteFunc(errs.Errors, func(err error) bool { return errors.Is(err, engine.ErrInterrupted) })
	held := HeldError(p)
	switch {
	case interrupted && report.Count(engine.Interrupted) > 0:
		return exit.With(exit.Interrupted, multierror.Append(errs, fmt.Errorf("%w; run the same command again to finish", engine.ErrInterrupted)))
	case len(errs.Errors) == 0:
		return held
	}
	return exit.With(exit.Failed, multierror.Append(errs, heldErrors(p)...))
}

// HeldError reports the hosts that a plan leaves out. That is a refusal when it is all that happens, and otherwise a failure.
func HeldError(p *plan.Plan) error {
	err := cluster.Refusal(heldErrors(p)...)
	if p.Changes() || p.HoldsUnreachable() {
		return exit.With(exit.Failed, err)
	}
	return exit.Refuse(err)
}

func heldErrors(p *plan.Plan) []error {
	return pick.Map(p.Held, func(hold plan.Hold) error { return fmt.Errorf("%s was left out: %s", hold.Host, hold.Reason) })
}

// ailments looks at the hosts after a task has failed. That task often sees only what follows from another host's
// trouble, such as an etcd that is down or a Node that is not Ready.
func (s *Session) ailments(ctx context.Context, p *plan.Plan, report *engine.Report) []error {
	if report.Count(engine.Failed) == 0 || ctx.Err() != nil {
		return nil
	}
	explained := map[string]bool{}
	for i, result := range report.Results {
		if errors.Is(result.Err, remote.ErrUnreachable) || errors.Is(result.Err, observe.ErrSystemdHangs) {
			explained[p.Tasks[i].Host] = true
		}
	}
	nodes := pick.Where(s.Cluster.Nodes, func(n *spec.Node) bool { return s.reached(n) && !explained[n.Host] })
	defer s.busy("looking for the cause")()
	_, found := askEach(s, nodes, func(n *cluster.Node, host *remote.Host) (any, error) {
		return nil, observe.Ailment(ctx, host, n.DataDirInUse())
	})
	if ctx.Err() != nil {
		return nil
	}
	return inHostOrder(found)
}

func inHostOrder(failures map[string]error) []error {
	return pick.Map(slices.Sorted(maps.Keys(failures)), func(host string) error { return failures[host] })
}

// Stages runs the plans of an operation that must look at the hosts between them.
type Stages struct {
	// Run returns a nil report if nothing was started. Show is set for a dry run, which ends with its first plan.
	Run  func(*plan.Plan) (*engine.Report, error)
	Show func(*plan.Plan) error

	// Plan and Report hold the tasks of all plans so far. Begun says that one of them was started.
	Plan   plan.Plan
	Report engine.Report
	Begun  bool
}

func (s *Stages) run(p *plan.Plan) (*engine.Report, error) {
	report, err := s.Run(p)
	if report != nil {
		s.Begun, s.Plan.ClusterID, s.Plan.Version = true, p.ClusterID, p.Version
		s.Plan.Tasks, s.Plan.Held = append(s.Plan.Tasks, p.Tasks...), append(s.Plan.Held, p.Held...)
		s.Report.Results = append(s.Report.Results, report.Results...)
	}
	return report, err
}

// outcome keeps a later plan's refusal from claiming that nothing was changed.
func (s *Stages) outcome(ctx context.Context, err error) error {
	switch {
	case !s.Begun || err == nil:
		return err
	case ctx.Err() != nil:
		return exit.With(exit.Interrupted, err)
	case exit.CodeOf(err) == exit.Refused:
		return exit.With(exit.Failed, err)
	}
	return err
}
