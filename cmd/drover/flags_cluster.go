package main

import (
	"context"
	"errors"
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

// clusterFlags are the flags of every command that reaches hosts.
type clusterFlags struct {
	inventory *inventoryFlags
	ssh       *sshFlags
	// limit and tags are nil for a command without them.
	limit *limitFlag
	tags  *tagFlags
	// run is nil for a command that only reads.
	run       *runFlags
	verbosity int
	timings   bool
	// outage marks a command that must work whatever else the inventory gets wrong.
	outage bool
	// readOnly marks a command that runs plans, and yet needs no lease.
	readOnly bool
}

func addClusterFlags(cmd *cobra.Command) *clusterFlags {
	f := &clusterFlags{inventory: addInventoryFlags(cmd), ssh: addSSHFlags(cmd)}
	cmd.Flags().CountVarP(&f.verbosity, "verbose", "v", "say more, such as how each host is logged in to")
	cmd.Flags().BoolVar(&f.timings, "timings", false, "at the end, list what the command waited for, and how long")
	return f
}

// invocation is one run of a command against a cluster.
type invocation struct {
	*operate.Session
	cmd *cobra.Command
	// flags is nil for a command that runs no plan.
	flags *runFlags
	began time.Time
	// ctx ends at the first Ctrl-C, and hard at the second.
	ctx, hard context.Context
	// running says that tasks are under way, so the first Ctrl-C does not end the command at once.
	running atomic.Bool
	access  *sshAccess
	// timed is --timings.
	timed bool
}

// timings is nil without --timings.
func (in *invocation) timings(console *ui.Console, masker *secret.Masker) ui.Timings {
	if !in.timed {
		return nil
	}
	return console.Timeline.Between(in.began, time.Now(), masker.Mask)
}

// summarize tells how the tasks of a plan went.
func (in *invocation) summarize(p *plan.Plan, report *engine.Report) ui.Summary {
	summary := ui.NewSummary(p, report, time.Since(in.began), in.Masker)
	summary.Timings = in.timings(in.Console, in.Masker)
	return summary
}

// handle makes do the whole of a command.
func (f *clusterFlags) handle(cmd *cobra.Command, do func(in *invocation, args []string) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return f.with(cmd, func(in *invocation) error { return do(in, args) })
	}
	return cmd
}

// with loads the inventory, and gives do a session. Nothing is connected until the session asks.
func (f *clusterFlags) with(cmd *cobra.Command, do func(*invocation) error) error {
	masker := &secret.Masker{}
	console := ui.NewConsole(cmd.ErrOrStderr(), masker)
	in := &invocation{cmd: cmd, flags: f.run, began: time.Now(), timed: f.timings}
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
		Changes: f.run != nil && !f.run.dryRun && !f.readOnly, Holder: lease.ThisRun(publicCommand(cmd), in.began), Abort: abort,
		Outage: f.outage, Console: console, Masker: masker,
	})
	if err == nil {
		err = do(in)
	}
	console.Status("")
	_ = in.timings(console, masker).WriteText(cmd.ErrOrStderr()) // like all progress, they decide no exit code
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
	if request.Inventory, err = f.inventory.load(in.cmd, contract.DerivedGroups(), contract.KnownGroups()); err != nil {
		return err
	}
	for _, password := range f.inventory.passwords {
		request.Masker.Add(password.Secret)
	}
	if f.limit != nil && f.limit.given {
		hosts, err := f.limit.hosts(request.Inventory)
		if err != nil {
			return err
		}
		request.Limit = map[string]bool{}
		for _, host := range hosts {
			request.Limit[host] = true
		}
	}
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
	} else if err == nil && f.tags != nil && !f.readOnly {
		return f.tags.apply(in)
	}
	return err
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
