package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/exit"
)

const offlineGroup = "Offline"

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "drover",
		Short:         "Build and operate RKE2 clusters from a Kubespray inventory",
		Long:          "drover builds and operates RKE2 clusters over SSH, from a Kubespray inventory.\n\n" + exitCodeHelp(),
		Example:       "  drover init my-cluster && cd my-cluster\n  drover plan\n  drover converge",
		Version:       thisBuild().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addGroup(root, offlineGroup, newInventoryCommand(), newVaultCommand(), newValidateCommand(), newExplainCommand(), newRenderCommand(),
		newInitCommand(), newImportCommand(), newVersionCommand())
	addGroup(root, "Read the hosts", newIDCommand(), newPreflightCommand(), newPlanCommand(), newReleaseCommand(), newHealthCommand(),
		newDoctorCommand(), newHistoryCommand(), newLogsCommand(), newKubeconfigCommand())
	addGroup(root, "Change the hosts", newConvergeCommand(), newVerifyCommand(), newNodeCommand(), newUpgradeCommand(), newResetCommand(),
		newSnapshotCommand(),
		newRecoverCommand(), newCertsCommand(), newTokenCommand(), newSecretsCommand(), newAddonsCommand(), newGitOpsCommand(),
		newRestartCommand(), newRebootCommand(), newEtcdCommand(), newPlaybookCommand(), newUnlockCommand())
	addGroup(root, "Run your own commands", newExecCommand(), newSSHCommand())
	root.SetVersionTemplate("{{.Version}}\n")
	root.Flags().Bool("version", false, "print drover's version") // cobra's own would take -v, which means verbose elsewhere
	addHelpAndCompletion(root)
	refuseBadUsage(root)
	return root
}

// addGroup adds commands under one heading of the help, which says how far they reach.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// addHelpAndCompletion adds cobra's own commands, with examples like all others.
func addHelpAndCompletion(root *cobra.Command) {
	root.SetHelpCommandGroupID(offlineGroup)
	root.SetCompletionCommandGroupID(offlineGroup)
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example, cmd.Args = "  drover help snapshot restore", cobra.ArbitraryArgs
			cmd.RunE = func(_ *cobra.Command, path []string) error {
				topic, rest, _ := root.Find(path) // it fails only for a root without Args
				if len(rest) > 0 && topic.HasSubCommands() {
					return usageError(topic, unknownCommand(topic, rest[0]))
				}
				topic.InitDefaultHelpFlag()
				return topic.Help()
			}
		case "completion":
			cmd.Example = completionExamples["bash"]
			for _, shell := range cmd.Commands() {
				shell.Example = completionExamples[shell.Name()]
			}
		}
	}
}

var completionExamples = map[string]string{
	"bash":       "  source <(drover completion bash)",
	"zsh":        "  source <(drover completion zsh)",
	"fish":       "  drover completion fish | source",
	"powershell": "  drover completion powershell | Out-String | Invoke-Expression",
}

func exitCodeHelp() string {
	var help strings.Builder
	help.WriteString("Exit codes:")
	for _, meaning := range exit.Meanings {
		fmt.Fprintf(&help, "\n  %3d  %s", meaning.Code, meaning.Text)
	}
	return help.String()
}
