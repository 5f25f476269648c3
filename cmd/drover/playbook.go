package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/ui"
	"github.com/drover-rke2/drover/tasks"
)

// playbook is one of Kubespray's, run by the planner that does its job.
type playbook struct {
	readOnly bool
	// outage has the meaning of clusterFlags.outage.
	outage bool
	run    func(*invocation, *tagFlags, *runFlags) error
}

var playbooks = map[string]playbook{
	"cluster.yml":               {run: clusterPlaybook},
	"scale.yml":                 {run: scalePlaybook},
	"remove-node.yml":           {outage: true, run: removeNodePlaybook},
	"upgrade-cluster.yml":       {run: upgrade},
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
		Example:   "  drover playbook -i inventory/hosts.yml -b cluster.yml\n  drover playbook -i inventory/hosts.yml cluster.yml --tags node-label --check",
		Args:      cobra.ExactArgs(1),
		ValidArgs: names,
	}
	cluster, tags := addClusterFlags(cmd), addTagFlags(cmd)
	run := cluster.addRunFlags(cmd)
	cluster.limit = addLimitFlag(cmd)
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
		if cluster.outage = chosen.outage; chosen.readOnly {
			cluster.run = nil
		}
		return cluster.with(cmd, func(in *invocation) error { return chosen.run(in, tags, run) })
	}
	return cmd
}

func reportFacts(in *invocation, _ *tagFlags, run *runFlags) error {
	if err := in.Reach(in.ctx, in.Chosen()); err != nil {
		return err
	}
	facts := ui.NewFacts(in.Chosen(), in.State(), in.Masker)
	if err := run.output.write(in.cmd.OutOrStdout(), facts); err != nil || facts.Complete() {
		return err
	}
	return exit.Quiet(exit.Failed)
}

func waitForCloudInit(in *invocation, _ *tagFlags, run *runFlags) error {
	if err := in.Reach(in.ctx, in.Chosen()); err != nil {
		return err
	}
	return run.execute(in, tasks.WaitForCloudInit(in.Cluster, in.State()))
}
