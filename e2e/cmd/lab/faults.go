package main

import (
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/e2e/lab"
	"github.com/drover-rke2/drover/e2e/release"
)

func faultCommands() []*cobra.Command {
	var fault release.Fault
	downloads := onLab("fault corrupt|fail|slow|stall|truncate|none", "Make the release server misbehave", cobra.ExactArgs(1),
		func(l *lab.Lab, args []string) error {
			if args[0] == "none" {
				return release.SetFaults(l.HTTPClient(), lab.ReleaseAddress)
			}
			fault.Kind = release.Kind(args[0])
			return release.SetFaults(l.HTTPClient(), lab.ReleaseAddress, fault)
		})
	downloads.Flags().StringVar(&fault.Match, "match", "", "only for paths that contain this text")
	downloads.Flags().IntVar(&fault.Count, "count", 0, "only for this many requests")
	var leaveKiB uint32
	fill := onNodes("fill", "Fill a node's disk", func(l *lab.Lab, node lab.Node) error { return l.Fill(node, int64(leaveKiB)<<10) })
	fill.Flags().Uint32Var(&leaveKiB, "leave", 0, "leave this many `KiB` free")
	return []*cobra.Command{
		downloads, fill,
		onNodes("free", "Undo fill", (*lab.Lab).Free),
		onNodes("freeze", "Stop all of a node's processes, and keep its connections open", (*lab.Lab).Freeze),
		onNodes("jam", "Stop a node's systemd, so that systemctl blocks", (*lab.Lab).Jam),
		onNodes("thaw", "Undo freeze and jam", (*lab.Lab).Thaw),
		onNodes("stop", "Cut a node's power", (*lab.Lab).Stop),
		onNodes("start", "Power a node on", (*lab.Lab).Start),
		onNodes("wipe", "Boot a node from a blank disk, with the same name, address and host key", (*lab.Lab).Wipe),
		onNodes("cut", "Drop all of a node's packets", (*lab.Lab).Cut),
		onNodes("heal", "Undo cut", (*lab.Lab).Heal),
	}
}
