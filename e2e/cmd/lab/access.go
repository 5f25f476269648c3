package main

import (
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/drover-rke2/drover/e2e/lab"
)

func accessCommands() []*cobra.Command {
	commands := []*cobra.Command{
		onLab("exec -- COMMAND...", "Run a command in the lab's network", cobra.MinimumNArgs(1),
			func(l *lab.Lab, args []string) error { return l.Exec(args, os.Environ()) }),
		onLab("ssh NODE [-- COMMAND...]", "Run a command, or a shell, as root on a node", cobra.MinimumNArgs(1), ssh),
		onLab("kubectl -- ARGUMENT...", "Run kubectl as admin on any live server", cobra.ArbitraryArgs, (*lab.Lab).Kubectl),
	}
	for _, command := range commands {
		command.Flags().SetInterspersed(false)
	}
	return commands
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
