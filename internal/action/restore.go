package action

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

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

// checkStaged is a shell command that fails unless the leader has the whole snapshot.
func checkStaged(data rke2.DataDir, snapshot record.Snapshot) string {
	return fmt.Sprintf(`[ "$(sha256sum <%s)" = %s ]`, shell.Quote(stagedSnapshot(data, snapshot)), shell.Quote(snapshot.SHA256+"  -"))
}

// UploadSnapshot sends the plain database: RKE2 mishandles a zipped one.
type UploadSnapshot struct {
	Host     string
	Data     rke2.DataDir
	Snapshot record.Snapshot
	Database func() *io.SectionReader
}

func (u UploadSnapshot) Run(ctx context.Context, env *Env, report reporter) error {
	file, check := stagedSnapshot(u.Data, u.Snapshot), checkStaged(u.Data, u.Snapshot)
	has, err := env.run(ctx, u.Host, slowScriptTimeout, fmt.Sprintf("set -e\nmkdir -p %s\n(umask 077; mkdir -p %s)\nif [ -f %s ] && %s; then echo has; fi",
		shell.Quote(string(u.Data)), shell.Quote(path.Dir(file)), shell.Quote(file), check))
	if err != nil || has != "" {
		return err
	}
	if err := upload(ctx, env.Hosts[u.Host], file, u.Database(), u.Database().Size(), report); err != nil {
		return err
	}
	_, err = env.run(ctx, u.Host, slowScriptTimeout, check+" || { echo 'the snapshot was damaged on its way to the host' >&2; exit 1; }")
	return err
}

type HaltNode struct {
	Host, Prefix string
	Data         rke2.DataDir
}

func (h HaltNode) Run(ctx context.Context, env *Env, _ reporter) error {
	return env.do(ctx, h.Host, slowScriptTimeout, install.Detached(restoreUnit, "set -e\n"+stopResetScript+install.HaltScript(h.Prefix, h.Data)))
}

const stopResetScript = "systemctl stop drover-reset 2>/dev/null || :\n"

// CheckHalted goes by the ports, whoever may have started what listens there.
type CheckHalted struct{ Hosts []string }

