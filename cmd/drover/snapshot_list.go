package main

import (
	"github.com/hashicorp/go-multierror"
	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
)

func newSnapshotListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the snapshots on all servers and in S3",
		Long: `List reads the servers' folders and the bucket itself, so it works while RKE2 is stopped.
If a place cannot be read, it shows the others and exits with 1.`,
		Example: "  drover snapshot list -i inventory",
	}
	return onCluster(cmd, takesLimit|inOutage, func(in *invocation) error {
		catalog, err := in.ListSnapshots(in.ctx)
		if err != nil {
			return err
		}
		failures := multierror.Append(nil, in.flags.output.write(ui.NewSnapshotList(catalog, in.Masker)))
		for _, unread := range catalog.Unread {
			failures = multierror.Append(failures, unread.Err)
		}
		return failures.ErrorOrNil()
	})
}
