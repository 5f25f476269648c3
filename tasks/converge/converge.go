// Package converge brings the hosts to what the inventory says, short of removing a node or changing the version.
package converge

import (
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/addons"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
	"github.com/drover-rke2/drover/tasks/roll"
)

type convergence struct{ *provision.Set }

// Plan plans a converge. Its error is a refusal, and holds every cause.
func Plan(in plan.Input) (*plan.Plan, error) {
	c := convergence{provision.NewSet(in)}
	return c.Plan.Build(
		c.Identify(c.operation(), c.CheckVersions),
		c.Measure,
		c.SpareMaintenance,
		c.endTokenRotation,
		c.KeepPrevious,
		c.HoldBack,
		c.KeepCharts,
		c.TryCharts,
		c.AdmitJoiners,
		c.RollNodes(c.Stage, roll.CheckOtherServers, c.Hooks(spec.BeforeRestart, "converge"), c.Configure, c.Start, c.AfterReady),
		c.Finish,
		c.deliverAddons,
		c.noteStrays,
	)
}

func (c convergence) operation() cluster.Operation {
	if c.Nodes.Any((*cluster.Node).Unwell) {
		return cluster.OpConvergeBroken
	}
	return cluster.OpConverge
}

// endTokenRotation takes away the note of a rotation that the servers are through with: this run gives the agents the token.
func (c convergence) endTokenRotation() {
	for _, w := range c.Work {
		if rotation := w.Next.TokenRotation; rotation != nil {
			w.AmendRecord = func(r *record.Record) {
				r.RetiredTokens, r.TokenRotation = append(c.RetiredTokens(), record.TokenDigest(rotation.Old)), nil
			}
		}
	}
}

func (c convergence) deliverAddons() { addons.AfterNodes(c.Set) }

func (c convergence) noteStrays() {
	if strays := c.StrayNodes(); len(strays) > 0 {
		c.Plan.Note("the cluster has Nodes that the inventory lacks, which converge leaves alone: %s; 'drover node remove --dead' takes them out",
			words.List(strays))
	}
}
