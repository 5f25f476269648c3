package tasks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
)

func (b *rebuilder) gate() engine.Gate {
	mark, id := b.mark, b.mark.ClusterID
	var loss []string
	say := func(format string, args ...any) { loss = append(loss, fmt.Sprintf(format, args...)) }
	phrase := b.Verb + ":" + id
	if id != observe.Blank && !b.sameCluster() {
		phrase += ":" + observe.ID(mark.Snapshot.CAHash)
	}
	const aside = "Old data is moved aside, not deleted."
	switch {
	case mark.Copy:
		say("%s gets an inert copy of cluster %s, with all its Secrets. RKE2 is wiped from it afterwards, unless --keep is given.", mark.Leader, observe.ID(mark.Snapshot.CAHash))
		return engine.Gate{Phrase: b.Verb + ":" + id, Loss: loss[0]}
	case b.begun != nil && b.source == nil && mark.Snapshot == b.begun.Snapshot && mark.Leader == b.begun.Leader:
		say("This finishes %s. The servers that have not rejoined yet give up their old data. %s", describeRestore(mark), aside)
	case mark.KeepsData:
		say("Every server is stopped, and %s becomes etcd's only member. What it never received is lost. The other servers rejoin, and the agents restart. %s", mark.Leader, aside)
	case id == observe.Blank:
		say("The servers become cluster %s, as it was in %s. If that cluster still runs elsewhere, there will be two of it.", observe.ID(mark.Snapshot.CAHash), mark.Snapshot.Source)
	case !b.sameCluster():
		say("THE SNAPSHOT IS OF ANOTHER CLUSTER. Cluster %s is replaced by cluster %s, as it was in %s. %s", id, observe.ID(mark.Snapshot.CAHash), mark.Snapshot.Source, aside)
	default:
		say("Cluster %s goes back to %s (revision %d), and loses every change since. The API is down meanwhile, and the agents restart. %s",
			id, mark.Snapshot.Source, mark.Snapshot.Revision, aside)
	}
	if sources, lack := b.undo(); lack != "" {
		say("NO UNDO: %s.", lack)
	} else if len(sources) > 0 {
		say("The present state is first saved as the snapshot %s. If that fails, nothing is stopped.", BeforeRestore)
	}
	if others := pick.Where(b.nodes, func(n *node) bool {
		return n.host.Reached() && b.in.covers(n.Host) && b.changesRelease(n)
	}); len(others) > 0 {
		say("RKE2 %s is installed on %s, whose pods are ended for it.", b.in.Version, words.List(hostsOf(others)))
	}
	if spurned := pick.Where(b.servers, func(n *node) bool { return n != b.leader && b.givesUp(n) && n.holdsCluster() && b.owes(n) }); len(spurned) > 0 {
		say("The etcd data on %s is not used, since --dead or a broken_* group names it.", words.List(hostsOf(spurned)))
	}
	if stale := b.staleNodes(); len(stale) > 0 {
		say("These Nodes are deleted, with their pods: %s.", words.List(stale))
	}
	if away := pick.Where(b.servers, b.gone); len(away) > 0 {
		say("%s may hold newer data, and must be wiped before it starts again.", words.List(hostsOf(away)))
	}
	if id != observe.Blank && len(mark.Manifests) > 0 {
		say("Files in the servers' manifests folder that the snapshot had not applied are moved aside too.")
	}
	if n := pick.First(b.controlPlane(), func(*node) bool { return true }); b.source != nil && b.source.Args != nil && b.Flaws == nil && n != nil {
		if charts := rke2.ChartsLost(b.source.Args, n.Config, b.in.Version); len(charts) > 0 {
			say("The inventory turns off %s, so RKE2 deletes what the snapshot has of it.", words.List(charts))
		}
	}
	return engine.Gate{Phrase: phrase, Loss: strings.Join(loss, "\n")}
}

// staleNodes names the Nodes that are known to go.
func (b *rebuilder) staleNodes() []string {
	var names []string
	if b.source == nil {
		for _, n := range b.nodes {
			names = append(names, n.Name)
		}
	} else {
		for _, n := range b.source.Nodes {
			names = append(names, n.Name)
		}
	}
	return slices.DeleteFunc(names, b.sweep().spares)
}
