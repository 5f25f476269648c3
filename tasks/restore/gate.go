package restore

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/words"
)

func (b *rebuilder) gate() engine.Gate {
	mark, id := b.mark, b.mark.ClusterID
	var loss []string
	say := func(format string, args ...any) { loss = append(loss, fmt.Sprintf(format, args...)) }
	phrase := b.Verb + ":" + id
	if id != identity.Blank && !b.sameCluster() {
		phrase += ":" + mark.Snapshot.Identity.ID()
	}
	const aside = "Old data is moved aside, not deleted."
	switch {
	case mark.Copy:
		say("%s gets an inert copy of cluster %s, with all its Secrets. RKE2 is wiped from it afterwards, unless --keep is given.",
			mark.Leader, mark.Snapshot.Identity.ID())
		return engine.Gate{Phrase: b.Verb + ":" + id, Loss: loss[0]}
	case b.begun != nil && b.source == nil && mark.Snapshot == b.begun.Snapshot && mark.Leader == b.begun.Leader:
		say("This finishes %s. The servers that have not rejoined yet give up their old data. %s", cluster.DescribeRestore(mark), aside)
	case mark.KeepsData:
		say("Every server is stopped, and %s becomes etcd's only member. What it never received is lost. "+
			"The other servers rejoin, and the agents restart. %s", mark.Leader, aside)
	case id == identity.Blank:
		say("The servers become cluster %s, as it was in %s. If that cluster still runs elsewhere, there will be two of it.",
			mark.Snapshot.Identity.ID(), mark.Snapshot.Source)
	case !b.sameCluster():
		say("THE SNAPSHOT IS OF ANOTHER CLUSTER. Cluster %s is replaced by cluster %s, as it was in %s. %s",
			id, mark.Snapshot.Identity.ID(), mark.Snapshot.Source, aside)
	default:
		say("Cluster %s goes back to %s (revision %d), and loses every change since. The API is down meanwhile, and the agents restart. %s",
			id, mark.Snapshot.Source, mark.Snapshot.Revision, aside)
	}
	if sources, lack := b.undo(); lack != "" {
		say("NO UNDO: %s.", lack)
	} else if len(sources) > 0 {
		say("The present state is first saved as the snapshot %s. If that fails, nothing is stopped.", action.BeforeRestore)
	}
	loss = append(loss, describeMoves(b.View, b.Servers.Where((*cluster.Node).Renumbered))...)
	others := b.Nodes.Where(func(n *cluster.Node) bool { return n.Reached() && b.in.Covers(n.Host) && b.changesRelease(n) })
	if len(others) > 0 {
		say("RKE2 %s is installed on %s, whose pods are ended for it.", b.in.Version, others.List())
	}
	unused := func(n *cluster.Node) bool {
		return n != b.leader && b.Dead.Has(n) && n.HoldsCluster() && b.hasOldState(n)
	}
	if spurned := b.Servers.Where(unused); len(spurned) > 0 {
		say("The etcd data on %s is not used, since --dead or a broken_* group names it.", spurned.List())
	}
	if stale := b.staleNodes(); len(stale) > 0 {
		say("These Nodes are deleted, with their pods: %s.", words.List(stale))
	}
	if away := b.Servers.Where(b.gone); len(away) > 0 {
		say("%s may hold newer data, and must be wiped before it starts again.", away.List())
	}
	if id != identity.Blank && len(mark.Manifests) > 0 {
		say("Files in the servers' manifests folder that the snapshot had not applied are moved aside too.")
	}
	if apis := b.ControlPlane(); len(apis) > 0 && b.source != nil && b.source.Args != nil && b.InventoryErr == nil {
		if charts := rke2.ChartsLost(b.source.Args, apis[0].Config, b.in.Version); len(charts) > 0 {
			say("The inventory turns off %s, so RKE2 deletes what the snapshot has of it.", words.List(charts))
		}
	}
	return engine.Gate{Phrase: phrase, Loss: strings.Join(loss, "\n")}
}

// staleNodes names the Nodes that are known to go.
func (b *rebuilder) staleNodes() []string {
	names := pick.Map(b.Nodes, func(n *cluster.Node) string { return n.Name })
	if b.source != nil {
		names = pick.Map(b.source.Nodes, func(n snapshot.Node) string { return n.Name })
	}
	return slices.DeleteFunc(names, b.sweep().Spares)
}

const NoUndo = "no snapshot of the present state is taken first, so this cannot be undone by restoring one: "

// undo returns the servers that can take the undo snapshot or, without any, what the operator must be told of that.
func (b *rebuilder) undo() (sources cluster.Nodes, lack string) {
	switch sources = b.Servers.Where((*cluster.Node).CanSnapshot); {
	// A drill has its own snapshot, blank hosts have no state, and a restore that is being finished has had its chance.
	case b.destroys, b.mark.ClusterID == identity.Blank, b.resumed:
		return nil, ""
	case b.begun != nil:
		return nil, NoUndo + cluster.DescribeRestore(b.begun) + " has begun to replace it"
	case b.NoUndo:
		return nil, NoUndo + "--no-undo-snapshot is given"
	case len(sources) == 0:
		return nil, NoUndo + "no server has both RKE2 up and a healthy etcd"
	}
	return sources, ""
}
