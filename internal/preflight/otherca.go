package preflight

import (
	"fmt"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/spec"
)

// OtherCA says what it means that a host's CA is not the servers', and what to do. ours is empty if no server has one.
//
// Another CA alone does not show that a host is of no use: the servers may be the ones that were lost, and a rotation or a
// restore reaches a node only at its next start. So a wipe is named only for an agent that the live cluster does not know.
func OtherCA(node *spec.Node, state *observe.State, ours string) string {
	own := observe.ID(state.Hosts[node.Host].Membership.CAHash)
	if ours == "" {
		return fmt.Sprintf("belongs to cluster %s, which no server that answered holds.\n"+
			"If that is this inventory's cluster, leave the host as it is: bring the servers back, or run 'drover recover'. "+
			"Otherwise check its address.", own)
	}
	advice := "Check its address. If the CA was rotated or restored since its last start, restart " + node.Role.Unit() + " on it."
	if _, known := state.Nodes[node.Name]; state.Nodes != nil && !known && !node.Role.Server() {
		advice = "Check its address. If its cluster is the one to keep, restore that cluster's snapshot with the host as it is.\n" +
			"Only if it has left that cluster for good, run rke2-uninstall.sh on it."
	}
	return fmt.Sprintf("belongs to cluster %s, and these servers are cluster %s.\n%s", own, observe.ID(ours), advice)
}
