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
	traits
	run func(*invocation) error
}

var playbooks = map[string]playbook{
	"cluster.yml":               {run: func(in *invocation) error { return converge(in, in.PlanClusterPlaybook) }},
	"scale.yml":                 {run: func(in *invocation) error { return in.execute(in.PlanScale(in.ctx)) }},
	"remove-node.yml":           {inOutage, removeNodePlaybook},
	"upgrade-cluster.yml":       {run: upgradeCluster},
	"reset.yml":                 {run: reset},
	"recover-control-plane.yml": {inOutage, recoverPlaybook},
	"facts.yml":                 {readOnly | inOutage, reportFacts},
	"wait-for-cloud-init.yml":   {readOnly | inOutage, waitForCloudInit},
}

func newPlaybookCommand() *cobra.Command {
	names := slices.Sorted(maps.Keys(playbooks))
	cmd := &cobra.Command{
		Use:   "playbook NAME",
		Short: "Run an operation under the name of its Kubespray playbook",
		Long: "Playbook takes ansible-playbook's usual flags and Kubespray's -e inputs, so a runbook changes by one word.\n" +
			"Destructive playbooks need their --confirm phrase like any other command.\n\nPlaybooks:\n  " + strings.Join(names, "\n  "),
		Example: "  drover playbook -i inventory/hosts.yml -b cluster.yml\n" +
			"  drover playbook -i inventory/hosts.yml cluster.yml --tags node-label --check",
		Args:      cobra.ExactArgs(1),
		ValidArgs: names,
	}
	cluster := addClusterFlags(cmd, runsPlans|takesLimit|takesTags)
	addSaveSnapshotFlag(cmd)
	cmd.Flags().BoolVarP(&cluster.dryRun, "check", "C", false, "the same as --dry-run")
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
		cluster.traits |= chosen.traits
		return cluster.with(cmd, chosen.run)
	}
	return cmd
}

func reportFacts(in *invocation) error {
	if err := in.Reach(in.ctx, in.Chosen()); err != nil {
		return err
	}
	facts := ui.NewFacts(in.Chosen(), in.State(), in.Masker)
	return in.flags.output.judge(facts, facts.Complete())
}

func waitForCloudInit(in *invocation) error {
	if err := in.Reach(in.ctx, in.Chosen()); err != nil {
		return err
	}
	return in.execute(host.WaitForCloudInit(in.View()), nil)
}
