package action

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/backup"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
)

// SnapshotSource is a server that has snapshots.
type SnapshotSource struct {
	Host, Binary, Dir, ClusterID string
	Data                         rke2.DataDir
	Version                      rke2.Version
	// Uploads says that RKE2 sends each snapshot to S3. PrunesBucket says that it can be told not to prune there afterwards.
	Uploads, PrunesBucket bool
}

// ask returns a name for each place that RKE2 saved to, or else the cause. It exits with 0 after a failed dump or upload,
// so only its words count. It saves one snapshot at a time, so a scheduled one is waited out.
func (s SnapshotSource) ask(ctx context.Context, env *Env, flags string) (saved []string, cause string, err error) {
	save := fmt.Sprintf("%s etcd-snapshot save %s %s 2>&1 || :", shell.Quote(s.Binary), rke2.LogToStderr, flags)
	for deadline := time.Now().Add(env.WaitTimeout); ; {
		output, err := env.run(ctx, s.Host, slowScriptTimeout, save)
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

// whyUnsaved reads the journal where the command gives only a number, or says nothing.
func (s SnapshotSource) whyUnsaved(ctx context.Context, env *Env, output string) string {
	cause, sought := rke2.SnapshotFailure(output)
	if cause != "" {
		return cause
	}
	// Without the journal, the failure is reported all the same.
	logged, _ := env.run(ctx, s.Host, ScriptTimeout,
		fmt.Sprintf("journalctl -q -o cat -n 500 -u %s | grep -F %s | tail -n 1", rke2.ServerUnit, shell.Quote(sought)))
	return cmp.Or(rke2.LogMessage(strings.TrimSpace(logged)), "it names no cause")
}

// save returns the new snapshot's path on the host. A bucket that fails costs only the upload.
func (s SnapshotSource) save(ctx context.Context, env *Env, name string) (file string, uploaded bool, err error) {
	if s.Uploads && !s.PrunesBucket {
		name += "-" + s.ClusterID // RKE2 will prune by this name, and must not reach another cluster's
	}
	flags := "--name " + shell.Quote(name)
	withBucket := flags
	if s.PrunesBucket {
		// Its pruning would take every snapshot whose name merely begins with this one.
		withBucket += " --etcd-s3-retention=0"
	}
	saved, cause, err := s.ask(ctx, env, withBucket)
	if err == nil && len(saved) == 0 && s.Uploads {
		saved, cause, err = s.ask(ctx, env, flags+" --etcd-s3=false")
	}
	if err != nil {
		return "", false, err
	}
	if len(saved) == 0 {
		return "", false, fmt.Errorf("RKE2 saved no snapshot: %s\nLook at the free space in %s, and at 'journalctl -u %s'.",
			cause, s.Dir, rke2.ServerUnit)
	}
	return path.Join(s.Dir, saved[0]), len(saved) > 1, nil
}

type TakeSnapshot struct {
	SnapshotSource
	Name        string
	Destination backup.Destination
	// Outcome is nil for the snapshot that another operation takes on its way, which a failed upload does not stop.
	Outcome *backup.Saved
}

func (t TakeSnapshot) Run(ctx context.Context, env *Env, report Reporter) error {
	file, uploaded, err := t.save(ctx, env, t.Name)
	if err != nil {
		return err
	}
	return t.fetchSaved(ctx, env, report, file, uploaded)
}

func (t TakeSnapshot) fetchSaved(ctx context.Context, env *Env, report Reporter, file string, uploaded bool) error {
	report.Say("verifying " + path.Base(file))
	kept, err := t.fetch(ctx, env, backup.NewStored(t.Host, file, 0, time.Now()), t.Destination)
	if err != nil {
		return err
	}
	if t.Uploads && !uploaded {
		err = fmt.Errorf("%s was saved on %s, but not in S3\nCheck rke2_etcd_s3, and look at 'journalctl -u %s' there.",
			kept.Name, t.Host, rke2.ServerUnit)
	}
	if kept.Uploaded = uploaded; t.Outcome != nil {
		*t.Outcome = kept
		return err
	}
	if err != nil {
		env.Warn(err.Error())
	}
	return nil
}

// BeforeRestore begins the name of the undo snapshot, which a restore takes of the present state.
const BeforeRestore = "before-restore"

const (
	// UndoPatience is how long a restore waits for an etcd that may be down only for a moment.
	UndoPatience = time.Minute
	// UndoPause spaces the tries.
	UndoPause = 2 * time.Second
)

// TakeUndo asks the servers one by one until one saves a snapshot. The gate has promised it, so the restore stops if none does.
type TakeUndo struct {
	Sources     []SnapshotSource
	Destination backup.Destination
}

func (t TakeUndo) Run(ctx context.Context, env *Env, report Reporter) error {
	deadline := time.Now().Add(min(env.WaitTimeout, UndoPatience))
	for tried := 0; ; tried++ {
		take := TakeSnapshot{SnapshotSource: t.Sources[tried%len(t.Sources)], Name: BeforeRestore, Destination: t.Destination}
		file, uploaded, err := take.save(ctx, env, take.Name)
		if err == nil {
			return take.fetchSaved(ctx, env, report, file, uploaded)
		}
		if tried+1 >= len(t.Sources) && time.Now().After(deadline) {
			return fmt.Errorf("the present state could not be saved; the last try was on %s: %w", take.Host, err)
		}
		report.Say(take.Host + " saved no snapshot; trying again")
		if err := poll.Sleep(ctx, UndoPause); err != nil {
			return err
		}
	}
}
