package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/rke2"
)

// version is set by the linker for `make dist VERSION=…`. Otherwise Go has derived one, from Git or the module.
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

type build struct {
	Version    string `json:"version"`
	Go         string `json:"go"`
	Platform   string `json:"platform"`
	OldestRKE2 string `json:"oldest_rke2"`
}

func thisBuild() build {
	return build{droverVersion(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, rke2.OldestSupported.String()}
}

func (b build) String() string {
	return fmt.Sprintf("drover %s (%s, %s), for RKE2 %s and later", b.Version, b.Go, b.Platform, b.OldestRKE2)
}

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print drover's version",
		Example: "  drover version -o json",
	}
	output := addOutputFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error { return output.print(thisBuild(), fmt.Sprintln(thisBuild())) }
	return cmd
}
