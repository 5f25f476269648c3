package provision

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/protect"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/plan"
)

// measureSafeguards finds what a node lacks of the files that guard it against mistakes. None of them calls for a restart.
func (c *Set) measureSafeguards(w *Work) {
	var files []rke2.File
	if w.hasRun() { // any other host gets it with its preparation
		files = []rke2.File{w.Role.RoleGuard(), {Path: rke2.RoleGuardPath(w.Role.Unit())}}
	}
	if w.Role.Server() {
		files = append(files, c.dataSafeguards(w)...)
	}
	w.safeguards = ChangesTo(w.Live, files...)
}

// hasRun reports whether RKE2 has been a node here. Membership alone cannot say: a restore plans with the one that it will bring about.
func (w *Work) hasRun() bool {
	_, hasCA := w.Live.Files[rke2.DataDir(w.DataDir).AgentCA()]
	return !w.Live.Install.Version.IsZero() && (hasCA || w.Live.Membership.Admitted())
}

func (c *Set) dataSafeguards(w *Work) []rke2.File {
	schedule, recipients := rke2.File{Path: rke2.ScheduleDropInPath}, rke2.File{Path: record.RecipientsPath}
	if w.Role.Etcd && w.Config.Bool("etcd-s3") {
		schedule = rke2.ScheduleDropIn(w.Config, c.In.Version, scheduleName(c.View))
	}
	if keys := c.Spec.Local.SnapshotRecipients; len(keys) > 0 {
		recipients.Mode, recipients.Content = 0o600, record.Note(keys...)
	}
	files := []rke2.File{schedule, recipients}
	// It stays when the mount is gone: that is when it is needed.
	if mount := w.Live.Storage.Mount; mount != "" && mount != "/" {
		files = append(files, rke2.MountsDropIn(rke2.DataDir(w.DataDir).Etcd(), mount))
	}
	return files
}

// scheduleName is the one that the servers have, or else one that only this cluster's first server leads to.
func scheduleName(s *cluster.View) string {
	reached := s.Servers.Reached()
	for _, n := range reached {
		if config, _ := rke2.ParseConfig(n.Live.Files[rke2.ScheduleDropInPath].Content); config.Text("etcd-snapshot-name") != "" {
			return config.Text("etcd-snapshot-name")
		}
	}
	sum := sha256.Sum256(fmt.Append(nil, reached[0].Live.System.MachineID, reached[0].IPs))
	return fmt.Sprintf("scheduled-%x", sum[:4])
}

// GuardProtections gates each task whose files protect less than those that they replace. A server that joins is held
// against one that is in the cluster: it would serve the same API, and prune the same bucket.
func (c *Set) GuardProtections() {
	s, p := c.View, c.Plan
	shared := pick.Where(s.Spec.Protections, func(rule protect.Rule) bool { return !rule.PerHost })
	for i, task := range p.Tasks {
		for _, change := range task.Files {
			before, rules := change.Before, s.Spec.Protections
			if before == nil && change.Path == rke2.ConfigPath && s.Spec.Node(task.Host).Role.Server() {
				before, rules = peerConfig(s, s.Spec.Node(task.Host).Role), shared
			}
			if before != nil {
				losses := protect.Lost(rules, change.Path, before.Content, cmp.Or(change.After, &observe.File{}).Content)
				p.Tasks[i].Gates = append(p.Tasks[i].Gates, plan.Weakening(s, losses...)...)
			}
		}
	}
}

func peerConfig(s *cluster.View, role rke2.Role) *observe.File {
	peer := s.Servers.First(func(n *cluster.Node) bool { return n.Role == role && n.IsMember() && !n.HandBuilt() })
	if peer != nil {
		return new(peer.Live.Files[rke2.ConfigPath])
	}
	return nil
}
