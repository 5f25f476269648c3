package tasks

import (
	"maps"
	"slices"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/record"
)

// uninstallTask wipes RKE2, its data and drover's files from a host that answered. It does not tell the cluster.
func (n *node) uninstallTask(gate engine.Gate, reason string) Task {
	text := "set -e\n" + prepare.UndoScript(n.Node)
	// Where RKE2 never was, the data folder that the inventory names is someone else's.
	if n.hasRKE2() {
		text += install.UninstallScript(n.host.Install.Prefix, n.dataOnHost(), slices.Sorted(maps.Keys(n.noted().Files)))
	}
	text += liftFenceScript + "systemctl daemon-reload\n"
	return Task{
		Kind: KindUninstall, Host: n.Host, Title: "uninstall RKE2 and delete its data", Reasons: []string{reason}, Gates: []engine.Gate{gate},
		// The record goes last, so that a run that is cut short is still seen to have work left.
		action: script{n.Host, slowScriptTimeout, "set -e\n(" + install.Uncut("uninstall", text+"rm -f "+record.Path) + ")\nrm -rf " + record.Dir},
	}
}
