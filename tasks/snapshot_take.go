package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// snapshotFolder is where the snapshots that operations take are kept on the operator's machine.
func (s *survey) snapshotFolder() string { return SnapshotFolder(s.cluster.Local, s.caHash()) }

// SnapshotFolder is where a cluster's bundles go unless the operator names another place.
func SnapshotFolder(local spec.Local, caHash string) string {
	return filepath.Join(local.ArtifactsDir, "snapshots", observe.ID(caHash))
}

// snapshotTask takes a snapshot on source, and keeps it on the operator's machine too. name begins the file's name.
func (s *survey) snapshotTask(source *node, name, reason string) Task {
	return Task{
		Kind: KindSnapshot, Host: source.Host, Title: "take a snapshot, and " + s.keeping().title(), Reasons: []string{reason},
		Gates: s.weakening(s.lostRecipients()...), action: takeSnapshot{snapshotSource: source.snapshotSource(), name: name, keeping: s.keeping()},
	}
}

// snapshotSource is a server that has snapshots.
type snapshotSource struct {
	host, binary, dir, clusterID string
	data                         rke2.DataDir
	version                      rke2.Version
	// uploads says that RKE2 sends each snapshot to S3. prunesBucket says that it can be told not to prune there afterwards.
	uploads, prunesBucket bool
}

func (n *node) snapshotSource() snapshotSource {
	data, config := n.dataOnHost(), n.host.Config
	retention, _ := rke2.LookupConfigKey("etcd-s3-retention")
	return snapshotSource{
		host: n.Host, clusterID: observe.ID(n.host.Membership.CAHash), binary: rke2.Binary(n.host.Install.Prefix), data: data, version: n.host.Install.Version,
		dir: cmp.Or(config.Text("etcd-snapshot-dir"), data.Snapshots()), uploads: config.Bool("etcd-s3"),
		// Any S3 option would make RKE2 ignore the Secret that holds the others.
		prunesBucket: config.Bool("etcd-s3") && config.Text("etcd-s3-config-secret") == "" && retention.Since.Has(n.host.Install.Version),
	}
}

// ask returns a name for each place that RKE2 saved to, or else the cause. It exits with 0 after a failed dump or upload,
// so only its words count. It saves one snapshot at a time, so a scheduled one is waited out.
func (s snapshotSource) ask(ctx context.Context, env *Env, flags string) (saved []string, cause string, err error) {
	for deadline := time.Now().Add(env.WaitTimeout); ; {
		output, err := env.run(ctx, s.host, slowScriptTimeout, fmt.Sprintf("%s etcd-snapshot save %s %s 2>&1 || :", remote.Quote(s.binary), rke2.LogToStderr, flags))
		if saved = rke2.SavedSnapshots(output); err != nil || len(saved) > 0 {
			return saved, "", err
		}
		if cause = s.whyUnsaved(ctx, env, output); !strings.Contains(cause, rke2.SnapshotBusyText) || time.Now().After(deadline) {
			return nil, cause, nil
		}
		if err := poll.Sleep(ctx, time.Second); err != nil {
			return nil, "", err
		}
	}
}

// whyUnsaved turns to the journal where the command gives only a number, or says nothing.
func (s snapshotSource) whyUnsaved(ctx context.Context, env *Env, output string) string {
	cause, sought := rke2.SnapshotFailure(output)
	if cause != "" {
		return cause
	}
	// Without the journal, the failure is reported all the same.
	logged, _ := env.run(ctx, s.host, scriptTimeout, fmt.Sprintf("journalctl -q -o cat -n 500 -u %s | grep -F %s | tail -n 1", rke2.ServerUnit, remote.Quote(sought)))
	return cmp.Or(rke2.LogMessage(strings.TrimSpace(logged)), "it names no cause")
}

// save returns the new snapshot's path on the host. A bucket that fails costs only the upload.
func (s snapshotSource) save(ctx context.Context, env *Env, name string) (file string, uploaded bool, err error) {
	if s.uploads && !s.prunesBucket {
		name += "-" + s.clusterID // RKE2 will prune by this name, and must not reach another cluster's
	}
	flags := "--name " + remote.Quote(name)
	withBucket := flags
	if s.prunesBucket {
		// Its pruning would take every snapshot whose name merely begins with this one.
		withBucket += " --etcd-s3-retention=0"
	}
	saved, cause, err := s.ask(ctx, env, withBucket)
	if err == nil && len(saved) == 0 && s.uploads {
		saved, cause, err = s.ask(ctx, env, flags+" --etcd-s3=false")
	}
	if err != nil {
		return "", false, err
	}
	if len(saved) == 0 {
		return "", false, fmt.Errorf("RKE2 saved no snapshot: %s\nLook at the free space in %s, and at 'journalctl -u %s'.", cause, s.dir, rke2.ServerUnit)
	}
	return path.Join(s.dir, saved[0]), len(saved) > 1, nil
}

type takeSnapshot struct {
	snapshotSource
	name    string
	keeping Keeping
	// outcome is nil for the snapshot that another operation takes on its way, which a failed upload does not stop.
	outcome *KeptSnapshot
}

func (t takeSnapshot) run(ctx context.Context, env *Env, report reporter) error {
	file, uploaded, err := t.save(ctx, env, t.name)
	if err != nil {
		return err
	}
	return t.keepSaved(ctx, env, report, file, uploaded)
}

func (t takeSnapshot) keepSaved(ctx context.Context, env *Env, report reporter, file string, uploaded bool) error {
	report.say("verifying " + path.Base(file))
	kept, err := t.keep(ctx, env, newStored(t.host, file, 0, time.Now()), t.keeping)
	if err != nil {
		return err
	}
	if t.uploads && !uploaded {
		err = errors.New(kept.Name + " was saved on " + t.host + ", but not in S3\nCheck rke2_etcd_s3, and look at 'journalctl -u " + rke2.ServerUnit + "' there.")
	}
	if kept.Uploaded = uploaded; t.outcome != nil {
		*t.outcome = kept
		return err
	}
	if err != nil {
		env.Warn(err.Error())
	}
	return nil
}
