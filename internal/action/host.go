package action

import (
	"context"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/lease"
	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

type WriteFiles struct {
	Host    string
	Changes []FileChange
}

func (w WriteFiles) Run(ctx context.Context, env *Env, _ Reporter) error {
	text := "set -e\n" + writeScript(w.Changes)
	if slices.ContainsFunc(w.Changes, func(change FileChange) bool { return strings.HasPrefix(change.Path, "/etc/systemd/") }) {
		text += "systemctl daemon-reload\n"
	}
	return env.do(ctx, w.Host, ScriptTimeout, text)
}

type WriteRecord struct {
	Host   string
	Record record.Record
}

func (w WriteRecord) Run(ctx context.Context, env *Env, _ Reporter) error {
	return env.do(ctx, w.Host, ScriptTimeout, recordScript(w.Record))
}

// WriteRecorded changes files between two writes of the record.
type WriteRecorded struct {
	Host          string
	During, After record.Record
	Changes       []FileChange
}

func (w WriteRecorded) Run(ctx context.Context, env *Env, _ Reporter) error {
	first, last := recordScript(w.During), recordScript(w.After)
	if last == first {
		last = ""
	}
	return env.do(ctx, w.Host, ScriptTimeout, "set -e\n"+first+writeScript(w.Changes)+last)
}

type PrepareHost struct {
	Host     string
	Changes  []FileChange
	Settings []prepare.Setting
}

func (p PrepareHost) Run(ctx context.Context, env *Env, _ Reporter) error {
	text := "set -e\n" + writeScript(p.Changes)
	for _, setting := range p.Settings {
		text += "(\n" + setting.Apply + "\n)\n"
	}
	return env.do(ctx, p.Host, slowScriptTimeout, text)
}

type EnableUnit struct{ Host, Unit string }

func (e EnableUnit) Run(ctx context.Context, env *Env, _ Reporter) error {
	return env.do(ctx, e.Host, ScriptTimeout, "systemctl enable --quiet "+e.Unit)
}

// ClearIdentity halts a host, and lets it join anew.
type ClearIdentity struct {
	Host, Prefix string
	Data         rke2.DataDir
}

func (c ClearIdentity) Run(ctx context.Context, env *Env, _ Reporter) error {
	return env.do(ctx, c.Host, ScriptTimeout, install.Detached("clear", install.ClearIdentityScript(c.Prefix, c.Data)))
}

// AwaitCloudInit names a host.
type AwaitCloudInit string

func (host AwaitCloudInit) Run(ctx context.Context, env *Env, _ Reporter) error {
	return env.do(ctx, string(host), env.WaitTimeout, step("await-cloud-init"))
}

// Uninstall tells the operator of the mounts that its script has left alone.
type Uninstall struct {
	Node   *spec.Node
	Prefix string
	// Data is empty where only the host's preparation is undone. Files are those that drover has written.
	Data  rke2.DataDir
	Files []string
}

func (u Uninstall) Run(ctx context.Context, env *Env, _ Reporter) error {
	text := "set -e\n" + prepare.UndoScript(u.Node) + siteScript("remove-all", spec.SiteFile{}) + firewallScript(rke2.Firewall{})
	if u.Data != "" {
		text += install.UninstallScript(u.Prefix, u.Data, u.Files)
	}
	text += script("end-uninstall", shell.Vars{
		"fence": fencePath, "table": fenceTable, "fence_drop_in": fenceDropIn, "drover_dir": record.Dir, "record": record.Path,
	})
	output, err := env.run(ctx, u.Node.Host, slowScriptTimeout, install.Detached("uninstall", text))
	for line := range strings.Lines(output) {
		if kept, found := strings.CutPrefix(strings.TrimSpace(line), install.KeptPrefix); found {
			env.Warn(u.Node.Host + ": " + kept)
		}
	}
	return err
}

type BreakLease struct {
	Host   string
	Holder lease.Record
	By     lease.Holder
}

func (b BreakLease) Run(ctx context.Context, env *Env, _ Reporter) error {
	ctx, cancel := context.WithTimeout(ctx, ScriptTimeout)
	defer cancel()
	return lease.Break(ctx, env.Hosts[b.Host], b.Holder, b.By)
}
