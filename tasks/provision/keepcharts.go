package provision

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/action/workload"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/plan"
)

// KeepCharts guards the packaged charts that have no config of drover's to do so, before Helm upgrades them:
// to another release's, or back to their default values. A first install keeps RKE2's policy, which tries it again from scratch.
func (c *Set) KeepCharts() {
	dropsConfig := func(change action.FileChange) bool {
		return strings.HasSuffix(change.Path, rke2.ChartConfigSuffix) && change.After != nil && string(change.After.Content) == rke2.EmptyManifest
	}
	runsHelm := func(n *cluster.Node) bool {
		w := c.Work[n]
		return w != nil && (w.Upgrades || slices.ContainsFunc(w.Manifests.Changes, dropsConfig))
	}
	if c.State.Nodes != nil && c.ControlPlane().Members().Any(runsHelm) {
		c.Plan.AddBarrier(plan.NewTask(plan.KindKeepCharts, "set the packaged charts' failure policy", workload.KeepCharts{}).
			Because("by default, a Helm job that fails uninstalls its chart"))
	}
}

var policyLine = regexp.MustCompile(`(?m)^ +failurePolicy: \w+\n`)

// DeferPolicies has the chart configs that differ only in the new release's failure policy wait for the node's turn.
// The running release may reject that policy, and an upgrade that cannot begin must leave the files as they were.
func (w *Work) DeferPolicies() {
	w.Manifests.Changes = slices.DeleteFunc(w.Manifests.Changes, func(change action.FileChange) bool {
		waits := strings.HasSuffix(change.Path, rke2.ChartConfigSuffix) && change.Before != nil && change.After != nil &&
			bytes.Equal(policyLine.ReplaceAll(change.Before.Content, nil), policyLine.ReplaceAll(change.After.Content, nil))
		if waits {
			w.ConfigFiles.Changes = append(w.ConfigFiles.Changes, change)
		}
		return waits
	})
}
