package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/tasks/host"
)

// playbook is one of Kubespray's, run by the planner that does its job.
type playbook struct {
	readOnly bool
	// outage has the meaning of clusterFlags.outage.
	outage bool
	run    func(*invocation) error
}

var playbooks = map[string]playbook{
	"cluster.yml":               {run: func(in *invocation) error { return converge(in, in.PlanClusterPlaybook) }},
	"scale.yml":                 {run: func(in *invocation) error { return in.execute(in.PlanScale(in.ctx)) }},
	"remove-node.yml":           {outage: true, run: removeNodePlaybook},
	"upgrade-cluster.yml":       {run: upgradeCluster},
	"reset.yml":                 {run: reset},
	"recover-control-plane.yml": {outage: true, run: recoverPlaybook},
	"facts.yml":                 {readOnly: true, outage: true, run: reportFacts},
	"wait-for-cloud-init.yml":   {readOnly: true, outage: true, run: waitForCloudInit},
}

func newPlaybookCommand() *cobra.Command {
	names := slices.Sorted(maps.Keys(playbooks))
	cmd := &cobra.Command{
		Use:     "playbook NAME",
		GroupID: groupChanging,
		Short:   "Run an operation under the name of its Kubespray playbook",
		Long: "Playbook takes ansible-playbook's usual flags and Kubespray's -e inputs, so a runbook changes by one word.\n" +
			"Destructive playbooks need their --confirm phrase like any other command.\n\nPlaybooks:\n  " + strings.Join(names, "\n  "),
		Example: "  drover playbook -i inventory/hosts.yml -b cluster.yml\n" +
			"  drover playbook -i inventory/hosts.yml cluster.yml --tags node-label --check",
		Args:      cobra.ExactArgs(1),
		ValidArgs: names,
	}
	cluster := addClusterFlags(cmd)
	run := cluster.addRunFlags(cmd)
	cluster.limit, cluster.tags = addLimitFlag(cmd), addTagFlags(cmd)
	addSaveSnapshotFlag(cmd)
	cmd.Flags().BoolVarP(&run.dryRun, "check", "C", false, "the same as --dry-run")
	cmd.Flags().BoolP("diff", "D", false, "accepted for Ansible's sake: a plan always has its diffs")
	cmd.Flags().Bool("flush-cache", false, "accepted for Ansible's sake: drover caches no facts")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		row, err := contract.Playbook(args[0])
		if err != nil {
			return exit.Refuse(err)
		}
		chosen, offered := playbooks[row.Name]
		if !offered {
			return exit.Refusef("this drover cannot run %s; it runs %s", row.Name, strings.Join(names, ", "))
		}
		cluster.outage, cluster.readOnly = chosen.outage, chosen.readOnly
		return cluster.with(cmd, chosen.run)
	}
	return cmd
}

func reportFacts(in *invocation) error {
	if err := in.Reach(in.ctx, in.Chosen()); err != nil {
		return err
	}
	facts := ui.NewFacts(in.Chosen(), in.State(), in.Masker)
	if err := in.flags.output.write(in.cmd.OutOrStdout(), facts); err != nil || facts.Complete() {
		return err
	}
	return exit.Quiet(exit.Failed)
}

func waitForCloudInit(in *invocation) error {
	if err := in.Reach(in.ctx, in.Chosen()); err != nil {
		return err
	}
	return in.execute(host.WaitForCloudInit(in.View()), nil)
}
