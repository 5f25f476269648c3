package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/operate"
	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
)

func newReleaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "release",
		Short:   "Pin the RKE2 release, or download it for an air gap",
		Example: "  drover release pin -i inventory/hosts.yml\n  drover release download rke2-releases -i inventory/hosts.yml",
	}
	cmd.AddCommand(newReleasePinCommand(), newReleaseDownloadCommand())
	return cmd
}

const whichRelease = `The release is the one that the inventory names, else the live cluster's, else the channel's. The hosts are asked
for their architectures; with --arch, none is contacted.`

// runWithArches gives a command --arch, and runs do with the architectures that it names.
func runWithArches(cmd *cobra.Command, do func(in *invocation, arches []rke2.Arch) error) *cobra.Command {
	cluster := addClusterFlags(cmd, 0)
	names := cmd.Flags().StringSlice("arch", nil, "the hosts' `architectures`, amd64 or arm64, so that no host is contacted")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var arches []rke2.Arch
		for _, name := range *names {
			arch, err := rke2.ParseArch(name)
			if err != nil {
				return exit.Refusef("--arch: %w", err)
			}
			arches = append(arches, arch)
		}
		slices.Sort(arches)
		return cluster.with(cmd, func(in *invocation) error { return do(in, slices.Compact(arches)) })
	}
	return cmd
}

func newReleasePinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pin",
		Short: "Print rke2_version and rke2_checksums, to commit",
		Long:  "Pin prints the two variables as YAML. With them, no channel is asked and no other bytes are installed.\n\n" + whichRelease,
		Example: `  drover release pin -i inventory/hosts.yml
  drover release pin -i inventory/hosts.yml -e rke2_version=v1.34.3+rke2r3 --arch amd64,arm64`,
	}
	return runWithArches(cmd, func(in *invocation, arches []rke2.Arch) error {
		contents, err := in.PinRelease(in.ctx, arches)
		if err != nil {
			return err
		}
		pin := struct {
			Version   string            `json:"rke2_version" yaml:"rke2_version"`
			Checksums map[string]string `json:"rke2_checksums" yaml:"rke2_checksums"`
		}{contents.Version.String(), map[string]string{}}
		for _, file := range contents.All() {
			pin.Checksums[file.Name] = file.SHA256
		}
		text, err := rke2.MarshalYAML(pin)
		if err != nil {
			return err
		}
		return in.flags.output.print(pin, string(text))
	})
}

func newReleaseDownloadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "download DIR",
		Short: "Download what this inventory needs into a folder for rke2_artifact_dir",
		Long: `Download fetches the tarball and the image archives for the inventory's CNI and ingress controller into
DIR/RELEASE, verifies them, and lists the images that they do not cover. It skips the files that are there.

` + whichRelease,
		Example: `  drover release download rke2-releases -i inventory/hosts.yml
  drover release download /media/usb/rke2 -i inventory/hosts.yml --arch amd64`,
		Args: cobra.ExactArgs(1),
	}
	return runWithArches(cmd, func(in *invocation, arches []rke2.Arch) error {
		download, err := in.DownloadRelease(in.ctx, in.args[0], arches)
		if err != nil {
			return err
		}
		for i, chart := range download.Uncovered.Charts {
			download.Uncovered.Charts[i] = in.Masker.Mask(chart)
		}
		return in.flags.output.print(download, downloadText(download, in.args[0]))
	})
}

func downloadText(download operate.Download, dir string) string {
	var rows []string
	for _, file := range download.Files {
		state := map[bool]string{true: "downloaded", false: "already there"}[file.Fetched]
		rows = append(rows, fmt.Sprintf("%s\t%.1f MB\t%s", file.Path, float64(file.Bytes)/1e6, state))
	}
	var out strings.Builder
	out.WriteString(words.Table(rows))
	fmt.Fprintf(&out, "\n%s is complete for %s. To install from it, set rke2_artifact_dir to that folder.\n", dir, download.Version)
	uncovered := download.Uncovered
	if len(uncovered.Images)+len(uncovered.Charts) == 0 {
		out.WriteString("The archives cover every image that this inventory deploys.\n")
	} else {
		out.WriteString("The archives do not cover these, which need a registry that the nodes can reach:\n")
	}
	for _, image := range uncovered.Images {
		fmt.Fprintf(&out, "  %s\n", ui.Printable(image))
	}
	for _, chart := range uncovered.Charts {
		fmt.Fprintf(&out, "  the chart %s, and its images\n", ui.Printable(chart))
	}
	return out.String()
}
