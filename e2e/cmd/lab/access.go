package main

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/drover-rke2/drover/e2e/lab"
)

func accessCommands() []*cobra.Command {
	commands := []*cobra.Command{
		execCommand(),
		onLab("ssh NODE [-- COMMAND...]", "Run a command, or a shell, as root on a node", cobra.MinimumNArgs(1), ssh),
		onLab("kubectl -- ARGUMENT...", "Run kubectl as admin on any live server", cobra.ArbitraryArgs, (*lab.Lab).Kubectl),
	}
	for _, command := range commands {
		command.Flags().SetInterspersed(false)
	}
	return commands
}

func execCommand() *cobra.Command {
	var roundTrip time.Duration
	command := onLab("exec -- COMMAND...", "Run a command in the lab's network", cobra.MinimumNArgs(1), func(l *lab.Lab, args []string) error {
		if roundTrip > 0 {
			return execFromAfar(l, roundTrip, args)
		}
		return l.Exec(args, os.Environ())
	})
	command.Flags().DurationVar(&roundTrip, "round-trip", 0, "reach the nodes over a link that takes this long there and back")
	return command
}

// execFromAfar stays beside the command, since this process is its link.
func execFromAfar(l *lab.Lab, roundTrip time.Duration, args []string) error {
	distant, err := l.NewDistant(roundTrip)
	if err != nil {
		return err
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := distant.Start(cmd); err != nil {
		return err
	}
	signal.Ignore(os.Interrupt) // the terminal sends it to the command too
	err = cmd.Wait()
	time.Sleep(roundTrip) // the command's last packets close its connections
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		os.Exit(exit.ExitCode())
	}
	return err
}

func ssh(l *lab.Lab, args []string) error {
	node, err := l.Node(args[0])
	if err != nil {
		return err
	}
	command := args[1:]
	if len(command) > 0 && command[0] == "--" {
		command = command[1:]
	}
	terminal := term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))
	return l.Exec(l.SSHCommand(node, command, terminal), os.Environ())
}
