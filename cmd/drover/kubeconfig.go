package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/localfile"
)

func newKubeconfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kubeconfig",
		Short: "Print an admin kubeconfig",
		Long: `The kubeconfig points at the shared endpoint, or else at the first control plane host. It holds the key of
a cluster administrator, so keep it as you would a root password.`,
		Example: "  drover kubeconfig -i inventory/hosts.yml --out ~/.kube/production",
	}
	path := cmd.Flags().String("out", "", "write it to this `file`, with mode 0600")
	return onCluster(cmd, inOutage, func(in *invocation) error {
		content, err := in.Kubeconfig(in.ctx)
		if err == nil && in.flags.output.format == formatJSON {
			content, err = yaml.YAMLToJSON(content)
			content = append(content, '\n')
		}
		if err != nil {
			return err
		}
		if *path == "" {
			_, err = cmd.OutOrStdout().Write(content)
			return err
		}
		if err := localfile.CheckReplaceable(*path, "kubeconfig of this cluster", func(r io.Reader) bool {
			earlier, err := io.ReadAll(io.LimitReader(r, int64(4*len(content))))
			return err == nil && kube.IsExport(earlier, content)
		}); err != nil {
			return exit.Refusef("--out: %w", err)
		}
		if err := localfile.Write(*path, 0o600, content); err != nil {
			return fmt.Errorf("--out: %w", err)
		}
		in.Console.Printf("Wrote %s.", *path)
		return nil
	})
}
