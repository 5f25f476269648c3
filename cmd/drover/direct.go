package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/shell"
)

// commandLine takes one word for a line of the shell, and several for a program and its arguments.
func commandLine(words []string) string {
	if len(words) == 1 {
		return words[0]
	}
	return shell.Join(words)
}

// hostOutput returns what hides the secrets in a host's output.
func (in *invocation) hostOutput(showSecrets bool) func(string) string {
	if showSecrets {
		return func(text string) string { return text }
	}
	return func(text string) string { return string(in.Masker.File([]byte(text), false)) }
}

func newExecCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec PATTERN -- COMMAND...",
		Short: "Run a command as root on all hosts that match",
		Long: `Exec runs the command on all nodes of the pattern at once, and shows like output once. One word is a line for the shell;
several are a program and its arguments. It exits with 1 unless the command exits with 0 everywhere.
It takes no lease and keeps no quorum: what the command does is up to you. It is never repeated.`,
		Example: "  drover exec all -i inventory -- uname -r\n  drover exec kube_node -i inventory -o json -- 'df -h / | tail -n 1'",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return errors.New("give a host pattern, then --, then the command")
			}
			return nil
		},
	}
	var forks uint
	addForksFlag(cmd, &forks)
	showSecrets := addShowSecretsFlag(cmd)
	return onCluster(cmd, inOutage, func(in *invocation) error {
		hosts, err := in.Inventory.Match(in.args[0])
		if in.Limit = setOf(hosts); err != nil {
			return exit.Refuse(err)
		} else if len(in.Chosen()) == 0 {
			return exit.Refusef("no host that %s matches is in kube_control_plane, etcd or kube_node", in.args[0])
		}
		in.running.Store(true)
		results, err := in.Exec(in.ctx, commandLine(in.args[1:]), int(forks), in.hostOutput(*showSecrets))
		if err == nil {
			err = in.flags.output.judge(results, results.OK())
		}
		if in.ctx.Err() != nil {
			return exit.With(exit.Interrupted, errors.New("interrupted; the command may have run, or still run"))
		}
		return err
	})
}

func newSSHCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ssh HOST [-- COMMAND...]",
		Short:   "Open a shell on a host, with the inventory's login and bastion",
		Long:    "The shell is the login user's. drover exits with its exit code, and masks nothing.",
		Example: "  drover ssh server1 -i inventory\n  drover ssh agent1 -i inventory -- sudo top",
		Args:    cobra.MinimumNArgs(1),
	}
	return onCluster(cmd, inOutage|noReport, func(in *invocation) error {
		host, err := in.Host(in.ctx, in.args[0])
		if err != nil {
			return err
		}
		err = host.Interact(in.ctx, commandLine(in.args[1:]))
		if ended, exited := errors.AsType[*remote.ExitError](err); exited {
			return exit.Quiet(exit.Code(ended.Code))
		}
		return err
	})
}

func newLogsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs HOST [COMPONENT]",
		Short: "Show the log of RKE2, the kubelet, containerd or a static pod",
		Long: "Logs reads the host's own journal and files, so it needs no API. COMPONENT is one of these, the first by default:\n" +
			strings.Join(observe.LogComponents, ", ") + ".",
		Example: "  drover logs server1 -i inventory --follow\n  drover logs server1 etcd -i inventory --since 15m",
		Args:    cobra.RangeArgs(1, 2),
	}
	var request observe.LogRequest
	cmd.Flags().BoolVar(&request.Follow, "follow", false, "go on until Ctrl-C")
	cmd.Flags().DurationVar(&request.Since, "since", 0, "go back this long, such as 15m or 2h")
	cmd.Flags().IntVarP(&request.Lines, "lines", "n", 200, "without --since, show this `number` of lines")
	showSecrets := addShowSecretsFlag(cmd)
	return onCluster(cmd, inOutage|noReport, func(in *invocation) error {
		if request.Component = append(in.args, observe.LogComponents[0])[1]; !slices.Contains(observe.LogComponents, request.Component) {
			return exit.Refusef("there is no component %s; they are %s", request.Component, strings.Join(observe.LogComponents, ", "))
		} else if request.Lines < 0 || request.Since < 0 {
			return exit.Refusef("--lines and --since cannot be negative")
		}
		mask := in.hostOutput(*showSecrets)
		return in.Logs(in.ctx, in.args[0], request, func(line string) { fmt.Fprintln(cmd.OutOrStdout(), ui.Printable(mask(line))) })
	})
}
