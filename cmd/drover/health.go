package main

import (
	"bytes"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/localfile"
)

const formatPrometheus = "prometheus"

func newHealthCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Check the units, etcd's members and quorum, the API servers, the Nodes, the CNI and the DNS",
		Long: `Health works over SSH, so it also answers when the API is down. It exits with 1 if it finds a problem.
-o prometheus prints metrics, and adds the certificates, the snapshots and etcd's size. They are whole with exit code 1 too.`,
		Example: `  drover health -i inventory/hosts.yml
  drover health -i inventory/hosts.yml -o json | jq .etcd
  drover health -i inventory/hosts.yml -o prometheus --out /var/lib/prometheus/node-exporter/drover.prom`,
	}
	var out pathFlag
	cmd.Flags().Var(&out, "out", "with -o prometheus, replace this `file` in one step, for a textfile collector")
	return onCluster(cmd, takesLimit|inOutage, func(in *invocation) error {
		if in.flags.output.format == formatPrometheus {
			return reportMetrics(in, string(out))
		} else if out != "" {
			return exit.Refusef("--out needs -o prometheus")
		}
		health, err := in.Health(in.ctx)
		if err != nil {
			return err
		}
		return in.flags.output.judge(ui.Health(health), health.Healthy)
	}, formatPrometheus)
}

func reportMetrics(in *invocation, path string) error {
	if path != "" {
		if err := localfile.CheckReplaceable(path, "metrics", func(r io.Reader) bool {
			start, _ := io.ReadAll(io.LimitReader(r, int64(len(ui.MetricsStart)))) // what cannot be read is not known to be drover's
			return bytes.Equal(start, []byte(ui.MetricsStart))
		}); err != nil {
			return exit.Refusef("--out: %w", err)
		}
	}
	metrics, err := in.Metrics(in.ctx)
	if err != nil {
		return err
	}
	for _, problem := range metrics.Health.Problems {
		in.Console.Printf("problem: %s", problem)
	}
	if path == "" {
		err = in.flags.output.print(nil, metrics.Prometheus())
	} else if err = localfile.Write(path, 0o644, []byte(metrics.Prometheus())); err != nil {
		err = fmt.Errorf("--out: %w", err)
	}
	if err != nil || metrics.Health.Healthy {
		return err
	}
	return exit.Quiet(exit.Failed)
}