func (c CheckHalted) Run(ctx context.Context, env *Env, _ reporter) error {
	for _, host := range c.Hosts {
		listeners, err := env.run(ctx, host, scriptTimeout, fmt.Sprintf("ss -Hltnp '( sport = :%d or sport = :%d )'", rke2.EtcdPeerPort, rke2.SupervisorPort))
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

func (d DestroyEtcd) Run(ctx context.Context, env *Env, _ reporter) error {
	return env.do(ctx, d.Host, scriptTimeout, fmt.Sprintf("[ ! -d %[1]s ] || find %[1]s -xdev -mindepth 1 -delete", shell.Quote(d.Data.Etcd()+"/")))
}

// once begins a script that ends by writing that record, and lets it do nothing if it has got that far before.
func once(data rke2.DataDir, after record.Record) string {
	return fmt.Sprintf(`set -e
if grep -qsE '^  "restored": %d,?$' %s; then exit 0; fi
server=%s base=%s
old=$base tries=1
while [ -e "$old" ]; do tries=$((tries + 1)); old=$base.$tries; done
`, after.Restored, record.Path, shell.Quote(data.Join("server")), shell.Quote(OldDataDir(data, after.Restore)))
}

// setAsideScript leaves a server as if it were new, except for its snapshots. The certificates and the token go with the
// data: RKE2 refuses to start with files that are newer than the datastore's.
const setAsideScript = `if [ -d "$server/db/etcd" ]; then
	mkdir -p -m 700 "$old"
	mkdir -m 700 "$old/etcd"
	find "$server/db/etcd/" -mindepth 1 -maxdepth 1 -exec mv -t "$old/etcd" {} +
fi
for part in tls cred token agent-token node-token; do
	if [ -e "$server/$part" ] || [ -L "$server/$part" ]; then mkdir -p -m 700 "$old"; mv "$server/$part" "$old/"; fi
done
rm -f "$server"/../agent/etc/*-load-balancer.json
`

// manifestsAsideScript takes away the manifests that are not as the snapshot had applied them. At its start RKE2 would apply
// such a file, and delete the restored objects that it lacks. A file that is missing deletes nothing.
func manifestsAsideScript(mark *record.Restore, own []string) string {
	if len(mark.Manifests) == 0 {
		return ""
	}
	return fmt.Sprintf(`kept=%s
[ ! -d "$server/manifests" ] || find "$server/manifests/" ! -type d \( -name '*.yaml' -o -name '*.yml' -o -name '*.json' \) | while IFS= read -r file; do
	sum=$(sha256sum <"$file" | cut -d ' ' -f 1)
	if printf '%%s\n' "$kept" | grep -qxF -e "$sum" -e "$file"; then continue; fi
	aside=$old/${file#"$server"/}
	(umask 077; mkdir -p "${aside%%/*}")
	mv "$file" "$aside"
done
`, shell.Quote(strings.Join(slices.Concat(mark.Manifests, own), "\n")))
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

func (s SetDataAside) Run(ctx context.Context, env *Env, _ reporter) error {
	return env.do(ctx, s.Host, slowScriptTimeout, install.Detached(restoreUnit,
		once(s.Data, s.Record)+setAsideScript+manifestsAsideScript(s.Record.Restore, s.Manifests)+"rm -f \"$server/db/reset-flag\"\n"+recordScript(s.Record)))
}

// copyAsideScript is for a reset, which changes the data where it lies.
const copyAsideScript = `[ -d "$server/db/etcd/member/wal" ] || { echo "the etcd data that was to be kept is gone" >&2; exit 1; }
mkdir -m 700 "$old"
cp -a "$server/db/etcd/." "$old/etcd" && cp -a "$server/tls" "$server/cred" "$old/" || { rm -rf "$old"; exit 1; }
[ ! -f "$server/token" ] || cp -a "$server/token" "$old/"
`

// resetLog stays until the restore is over.
const resetLog = record.Dir + "/reset.log"

// ResetEtcd runs RKE2's cluster reset on a halted server.
type ResetEtcd struct {
	SetDataAside
	Prefix string
	// Fence is what a drill's copy must not reach.
	Fence []string
}

func (r ResetEtcd) Run(ctx context.Context, env *Env, report reporter) error {
	report.say("rke2 server --cluster-reset")
	_, err := env.run(ctx, r.Host, slowScriptTimeout+env.WaitTimeout, install.Detached(restoreUnit, r.script(env.WaitTimeout)))
	if err != nil && ctx.Err() == nil && !r.Record.Restore.Copy {
		return fmt.Errorf("%w\nEvery server is stopped, and no data is lost. Mend the cause and run again, or restore another snapshot.", err)
	}
	return err
}

// script gives the reset the unit's environment and a deadline. Only RKE2's own words tell how it went: it also exits
// with 0 when it is stopped, and says them before a shutdown that may fail.
//
// As in RKE2's own unit, systemd must leave the shims alone. rke2-killall.sh finds containers only through them, and
// an etcd that outlived its shim would share its ports with the next one.
func (r ResetEtcd) script(deadline time.Duration) string {
	const launcher, log = record.Dir + "/reset.sh", resetLog
	mark := r.Record.Restore
	command, before := shell.Quote(rke2.Binary(r.Prefix))+" server --cluster-reset "+rke2.LogToStderr, copyAsideScript
	if !mark.KeepsData {
		// With S3 in its configuration, RKE2 would take the path for an object's name.
		command += " --etcd-s3=false " + shell.Quote("--cluster-reset-restore-path="+stagedSnapshot(r.Data, mark.Snapshot))
		before = checkStaged(r.Data, mark.Snapshot) + " || { echo 'the uploaded snapshot is gone or damaged' >&2; exit 1; }\n" + setAsideScript +
			manifestsAsideScript(mark, r.Manifests)
	}
	halt := stopResetScript + install.HaltScript(r.Prefix, r.Data)
	if mark.Copy {
		before = raiseFenceScript(r.Fence) + before
	}
	return once(r.Data, r.Record) + halt + before + remote.WriteFileScript(launcher, 0o600, fmt.Appendf(nil, "exec %s >>%s 2>&1\n", command, log)) + fmt.Sprintf(`
rm -f "$server/db/reset-flag"
(umask 077; : >%[2]s)
systemd-run --quiet --collect --service-type=oneshot --unit=drover-reset -p KillMode=process -p Delegate=yes -p LimitNOFILE=1048576 -p TasksMax=infinity -p TimeoutStopSec=10 -p TimeoutStartSec=%[3]d \
	--setenv=HOME=/root -p EnvironmentFile=-/etc/default/%[4]s -p EnvironmentFile=-/etc/sysconfig/%[4]s /bin/sh %[1]s 2>>%[2]s || :
rm -f %[1]s
%[5]s
if ! grep -q '%[6]s' %[2]s; then
	tail -n 6 %[2]s >&2
	echo "RKE2 did not finish the reset; its log is %[2]s" >&2
	exit 1
fi
find "$server/tls" "$server/cred" -type f -exec sync {} +
`, launcher, log, int(deadline.Seconds())+1, rke2.ServerUnit, halt, rke2.ResetDoneText) + recordScript(r.Record)
}

type EndRestore struct {
	Host   string
	Data   rke2.DataDir
	Record record.Record
}

func (e EndRestore) Run(ctx context.Context, env *Env, _ reporter) error {
	return env.do(ctx, e.Host, scriptTimeout, "set -e\n"+recordScript(e.Record)+"rm -f "+resetLog+" "+passwordsBackup+" "+shell.Quote(stagedPrefix(e.Data))+"*\n")
}
