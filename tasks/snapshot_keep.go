package tasks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"filippo.io/age"

	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/spec"
)

// Keeping says how a snapshot is written on the operator's machine. With neither Path nor Folder it is only verified.
type Keeping struct {
	Path, Folder string
	// Plain leaves out the token and the manifest.
	Plain bool
	// Recipients take the place of the inventory's.
	Recipients []age.Recipient
	// Keys open an earlier file at Path, to see whose it is.
	Keys snapshot.Keys
	// Tokens are tried before those in the credentials folder.
	Tokens []string
	Local  spec.Local
}

// KeptSnapshot is a snapshot that was read whole and verified. It is also the JSON form.
type KeptSnapshot struct {
	StoredSnapshot
	Revision int64 `json:"revision"`
	Objects  int   `json:"objects"`
	// Uploaded says that RKE2 has sent a new snapshot to S3.
	Uploaded bool `json:"uploaded,omitempty"`
	// File is empty if nothing was written on the operator's machine.
	File      string `json:"file,omitempty"`
	Bundle    bool   `json:"bundle"`
	Encrypted bool   `json:"encrypted"`
}

func (s *survey) keeping() Keeping {
	return Keeping{Folder: s.snapshotFolder(), Local: s.cluster.Local}
}

func (k Keeping) title() string {
	switch {
	case k.Path != "":
		return "keep it with the cluster's keys as " + k.Path
	case k.Folder != "":
		return "keep it with the cluster's keys in " + k.Folder
	}
	return "verify it"
}

// StoredTokens returns the tokens in the credentials folder: the present one, and those that rotations replaced.
func StoredTokens(local spec.Local) ([]string, error) {
	var all []string
	for _, path := range []string{tokenPath(local), oldTokensPath(local)} {
		tokens, err := snapshot.ReadTokens(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return all, err
		}
		all = append(all, tokens...)
	}
	return all, nil
}

// Keep writes a snapshot that came from there. version is recorded if the snapshot does not tell, and may be zero.
func (k Keeping) Keep(ctx context.Context, opened *snapshot.Snapshot, from StoredSnapshot, version rke2.Version) (kept KeptSnapshot, err error) {
	kept = KeptSnapshot{StoredSnapshot: from, Revision: opened.Revision, Objects: opened.Total()}
	stored, unread := StoredTokens(k.Local)
	token, fits := opened.FittingToken(slices.Concat(k.Tokens, stored)...)
	if !fits && !k.Plain {
		return kept, errors.Join(unread, fmt.Errorf("no known token fits %s: not the servers', the inventory's, nor any in %s\n"+
			"Without the token of its time it cannot be restored. 'drover snapshot fetch' takes one with --token-file, or does without with --plain.",
			from.Name, oldTokensPath(k.Local)))
	}
	if k.Path == "" && k.Folder == "" {
		return kept, nil
	}
	if k.Recipients == nil {
		if k.Recipients, err = snapshot.ParseRecipients(k.Local.SnapshotRecipients...); err != nil {
			return kept, fmt.Errorf("rke2_snapshot_recipients: %w", err)
		}
	}
	kept.Bundle, kept.Encrypted, kept.File = !k.Plain, len(k.Recipients) > 0, k.Path
	if k.Path == "" {
		kept.File = filepath.Join(k.Folder, opened.Name+kept.suffix())
	}
	if err := k.CheckPath(ctx, kept.File, opened.CAHash); err != nil {
		return kept, err
	}
	if k.Plain {
		return kept, opened.SavePlain(ctx, kept.File, k.Recipients)
	}
	return kept, opened.SaveBundle(ctx, kept.File, snapshot.Origin{From: from.Place(), Taken: from.Taken, Token: token, Version: version}, k.Recipients)
}

// CheckPath refuses a file that is anything but an earlier one of the same form and cluster.
func (k Keeping) CheckPath(ctx context.Context, path, caHash string) error {
	form := snapshot.Bundled
	if k.Plain {
		form = snapshot.Plain
	}
	return exit.Refuse(snapshot.CheckReplaceable(ctx, path, form, caHash, k.Keys))
}

func (k KeptSnapshot) suffix() (suffix string) {
	if k.Bundle {
		suffix = ".tar.gz"
	}
	if k.Encrypted {
		suffix += ".age"
	}
	return suffix
}

// keep downloads and verifies one of the server's snapshots. The server's token is read now, since the plan may have changed it.
func (s snapshotSource) keep(ctx context.Context, env *Env, file StoredSnapshot, keeping Keeping) (KeptSnapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, slowScriptTimeout)
	defer cancel()
	token, err := env.run(ctx, s.host, scriptTimeout, "cat "+remote.Quote(s.data.Token())+" || :")
	if err != nil {
		return KeptSnapshot{}, err
	}
	keeping.Tokens = append([]string{token}, keeping.Tokens...)
	counter := &countingWriter{}
	opened, err := snapshot.Receive(ctx, file.Name, func(w io.Writer) error {
		return env.Hosts[s.host].Download(ctx, file.Location, io.MultiWriter(w, counter))
	})
	if err != nil {
		return KeptSnapshot{}, err
	}
	defer opened.Close()
	file.Size = counter.bytes
	return keeping.Keep(ctx, opened, file, s.version)
}

type countingWriter struct{ bytes int64 }

func (c *countingWriter) Write(p []byte) (int, error) {
	c.bytes += int64(len(p))
	return len(p), nil
}

// keepNewest keeps the newest of a server's snapshots that is sound and has its token.
type keepNewest struct {
	snapshotSource
	keeping Keeping
}

func (k keepNewest) run(ctx context.Context, env *Env, report reporter) error {
	files, err := observe.ReadSnapshots(ctx, env.Hosts[k.host], k.dir, k.data.Snapshots())
	if err != nil {
		return err
	}
	var catalog Catalog
	catalog.AddFiles(k.host, files)
	err = fmt.Errorf("no snapshot is found in %s", k.dir)
	for i, file := range slices.Backward(catalog.Snapshots) {
		report.say("verifying " + file.Name)
		if _, err = k.keep(ctx, env, file, k.keeping); err == nil || i == 0 || ctx.Err() != nil {
			break
		}
		env.Warn(fmt.Sprintf("%v\nTrying the one from %s.", err, catalog.Snapshots[i-1].Taken.Format(time.RFC3339)))
	}
	return err
}
