// Command lab boots blank machines on which a cluster can be built, and breaks them on request.
package main

import (
	"cmp"
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/e2e/lab"
)

func main() {
	root := &cobra.Command{
		Use:   "lab",
		Short: "Boot machines with real systemd and sshd in namespaces",
		Long: "Boot machines with real systemd and sshd in namespaces.\n" +
			"LAB_DIR (default .lab) holds one lab; several can run side by side.",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(lifecycleCommands()...)
	root.AddCommand(accessCommands()...)
	root.AddCommand(faultCommands()...)
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}

func labDir() string { return cmp.Or(os.Getenv("LAB_DIR"), ".lab") }

// useStandardUmask keeps the caller's umask out of the nodes' files.
func useStandardUmask() { syscall.Umask(0o022) }

// onLab makes a command that acts on the running lab.
func onLab(use, short string, args cobra.PositionalArgs, do func(*lab.Lab, []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(_ *cobra.Command, args []string) error {
		l, err := lab.Open(labDir())
		if err != nil {
			return err
		}
		return do(l, args)
	}}
}

// onNodes makes a command that acts on each named node.
func onNodes(name, short string, do func(*lab.Lab, lab.Node) error) *cobra.Command {
	return onLab(name+" NODE...", short, cobra.MinimumNArgs(1), func(l *lab.Lab, names []string) error {
		useStandardUmask()
		nodes := make([]lab.Node, len(names))
		for i, name := range names {
			node, err := l.Node(name)
			if err != nil {
				return err
			}
			nodes[i] = node
		}
		for _, node := range nodes {
			if err := do(l, node); err != nil {
				return err
			}
		}
		return nil
	})
}
