package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/exit"
)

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
