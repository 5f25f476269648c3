package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/drover-rke2/drover/cmd/drover/internal/operate"
	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/tasks/plan"
)

// runFlags are the flags of every command that changes hosts.
type runFlags struct {
	dryRun bool
	// approved says that the operator has seen the restarts coming, or need not.
	approved    bool
	phrases     []string
	forks       uint
	waitTimeout time.Duration
}

func (f *runFlags) addRunFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the plan and change nothing")
	flags.StringArrayVar(&f.phrases, "confirm", nil, "the `phrase` that a destructive step asks for; may be repeated")
	flags.BoolVar(&f.approved, "auto-approve", false, "on a terminal, do not ask before nodes are restarted or drained; opens no gate")
	addForksFlag(cmd, &f.forks)
	flags.DurationVar(&f.waitTimeout, "wait-timeout", 10*time.Minute, "how long to wait for a node to come up, or for the cluster's health")
}

func addForksFlag(cmd *cobra.Command, forks *uint) {
	cmd.Flags().UintVarP(forks, "forks", "f", 0, "run at most this `number` of tasks at once (default no limit)")
}

// execute runs what a planner has returned, or with --dry-run prints it.
func (in *invocation) execute(p *plan.Plan, err error) error {
	if err != nil {
		return err
	}
	return in.executeAndReport(p, nil)
}

// stages is for an operation of several plans. A phrase is asked for once.
func (in *invocation) stages() *operate.Stages {
	stages := &operate.Stages{}
	stages.Run = func(p *plan.Plan) (*engine.Report, error) {
		report, err := in.flags.run(in, p)
		in.running.Store(stages.Begun || report != nil)
		for _, task := range p.Tasks {
			for _, gate := range task.Gates {
				if report != nil && !slices.Contains(in.flags.phrases, gate.Phrase) {
					in.flags.phrases = append(in.flags.phrases, gate.Phrase)
				}
			}
		}
		return report, err
	}
	if in.flags.dryRun {
		stages.Show = in.showPlan
	}
	return stages
}

// executeAndReport adds to the summary what result, if not nil, finds once the run has ended, however it ended.
func (in *invocation) executeAndReport(p *plan.Plan, result func(*engine.Report) ui.Result) error {
	f := in.flags
	if f.dryRun {
		return in.showPlan(p)
	}
	report, runErr := f.run(in, p)
	if report == nil {
		return runErr
	}
	summary := in.summarize(p, report)
	if result != nil {
		summary.Result = result(report)
	}
	return errors.Join(runErr, f.output.write(summary))
}

// run returns a nil report if nothing was started.
func (f *runFlags) run(in *invocation, p *plan.Plan) (*engine.Report, error) {
	if f.waitTimeout <= 0 {
		return nil, exit.Refusef("--wait-timeout must be more than zero, such as 10m")
	}
	options := operate.RunOptions{
		Title: in.cmd.CommandPath(), Parallel: int(f.forks), WaitTimeout: f.waitTimeout, Phrases: f.phrases, Gentle: in.ctx,
	}
	if prompter := operatorTerminal(); prompter == nil && p.Prompts {
		return nil, exit.Refusef("upgrade_node_confirm and upgrade_node_post_upgrade_confirm need a terminal to ask on\n" +
			"Unset them, or use their _pause_seconds.")
	} else if prompter != nil {
		if err := f.approve(in, p, prompter); err != nil {
			return nil, err
		}
		options.Confirm = func(ctx context.Context, question string) (bool, error) {
			defer in.Console.Hold()()
			return prompter.Confirm(ctx, ui.Printable(question))
		}
		options.Ask = func(gate engine.Gate) (string, error) {
			return prompter.Line(in.ctx, ui.Printable(in.Masker.Mask(gate.Loss))+"\nType "+gate.Phrase+" to go ahead: ")
		}
	}
	in.running.Store(true)
	report, err := in.Run(in.hard, p, options)
	in.running.Store(report != nil)
	return report, err
}

// approve shows the restarts and drains, and asks once whether to go ahead. A phrase that is about to be typed is answer enough.
func (f *runFlags) approve(in *invocation, p *plan.Plan, terminal *remote.Terminal) error {
	if f.approved || !slices.ContainsFunc(p.Tasks, func(t plan.Task) bool { return t.Kind.Disturbs() }) {
		return nil
	}
	f.approved = true
	shown := in.Explain(p)
	in.Console.Printf("%s", shown.Head())
	if slices.ContainsFunc(shown.Gates, func(gate ui.Gate) bool { return !slices.Contains(f.phrases, gate.Phrase) }) {
		return nil
	}
	yes, err := terminal.Confirm(in.ctx, "Go ahead?")
	if err == nil && !yes {
		return exit.With(exit.Unconfirmed, errors.New("the answer was not yes; nothing was changed\n--auto-approve does without the question."))
	}
	return err
}

// operatorTerminal returns nil unless someone is there to answer.
func operatorTerminal() *remote.Terminal {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return nil
	}
	return remote.OpenTerminal()
}

// showPlan fails as the run would, if the plan leaves hosts out.
func (in *invocation) showPlan(p *plan.Plan) error {
	shown := in.Explain(p)
	shown.Verbose = in.flags.verbosity > 0
	text := ui.Text(shown, in.cmd.OutOrStdout())
	switch in.flags.output.format {
	case formatMarkdown:
		text = shown.Markdown()
	case formatDot:
		text = shown.Dot()
	}
	if err := in.flags.output.print(shown, text); err != nil {
		return err
	}
	return operate.HeldError(p)
}

// reportPlan is showPlan that, for --detailed-exitcode, also says by its exit code that changes are pending.
func (in *invocation) reportPlan(p *plan.Plan, detailed bool) error {
	if err := in.showPlan(p); err != nil || !detailed || !p.Changes() {
		return err
	}
	return exit.Quiet(exit.Pending)
}
