package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-multierror"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/drover-rke2/drover/cmd/drover/internal/operate"
	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/lease"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/plan"
)

// traits are what sets a command that reaches hosts apart from the others.
type traits int

const (
	// runsPlans takes the lease, and has the runFlags.
	runsPlans traits = 1 << iota
	takesLimit
	takesTags
	// inOutage must work whatever else the inventory gets wrong.
	inOutage
	// readOnly runs plans, and yet needs no lease.
	readOnly
	// noReport passes on a host's own output, so it has no -o.
	noReport
)

func (t traits) has(trait traits) bool { return t&trait != 0 }

// clusterFlags are the flags of every command that reaches hosts.
type clusterFlags struct {
	traits
	runFlags
	inventory *inventoryFlags
	ssh       *sshFlags
	output    *outputFlag
	limit     limitFlag
	tags      tagFlags
	verbosity int
	timings   bool
}

func addClusterFlags(cmd *cobra.Command, of traits, formats ...string) *clusterFlags {
	f := &clusterFlags{traits: of, inventory: addInventoryFlags(cmd), ssh: addSSHFlags(cmd)}
	if !of.has(noReport) {
		f.output = addOutputFlag(cmd, formats...)
	}
	cmd.Flags().CountVarP(&f.verbosity, "verbose", "v", "say more: all of a plan, and how each host is logged in to")
	cmd.Flags().BoolVar(&f.timings, "timings", false, "at the end, list what the command waited for, and how long")
	if of.has(runsPlans) {
		f.addRunFlags(cmd)
	}
	if of.has(takesLimit) {
		f.limit.add(cmd)
	}
	if of.has(takesTags) {
		f.tags.add(cmd)
	}
	return f
}

// invocation is one run of a command against a cluster.
type invocation struct {
	*operate.Session
	flags *clusterFlags
	cmd   *cobra.Command
	args  []string
	began time.Time
	// ctx ends at the first Ctrl-C, and hard at the second.
	ctx, hard context.Context
	// running says that tasks are under way, so the first Ctrl-C does not end the command at once.
	running atomic.Bool
	access  *sshAccess
}

// waits is nil without --timings.
func (in *invocation) waits(console *ui.Console, masker *secret.Masker) ui.Timings {
	if !in.flags.timings {
		return nil
	}
	return console.Timeline.Between(in.began, time.Now(), masker.Mask)
}

func (in *invocation) summarize(p *plan.Plan, report *engine.Report) ui.Summary {
	summary := ui.NewSummary(p, report, time.Since(in.began), in.Masker)
	summary.Timings = in.waits(in.Console, in.Masker)
	return summary
}

// onCluster makes do the whole of a command that reaches hosts.
func onCluster(cmd *cobra.Command, of traits, do func(*invocation) error, formats ...string) *cobra.Command {
	flags := addClusterFlags(cmd, of, formats...)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return flags.with(cmd, do) }
	return cmd
}

// with loads the inventory, and gives do a session. Nothing is connected until the session asks.
func (f *clusterFlags) with(cmd *cobra.Command, do func(*invocation) error) error {
	masker := &secret.Masker{}
	console := ui.NewConsole(cmd.ErrOrStderr(), masker)
	in := &invocation{flags: f, cmd: cmd, args: cmd.Flags().Args(), began: time.Now()}
	var release func()
	leased, abort := context.WithCancelCause(cmd.Context())
	defer abort(nil)
	in.ctx, in.hard, release = catchInterrupts(leased, func() {
		if in.running.Load() {
			console.Printf("Stopping once the running steps reach a safe end. Ctrl-C again stops at once.")
		}
	})
	defer release()
	cmd.SetContext(in.ctx)

	err := f.open(in, operate.Request{
		Changes: f.has(runsPlans) && !f.dryRun && !f.has(readOnly), Holder: lease.ThisRun(publicCommand(cmd), in.began), Abort: abort,
		Outage: f.has(inOutage), Console: console, Masker: masker, Flags: flagNames(cmd), Drover: droverVersion(),
	})
	if err == nil {
		err = do(in)
	}
	console.Status("")
	fmt.Fprint(cmd.ErrOrStderr(), in.waits(console, masker).Text()) // like all progress, they decide no exit code
	in.EndHistory(in.hard, err)
	lost := in.ReleaseLease()
	if in.access != nil {
		in.access.fleet.Close()
	}
	switch {
	case err == nil:
	case lost != nil:
		err = exit.With(exit.Failed, multierror.Append(lost, beyondInterruption(err)...))
	case !in.running.Load() && (in.ctx.Err() != nil || errors.Is(err, remote.ErrInterrupted)):
		err = exit.With(exit.Interrupted, multierror.Append(errors.New("interrupted; nothing was changed"), beyondInterruption(err)...))
	}
	return maskError(err, masker)
}

