package action

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
)

// restoreUnit runs every step of a restore that stops RKE2 or moves data, so each awaits one that an earlier run left behind.
const restoreUnit = "restore"

// stagedPrefix is outside the snapshots' folder, which RKE2 lists and prunes.
func stagedPrefix(data rke2.DataDir) string { return data.Join("server/db/drover-restore-") }

func stagedSnapshot(data rke2.DataDir, snapshot record.Snapshot) string {
	return stagedPrefix(data) + snapshot.SHA256[:16]
}

func OldDataDir(data rke2.DataDir, mark *record.Restore) string {
	return data.Join(fmt.Sprintf("server/db/before-restore-%d", mark.ID))
}

// UploadSnapshot sends the plain database: RKE2 mishandles a zipped one.
type UploadSnapshot struct {
	Host     string
	Data     rke2.DataDir
	Snapshot record.Snapshot
	Database func() *io.SectionReader
}

func (u UploadSnapshot) Run(ctx context.Context, env *Env, report Reporter) error {
	file := stagedSnapshot(u.Data, u.Snapshot)
	has, err := env.run(ctx, u.Host, slowScriptTimeout, step("has-snapshot", string(u.Data), file, u.Snapshot.SHA256))
	if err != nil || has != "" {
		return err
	}
	if err := upload(ctx, env.Hosts[u.Host], file, u.Database(), u.Database().Size(), report); err != nil {
		return err
	}
	return env.do(ctx, u.Host, slowScriptTimeout, step("check-snapshot", file, u.Snapshot.SHA256))
}

type HaltNode struct {
	Host, Prefix string
	Data         rke2.DataDir
}

func (h HaltNode) Run(ctx context.Context, env *Env, _ Reporter) error {
	return env.do(ctx, h.Host, slowScriptTimeout, install.Detached(restoreUnit, "set -e\n"+haltScript(h.Prefix, h.Data)))
}

func haltScript(prefix string, data rke2.DataDir) string {
	return "systemctl stop drover-reset 2>/dev/null || :\n" + install.HaltScript(prefix, data)
}

// CheckHalted goes by the ports, whoever may have started what listens there.
type CheckHalted struct{ Hosts []string }

func (c CheckHalted) Run(ctx context.Context, env *Env, _ Reporter) error {
	list := fmt.Sprintf("ss -Hltnp '( sport = :%d or sport = :%d )'", rke2.EtcdPeerPort, rke2.SupervisorPort)
	for _, host := range c.Hosts {
		listeners, err := env.run(ctx, host, ScriptTimeout, list)
		if err != nil {
			return fmt.Errorf("%s: %w", host, err)
		}
		if listeners != "" {
			return fmt.Errorf("etcd or RKE2 still listens on %s; end it or reboot the host, and run again:\n%s", host, strings.TrimSpace(listeners))
		}
	}
	return nil
}

// DestroyEtcd empties etcd's folder, which may be a mount point.
type DestroyEtcd struct {
	Host string
	Data rke2.DataDir
}

func (d DestroyEtcd) Run(ctx context.Context, env *Env, _ Reporter) error {
	return env.do(ctx, d.Host, ScriptTimeout, step("empty-folder", d.Data.Etcd()))
}

// SetDataAside takes a halted server's earlier state out of RKE2's sight.
type SetDataAside struct {
	Host string
	Data rke2.DataDir
	// Manifests are the files that it has from the inventory, and keeps whatever the snapshot has.
	Manifests []string
	// Record is written once that is done.
	Record record.Record
}

func (s SetDataAside) Run(ctx context.Context, env *Env, _ Reporter) error {
	return env.do(ctx, s.Host, slowScriptTimeout, install.Detached(restoreUnit, s.script("set-data-aside", shell.Vars{})))
}

// script adds to vars the inputs of once.sh and set-aside.sh.
func (s SetDataAside) script(name string, vars shell.Vars) string {
	vars["record"], vars["restored"], vars["kept"] = record.Path, s.Record.Restored, ""
	vars["server"], vars["base"] = s.Data.Join("server"), OldDataDir(s.Data, s.Record.Restore)
	if applied := s.Record.Restore.Manifests; len(applied) > 0 {
		vars["kept"] = slices.Concat(applied, s.Manifests)
	}
	return define("write_record", recordScript(s.Record)) + script(name, vars)
}

// resetLog stays until the restore is over.
const resetLog = record.Dir + "/reset.log"

// ResetEtcd runs RKE2's cluster reset on a halted server.
type ResetEtcd struct {
	SetDataAside
	Prefix string
	// Fence is what a drill's copy must not reach.
	Fence []string
}

func (r ResetEtcd) Run(ctx context.Context, env *Env, report Reporter) error {
	report.Say("rke2 server --cluster-reset")
	const launcher = record.Dir + "/reset.sh"
	mark, staged, fence := r.Record.Restore, "", ""
	command := shell.Quote(rke2.Binary(r.Prefix)) + " server --cluster-reset " + rke2.LogToStderr
	if !mark.KeepsData {
		staged = stagedSnapshot(r.Data, mark.Snapshot)
		// With S3 in its configuration, RKE2 would take the path for an object's name.
		command += " --etcd-s3=false " + shell.Quote("--cluster-reset-restore-path="+staged)
	}
	if mark.Copy {
		fence = raiseFenceScript(r.Fence)
	}
	text := define("halt_rke2", haltScript(r.Prefix, r.Data)) + define("raise_fence", fence) +
		define("write_launcher", remote.WriteFileScript(launcher, 0o600, fmt.Appendf(nil, "exec %s >>%s 2>&1\n", command, resetLog))) +
		r.script("reset", shell.Vars{
			"staged": staged, "sum": mark.Snapshot.SHA256, "launcher": launcher, "log": resetLog, "unit": rke2.ServerUnit,
			"deadline": int(env.WaitTimeout.Seconds()) + 1, "done_text": rke2.ResetDoneText,
		})
	err := env.do(ctx, r.Host, slowScriptTimeout+env.WaitTimeout, install.Detached(restoreUnit, text))
	if err != nil && ctx.Err() == nil && !mark.Copy {
		return fmt.Errorf("%w\nEvery server is stopped, and no data is lost. Fix the cause and run again, or restore another snapshot.", err)
	}
	return err
}

type EndRestore struct {
	Host   string
	Data   rke2.DataDir
	Record record.Record
}

func (e EndRestore) Run(ctx context.Context, env *Env, _ Reporter) error {
	tidy := step("end-restore", resetLog, passwordsBackup, stagedPrefix(e.Data))
	return env.do(ctx, e.Host, ScriptTimeout, "set -e\n"+recordScript(e.Record)+tidy)
}
