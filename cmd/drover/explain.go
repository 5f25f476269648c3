package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/exit"
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "explain NAME|--all",
		Short:   "Say what drover does with a Kubespray variable, tag, playbook or role",
		Example: "  drover explain kube_proxy_mode\n  drover explain kubernetes/kubeadm\n  drover explain --all -o json",
		GroupID: groupOffline,
	}
	output := addOutputFlag(cmd)
	all := cmd.Flags().Bool("all", false, "list every name")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if *all {
			return cobra.NoArgs(cmd, args)
		}
		return cobra.ExactArgs(1)(cmd, args)
	}
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, start string) ([]cobra.Completion, cobra.ShellCompDirective) {
		var names []cobra.Completion
		for _, answer := range contract.ExplainAll() {
			if len(args) == 0 && strings.HasPrefix(answer.Name, start) {
				names = append(names, answer.Name)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		answers, write := contract.ExplainAll(), writeAnswerList
		if !*all {
			if answers, err = contract.Explain(args[0]); err != nil {
				return exit.Refuse(err)
			}
			write = writeAnswers
		}
		return output.writeEither(cmd.OutOrStdout(), answers, func(w io.Writer) error {
			columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
			write(columns, answers)
			return columns.Flush()
		})
	}
	return cmd
}

func writeAnswerList(w io.Writer, answers []contract.Answer) {
	fmt.Fprintln(w, "KIND\tCLASS\tNAME")
	for _, answer := range answers {
		fmt.Fprintf(w, "%s\t%s\t%s\n", answer.Kind, answer.Class, answer.Name)
	}
}

func writeAnswers(w io.Writer, answers []contract.Answer) {
	for i, answer := range answers {
		if i > 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintf(w, "%s (%s): %s\n  %s\n", answer.Name, answer.Kind, answer.Class, answer.Effect)
		field := func(label, text string) {
			if text != "" {
				fmt.Fprintf(w, "  %s:\t%s\n", label, text)
			}
		}
		field("If set", answer.Handling.Meaning())
		field("Instead", answer.Instead)
		field("Active when", answer.ActiveWhen)
		field("Type", string(answer.Type))
		field("Values", strings.Join(answer.Choices, ", "))
		if answer.Default != nil {
			text, isText := answer.Default.(string)
			if !isText || text == "" {
				encoded, _ := json.Marshal(answer.Default) // it was read from JSON
				text = string(encoded)
			}
			if table.Lookup(answer.Name).Own {
				field("Default", text)
			} else {
				field("Kubespray's default", text)
			}
		}
		field("If unset", answer.Unset)
		field("Protects", answer.Protects)
		field("Scope", answer.Scope.Meaning())
		field("Last in Kubespray", answer.Until)
		field("Steps", strings.Join(answer.Steps, ", "))
		if answer.Command != "" {
			field("Command", "drover "+answer.Command)
		}
	}
}
