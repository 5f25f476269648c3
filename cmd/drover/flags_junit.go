package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/operate"
	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/localfile"
)

const formatJUnit = "junit"

type junitFlag struct{ path string }

// addJUnitFlag also refuses, before the command runs, a file that the report must not replace.
func addJUnitFlag(cmd *cobra.Command) *junitFlag {
	f := &junitFlag{}
	cmd.Flags().StringVar(&f.path, "junit", "", "also write the report as JUnit XML to this `file`")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if f.path == "" {
			return nil
		} else if err := localfile.CheckReplaceable(f.path, "report", ui.IsJUnitReport); err != nil {
			return exit.Refusef("--junit: %w", err)
		}
		return nil
	}
	return f
}

// report writes the checks of a run that has begun, however it has ended.
func (f *junitFlag) report(in *invocation, run operate.Drill, err error) error {
	if !run.Stages.Begun {
		return err
	}
	run.Report.Seconds = time.Since(in.began).Round(time.Millisecond).Seconds()
	if f.path != "" {
		err = errors.Join(err, localfile.Stream(f.path, 0o644, run.Report.WriteJUnit))
	}
	if in.flags.output.format == formatJUnit {
		return errors.Join(err, run.Report.WriteJUnit(in.cmd.OutOrStdout()))
	}
	return errors.Join(err, in.flags.output.write(run.Report))
}
