package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "explain NAME|--all",
		Short:   "Say what drover does with a Kubespray variable, tag, playbook or role",
		Example: "  drover explain kube_proxy_mode\n  drover explain kubernetes/kubeadm\n  drover explain --all -o json",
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
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if *all {
			return output.print(contract.ExplainAll(), answerList(contract.ExplainAll()))
		}
		answers, err := contract.Explain(args[0])
		if err != nil {
			return exit.Refuse(err)
		}
		return output.print(answers, strings.Join(pick.Map(answers, answerText), "\n"))
	}
	return cmd
}

func answerList(answers []contract.Answer) string {
	rows := []string{"KIND\tCLASS\tNAME"}
	for _, answer := range answers {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s", answer.Kind, answer.Class, answer.Name))
	}
	return words.Table(rows)
}

func answerText(answer contract.Answer) string {
	rows := []string{fmt.Sprintf("%s (%s): %s", answer.Name, answer.Kind, answer.Class), "  " + answer.Effect}
	field := func(label, text string) {
		if text != "" {
			rows = append(rows, "  "+label+":\t"+text)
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
	return words.Table(rows)
}
