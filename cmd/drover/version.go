package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/rke2"
)

// version is set by the linker; go install leaves it to the module's version.
var version string

func droverVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print drover's version",
		Example: "  drover version -o json",
		GroupID: groupOffline,
	}
	output := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report := struct {
			Version    string `json:"version"`
			Go         string `json:"go"`
			Platform   string `json:"platform"`
			OldestRKE2 string `json:"oldest_rke2"`
		}{droverVersion(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, rke2.OldestSupported.String()}
		if output.format == formatJSON {
			return writeJSON(cmd.OutOrStdout(), report)
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "drover %s (%s, %s), for RKE2 %s and later\n",
			report.Version, report.Go, report.Platform, report.OldestRKE2)
		return err
	}
	return cmd
}
