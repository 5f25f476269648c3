package tasks

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
)

// measureSafeguards finds what a server lacks of the files that guard its data. None of them calls for a restart.
func (c *converger) measureSafeguards(w *work) {
	if !w.Role.Server() {
		return
	}
	schedule, recipients := rke2.File{Path: rke2.ScheduleDropInPath}, rke2.File{Path: record.RecipientsPath}
	if w.Role.Etcd && w.Config.Bool("etcd-s3") && w.Config.Text("etcd-snapshot-name") == "" {
		schedule = rke2.ScheduleDropIn(c.scheduleName())
	}
	if keys := c.cluster.Local.SnapshotRecipients; len(keys) > 0 {
		recipients.Mode, recipients.Content = 0o600, record.Note(keys...)
	}
	files := []rke2.File{schedule, recipients}
	// It stays when the mount is gone: that is when it is needed.
	if mount := w.host.Storage.Mount; mount != "" && mount != "/" {
		files = append(files, rke2.MountsDropIn(rke2.DataDir(w.DataDir).Etcd(), mount))
	}
	w.safeguards = changesTo(w.host, files...)
}

// scheduleName is the one that the servers have, or else one that only this cluster's first server leads to.
func (s *survey) scheduleName() string {
	reached := pick.Where(s.servers, func(n *node) bool { return n.host.Reached() })
	for _, n := range reached {
		if config, err := rke2.ParseConfig(n.host.Files[rke2.ScheduleDropInPath].Content); err == nil && len(config) > 0 {
			return config.Text("etcd-snapshot-name")
		}
	}
	sum := sha256.Sum256(fmt.Append(nil, reached[0].host.System.MachineID, reached[0].IPs))
	return fmt.Sprintf("scheduled-%x", sum[:4])
}

func (c *converger) addSafeguards(w *work) string {
	if len(w.safeguards) == 0 {
		return ""
	}
	text := "set -e\n" + writeScript(w.safeguards)
	if slices.ContainsFunc(w.safeguards, func(change FileChange) bool { return change.Path == rke2.MountsDropInPath }) {
		text += "systemctl daemon-reload\n"
	}
	return c.plan.add(Task{
		Kind: KindSafeguard, Host: w.Host, Title: "write the files that guard its data and snapshots", Reasons: reasonsOf(w.safeguards),
		Files: w.safeguards, Gates: c.weakening(w.lostRecipients(c.cluster.Local)...), action: script{w.Host, scriptTimeout, text},
	})
}
