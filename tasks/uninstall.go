package tasks

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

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
	// The record goes last, so that a run that is cut short is still seen to have work left.
	text += fmt.Sprintf("[ ! -d %[1]s ] || find %[1]s -mindepth 1 ! -path %[2]s -delete\nrm -rf %[1]s\n", record.Dir, record.Path)
	return Task{
		Kind: KindUninstall, Host: n.Host, Title: "uninstall RKE2 and delete its data", Reasons: []string{reason}, Gates: []engine.Gate{gate},
		action: uninstall{n.Host, install.Uncut("uninstall", text)},
	}
}

// uninstall tells the operator of the mounts that its script has left alone.
type uninstall struct{ host, script string }

func (u uninstall) run(ctx context.Context, env *Env, _ reporter) error {
	output, err := env.run(ctx, u.host, slowScriptTimeout, u.script)
	for line := range strings.Lines(output) {
		if kept, found := strings.CutPrefix(strings.TrimSpace(line), install.KeptPrefix); found {
			env.Warn(u.host + ": " + kept)
		}
	}
	return err
}
