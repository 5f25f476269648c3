package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/exit"
)

// The help's command groups, by how far a command reaches.
const (
	groupOffline  = "offline"
	groupReadOnly = "read-only"
	groupChanging = "changing"
)

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "drover",
		Short:         "Build and operate RKE2 clusters from a Kubespray inventory",
		Long:          "drover builds and operates RKE2 clusters over SSH, from a Kubespray inventory.\n\n" + exitCodeHelp(),
		Example:       "  drover plan -i inventory/hosts.yml\n  drover converge -i inventory/hosts.yml",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddGroup(
		&cobra.Group{ID: groupOffline, Title: "Offline:"},
		&cobra.Group{ID: groupReadOnly, Title: "Read the hosts:"},
		&cobra.Group{ID: groupChanging, Title: "Change the hosts:"},
	)
	root.SetHelpCommandGroupID(groupOffline)
	root.SetCompletionCommandGroupID(groupOffline)
	root.AddCommand(
		newInventoryCommand(),
		newValidateCommand(),
		newExplainCommand(),
		newRenderCommand(),
		newInitCommand(),
		newVersionCommand(),
		newIDCommand(),
		newPreflightCommand(),
		newPlanCommand(),
		newReleaseCommand(),
		newHealthCommand(),
		newDoctorCommand(),
		newKubeconfigCommand(),
		newConvergeCommand(),
		newNodeCommand(),
		newUpgradeCommand(),
		newResetCommand(),
		newSnapshotCommand(),
		newRecoverCommand(),
		newCertsCommand(),
		newTokenCommand(),
		newSecretsCommand(),
		newAddonsCommand(),
		newGitOpsCommand(),
		newPlaybookCommand(),
		newUnlockCommand(),
	)
	root.InitDefaultCompletionCmd()
	refuseBadUsage(root)
	return root
}

// refuseBadUsage makes every mistake on the command line a refusal that points to the help.
func refuseBadUsage(cmd *cobra.Command) {
	usageError := func(cmd *cobra.Command, err error) error {
		return exit.Refusef("%w\nSee '%s --help'.", err, cmd.CommandPath())
	}
	cmd.SetFlagErrorFunc(usageError)
	if !cmd.Runnable() {
		cmd.Args = noUnknownSubcommand
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	checkArgs := cmd.Args
	if checkArgs == nil {
		checkArgs = cobra.NoArgs
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if err := checkArgs(cmd, args); err != nil {
			return usageError(cmd, err)
		}
		return nil
	}
	for _, child := range cmd.Commands() {
		refuseBadUsage(child)
	}
}

func noUnknownSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %q?", args[0], near[0])
	}
	return fmt.Errorf("unknown command %q", args[0])
}

func exitCodeHelp() string {
	var help strings.Builder
	help.WriteString("Exit codes:")
	for _, meaning := range exit.Meanings {
		fmt.Fprintf(&help, "\n  %3d  %s", meaning.Code, meaning.Text)
	}
	return help.String()
}
