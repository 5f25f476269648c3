package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/spec"
)

// tagFlags select steps by Kubespray's tags.
type tagFlags struct {
	tags, skipped []string
}

func addTagFlags(cmd *cobra.Command) *tagFlags {
	f := &tagFlags{}
	cmd.Flags().StringSliceVarP(&f.tags, "tags", "t", nil, "run only the steps of these Kubespray `tags`")
	cmd.Flags().StringSliceVar(&f.skipped, "skip-tags", nil, "leave out the steps of these Kubespray `tags`")
	return f
}

// steps returns nil for all steps, and says what each tag means here.
func (f *tagFlags) steps(in *invocation) (func(spec.Step) bool, error) {
	// An unset shell variable must not widen a run to every step.
	if in.cmd.Flags().Changed("tags") && strings.TrimSpace(strings.Join(f.tags, "")) == "" && f.tags != nil {
		return nil, exit.Refusef("--tags is empty\nLeave it out to run every step.")
	}
	selection, err := contract.SelectSteps(f.tags, f.skipped)
	if err != nil {
		return nil, exit.Refuse(err)
	}
	for _, note := range selection.Notes {
		in.Console.Printf("note: %s", note)
	}
	return selection.Has, nil
}
