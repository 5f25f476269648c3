package tasks

import (
	"cmp"
	"slices"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/protect"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

const weakenVerb = "weaken"

// weakening makes a gate of each protection that is lost. A cluster that does not exist yet has none.
func (s *survey) weakening(losses ...string) (gates []engine.Gate) {
	for _, loss := range losses {
		if id := s.id(); id != observe.Blank {
			gates = append(gates, engine.Gate{Phrase: weakenVerb + ":" + id, Loss: loss})
		}
	}
	return gates
}

// guardProtections gates each task whose files protect less than those that they replace. A server that joins is held
// against one that is in the cluster: it would serve the same API, and prune the same bucket.
func (s *survey) guardProtections(plan *Plan) {
	shared := pick.Where(s.cluster.Protections, func(rule protect.Rule) bool { return !rule.PerHost })
	for i, task := range plan.Tasks {
		for _, change := range task.Files {
			before, rules := change.Before, s.cluster.Protections
			if before == nil && change.Path == rke2.ConfigPath && s.cluster.Node(task.Host).Role.Server() {
				before, rules = s.peerConfig(s.cluster.Node(task.Host).Role), shared
			}
			if before != nil {
				losses := protect.Lost(rules, change.Path, before.Content, cmp.Or(change.After, &observe.File{}).Content)
				plan.Tasks[i].Gates = append(plan.Tasks[i].Gates, s.weakening(losses...)...)
			}
		}
	}
}

func (s *survey) peerConfig(role rke2.Role) *observe.File {
	if peer := pick.First(s.servers, func(n *node) bool { return n.Role == role && n.standing == member && !n.handBuilt() }); peer != nil {
		return new(peer.host.Files[rke2.ConfigPath])
	}
	return nil
}

// lostRecipients compares the inventory's with those that a server has noted.
func (n *node) lostRecipients(local spec.Local) (losses []string) {
	if !n.host.Reached() {
		return nil
	}
	for _, key := range record.ParseNote(n.host.Files[record.RecipientsPath].Content) {
		if !slices.Contains(local.SnapshotRecipients, key) {
			losses = append(losses, "Bundle encryption: rke2_snapshot_recipients loses "+key+".")
		}
	}
	return losses
}

// LostRecipients names the keys that bundles used to be encrypted to, and that the inventory lacks.
func LostRecipients(cluster *spec.Cluster, state *observe.State) []string {
	return newSurvey(cluster, state).lostRecipients()
}

func (s *survey) lostRecipients() (losses []string) {
	for _, n := range s.servers {
		losses = append(losses, n.lostRecipients(s.cluster.Local)...)
	}
	slices.Sort(losses)
	return slices.Compact(losses)
}
