package main

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/snapshot"
)

func newSnapshotVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify FILE",
		Short: "Check a bundle or a snapshot offline, and say what it holds",
		Long: `Verify reads a bundle, or a plain or zipped RKE2 snapshot, and needs no inventory and no host.
It checks etcd's own checksum and whether the token fits, and counts the objects. It exits with 1 if a check fails.`,
		Example: "  drover snapshot verify backup.tar.gz.age --identity key.txt\n" +
			"  drover snapshot verify on-demand-server1-1767225600.zip --token-file token",
		Args: cobra.ExactArgs(1),
	}
	flags, output := addSnapshotKeyFlags(cmd), addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		tokens, err := readTokenFile(flags.tokenFile)
		if err != nil {
			return err
		}
		keys, err := flags.keys(cmd)
		if err != nil {
			return err
		}
		opened, err := snapshot.Open(cmd.Context(), args[0], keys)
		if missing, is := errors.AsType[*fs.PathError](err); is && missing.Op == "open" && missing.Path == args[0] {
			return exit.Refuse(err)
		} else if err != nil {
			return maskError(err, &secret.Masker{})
		}
		defer opened.Close()
		verified := ui.NewVerifiedSnapshot(opened, tokens)
		if err := output.write(verified); err != nil || verified.TokenFits == nil || *verified.TokenFits {
			return err
		}
		return fmt.Errorf("no token in %s fits\nA snapshot opens only with the server token of its time. "+
			"'drover token rotate' keeps earlier ones in credentials/rke2_old_tokens.", flags.tokenFile)
	}
	return cmd
}
