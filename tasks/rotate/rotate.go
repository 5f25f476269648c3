// Package rotate replaces the certificates, the CAs, the token, and the key that encrypts Secrets. Each has a file that lists its steps.
// A rotation carries nothing of the inventory to the nodes, so it works whatever that has come to say.
package rotate

import (
	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
	"github.com/drover-rke2/drover/tasks/snapshots"
)

// newRotation leaves out a server that was removed because it died in the middle of one, and is still in the inventory.
func newRotation(in plan.Input) *provision.Set {
	if s := in.View(); s.Unfinished() != nil {
		in.Cluster = s.ClusterWithout(s.HasLeft)
	}
	return provision.NewSet(in)
}

// gate guards the step of a rotation after which there is no way back.
func gate(p *plan.Plan, loss string) engine.Gate {
	return engine.Gate{Phrase: "rotate:" + p.ClusterID, Loss: loss}
}

// saveBefore takes the snapshot that a rotation begins with.
func saveBefore(c *provision.Set, name, reason string) {
	if source := c.Servers.First((*cluster.Node).CanSnapshot); source != nil {
		c.Plan.AddBarrier(snapshots.Task(c.View, source, name, reason))
	}
}
