package action

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/backup"
	"github.com/drover-rke2/drover/internal/bucket"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/snapshot"
)

// fetch downloads and verifies one of the server's snapshots. The server's token is read now, since the plan may have changed it.
func (s SnapshotSource) fetch(ctx context.Context, env *Env, file backup.Stored, to backup.Destination) (backup.Saved, error) {
	ctx, cancel := context.WithTimeout(ctx, slowScriptTimeout)
	defer cancel()
	token, err := env.run(ctx, s.Host, ScriptTimeout, "cat "+shell.Quote(s.Data.Token())+" || :")
	if err != nil {
		return backup.Saved{}, err
	}
	to.Tokens = append([]string{token}, to.Tokens...)
	opened, err := snapshot.Receive(ctx, file.Name, func(w io.Writer) error { return env.Hosts[s.Host].Download(ctx, file.Location, w) })
	if err != nil {
		return backup.Saved{}, err
	}
	defer opened.Close()
	file.Size = opened.FileSize
	return to.Save(ctx, opened, file, s.Version)
}

// FetchNewest keeps the newest of a server's snapshots that is sound and has its token.
type FetchNewest struct {
	SnapshotSource
	Destination backup.Destination
}

func (f FetchNewest) Run(ctx context.Context, env *Env, report Reporter) error {
	files, err := observe.ReadSnapshots(ctx, env.Hosts[f.Host], f.Dir, f.Data.Snapshots())
	if err != nil {
		return err
	}
	var catalog backup.Catalog
	catalog.AddFiles(f.Host, files)
	err = fmt.Errorf("no snapshot is found in %s", f.Dir)
	for i, file := range slices.Backward(catalog.Snapshots) {
		report.Say("verifying " + file.Name)
		if _, err = f.fetch(ctx, env, file, f.Destination); err == nil || i == 0 || ctx.Err() != nil {
			break
		}
		env.Warn(fmt.Sprintf("%v\nTrying the one from %s.", err, catalog.Snapshots[i-1].Taken.Format(time.RFC3339)))
	}
	return err
}

type DeleteSnapshots struct {
	Host  string
	Paths []string
}

func (d DeleteSnapshots) Run(ctx context.Context, env *Env, _ Reporter) error {
	var changes []FileChange
	for _, path := range d.Paths {
		changes = append(changes, FileChange{Path: path}, FileChange{Path: rke2.SnapshotMetadata(path)})
	}
	return WriteFiles{d.Host, changes}.Run(ctx, env, nil)
}

type DeleteInBucket struct {
	Bucket *bucket.Bucket
	Names  []string
}

func (d DeleteInBucket) Run(ctx context.Context, _ *Env, report Reporter) error {
	for _, name := range d.Names {
		report.Say(name)
		if err := d.Bucket.Delete(ctx, name); err != nil {
			return err
		}
	}
	return nil
}