// beyondInterruption leaves out the causes that say only that the command was stopped.
func beyondInterruption(err error) []error {
	return slices.DeleteFunc(slices.Clone(exit.Causes(err)), func(cause error) bool {
		return cause.Error() == "" || errors.Is(cause, remote.ErrInterrupted) || errors.Is(cause, engine.ErrInterrupted) ||
			strings.HasSuffix(cause.Error(), context.Canceled.Error())
	})
}

func (f *clusterFlags) open(in *invocation, request operate.Request) (err error) {
	if request.Inventory, err = f.inventory.load(in.cmd, contract.DerivedGroups()); err != nil {
		return err
	}
	for _, password := range f.inventory.passwords {
		request.Masker.Add(password.Secret)
	}
	limit, err := f.limit.hosts(request.Inventory)
	if err != nil {
		return err
	}
	request.Limit = setOf(limit)
	request.Connect = func(ctx context.Context, nodes []*spec.Node) (map[string]*remote.Host, map[string]error, error) {
		if in.access == nil {
			var trace func(host, message string)
			if f.verbosity > 0 {
				trace = func(host, message string) { request.Console.Printf("%s: %s", host, message) }
			}
			access, err := f.ssh.open(in.cmd, f.inventory.config, request.Console, trace)
			if err != nil {
				return nil, nil, err
			}
			in.access = access
			request.Masker.Add(access.secrets...)
		}
		targets := make([]remote.Target, len(nodes))
		for i, node := range nodes {
			targets[i] = in.access.target(node.Host, node.Access)
			targets[i].SpareShell = request.Changes && node.Role.Server() // for the lease
		}
		request.Console.Status("connecting to " + words.Count(len(nodes), "host"))
		defer request.Console.Status("")
		hosts, failures := in.access.fleet.Connect(ctx, targets)
		for _, failure := range failures {
			if errors.Is(failure, remote.ErrInterrupted) {
				return nil, nil, failure
			}
		}
		return hosts, failures, ctx.Err()
	}
	if in.Session, err = operate.Open(request); err == nil && len(in.Chosen()) == 0 {
		return exit.Refusef("--limit: no host that it matches is in kube_control_plane, etcd or kube_node")
	} else if err == nil && f.has(takesTags) && !f.has(readOnly) {
		return f.tags.apply(in)
	}
	return err
}

// setOf is nil for nil, which as a limit stands for all hosts.
func setOf(hosts []string) map[string]bool {
	if hosts == nil {
		return nil
	}
	set := map[string]bool{}
	for _, host := range hosts {
		set[host] = true
	}
	return set
}

// maskError keeps the exit code, and the causes apart.
func maskError(err error, masker *secret.Masker) error {
	if err == nil || err.Error() == "" {
		return err
	}
	var masked *multierror.Error
	for _, cause := range exit.Causes(err) {
		masked = multierror.Append(masked, errors.New(ui.Printable(masker.Mask(cause.Error()))))
	}
	return exit.With(exit.CodeOf(err), masked)
}

// publicFlags are those that tell another operator what a run does. Others, such as -e, may hold secrets.
var publicFlags = []string{"limit", "tags", "skip-tags", "plan"}

// publicCommand is the command line as the lease records it.
func publicCommand(cmd *cobra.Command) string {
	words := append([]string{cmd.CommandPath()}, cmd.Flags().Args()...)
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if slices.Contains(publicFlags, flag.Name) {
			words = append(words, "--"+flag.Name, strings.Trim(flag.Value.String(), "[]"))
		}
	})
	return strings.Join(words, " ")
}

// tagFlags select steps by Kubespray's tags.
type tagFlags struct {
	tags, skipped []string
}

func (f *tagFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringSliceVarP(&f.tags, "tags", "t", nil, "run only the steps of these Kubespray `tags`")
	cmd.Flags().StringSliceVar(&f.skipped, "skip-tags", nil, "leave out the steps of these Kubespray `tags`")
}

// apply selects the session's steps, and says what each tag means here.
func (f *tagFlags) apply(in *invocation) error {
	// An unset shell variable must not widen a run to every step.
	if in.cmd.Flags().Changed("tags") && strings.TrimSpace(strings.Join(f.tags, "")) == "" && f.tags != nil {
		return exit.Refusef("--tags is empty\nLeave it out to run every step.")
	}
	selection, err := contract.SelectSteps(f.tags, f.skipped)
	if err != nil {
		return exit.Refuse(err)
	}
	for _, note := range selection.Notes {
		in.Console.Printf("note: %s", note)
	}
	in.Steps = selection.Has
	return nil
}
