package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/localfile"
)

// The values of -o.
const (
	formatText     = "text"
	formatJSON     = "json"
	formatMarkdown = "markdown"
	formatDot      = "dot"
)

// outputFlag is -o: one of the formats that a command offers.
type outputFlag struct {
	format  string
	offered []string
}

// addOutputFlag offers text, JSON and any further formats.
func addOutputFlag(cmd *cobra.Command, further ...string) *outputFlag {
	flag := &outputFlag{format: formatText, offered: append([]string{formatText, formatJSON}, further...)}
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
func (f *outputFlag) write(w io.Writer, result ui.Result) error {
	return f.writeEither(w, result, result.WriteText)
}

// writeEither is write for a value that has no text form of its own.
func (f *outputFlag) writeEither(w io.Writer, value any, text func(io.Writer) error) error {
	if f.format == formatJSON {
		return writeJSON(w, value)
	}
	return text(w)
}

// leaveStdoutTo sends the report to stderr if the file that --out names is the standard output.
func leaveStdoutTo(cmd *cobra.Command, out string) {
	if localfile.IsStdout(out) {
		cmd.SetOut(cmd.ErrOrStderr())
	}
}

func asText(text string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}
}

func asJSON(value any) func(io.Writer) error {
	return func(w io.Writer) error { return writeJSON(w, value) }
}

func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
