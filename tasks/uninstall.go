package tasks

import (
	"maps"
	"slices"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
)

// hasRKE2 reports whether RKE2 is or was on a host that answered.
func (n *node) hasRKE2() bool {
	_, configured := n.host.Files[rke2.ConfigPath]
	return configured || n.host.Record != nil || !n.host.Install.Version.IsZero() || n.host.Membership.Any()
}

// uninstallTask wipes RKE2, its data and drover's files from a host that answered. It does not tell the cluster.
func (n *node) uninstallTask(gate engine.Gate, reason string) Task {
	text := "set -e\n" + prepare.UndoScript(n.Node)
	// Where RKE2 never was, the data folder that the inventory names is someone else's.
	if n.hasRKE2() {
		var files []string
		if n.host.Record != nil {
			files = slices.Sorted(maps.Keys(n.host.Record.Files))
		}
		text += install.UninstallScript(n.host.Install.Prefix, n.dataOnHost(), files)
	}
	text += liftFenceScript + "systemctl daemon-reload\n"
	return Task{
		Kind: KindUninstall, Host: n.Host, Title: "uninstall RKE2 and delete its data", Reasons: []string{reason}, Gates: []engine.Gate{gate},
		// The record goes last, so that a run that is cut short is still seen to have work left.
		action: script{n.Host, slowScriptTimeout, "set -e\n(" + install.Uncut("uninstall", text+"rm -f "+record.Path) + ")\nrm -rf " + record.Dir},
	}
}
