package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/localfile"
)

const (
	formatText     = "text"
	formatJSON     = "json"
	formatMarkdown = "markdown"
	formatDot      = "dot"
)

// outputFlag is -o: one of the formats that a command offers.
type outputFlag struct {
	cmd     *cobra.Command
	format  string
	offered []string
}

// addOutputFlag offers text, JSON and any further formats.
func addOutputFlag(cmd *cobra.Command, further ...string) *outputFlag {
	flag := &outputFlag{cmd: cmd, format: formatText, offered: append([]string{formatText, formatJSON}, further...)}
	cmd.Flags().VarP(flag, "output", "o", "output format: "+strings.Join(flag.offered, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(flag.offered, cobra.ShellCompDirectiveNoFileComp)))
	return flag
}

func (f *outputFlag) String() string { return f.format }

func (f *outputFlag) Type() string { return "format" }

func (f *outputFlag) Set(format string) error {
	if !slices.Contains(f.offered, format) {
		return fmt.Errorf("use one of %s", strings.Join(f.offered, ", "))
	}
	f.format = format
	return nil
}

// write prints a result as text or as JSON.
func (f *outputFlag) write(result ui.Result) error {
	return f.print(result, ui.Text(result, f.cmd.OutOrStdout()))
}

// judge is write for the result of a check, which fails the command unless it is ok.
func (f *outputFlag) judge(result ui.Result, ok bool) error {
	if err := f.write(result); err != nil || ok {
		return err
	}
	return exit.Quiet(exit.Failed)
}

// print prints the value for -o json, and otherwise the text.
func (f *outputFlag) print(value any, text string) error {
	if f.format != formatJSON {
		_, err := io.WriteString(f.cmd.OutOrStdout(), text)
		return err
	}
	encoder := json.NewEncoder(f.cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// leaveStdoutTo sends the report to stderr if the file that --out names is the standard output.
func leaveStdoutTo(cmd *cobra.Command, out string) {
	if localfile.IsStdout(out) {
		cmd.SetOut(cmd.ErrOrStderr())
	}
}
