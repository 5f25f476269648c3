package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"filippo.io/age"

	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/spec"
)

// Destination says how a snapshot is written on the operator's machine. With neither Path nor Folder it is only verified.
type Destination struct {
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

// Saved is a snapshot that was read whole and verified. It is also the JSON form.
type Saved struct {
	Stored
	Revision int64 `json:"revision"`
	Objects  int   `json:"objects"`
	// Uploaded says that RKE2 has sent a new snapshot to S3.
	Uploaded bool `json:"uploaded,omitempty"`
	// File is empty if nothing was written on the operator's machine.
	File      string `json:"file,omitempty"`
	Bundle    bool   `json:"bundle"`
	Encrypted bool   `json:"encrypted"`
}

func (d Destination) Title() string {
	switch {
	case d.Path != "":
		return "keep it with the cluster's keys as " + d.Path
	case d.Folder != "":
		return "keep it with the cluster's keys in " + d.Folder
	}
	return "verify it"
}

// StoredTokens returns the tokens in the credentials folder: the present one, and those that rotations replaced.
func StoredTokens(local spec.Local) ([]string, error) {
	var all []string
	for _, path := range []string{local.TokenPath(), local.OldTokensPath()} {
		tokens, err := snapshot.ReadTokens(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return all, err
		}
		all = append(all, tokens...)
	}
	return all, nil
}

// Save writes a snapshot that came from there. version is recorded if the snapshot does not tell, and may be zero.
func (d Destination) Save(ctx context.Context, opened *snapshot.Snapshot, from Stored, version rke2.Version) (kept Saved, err error) {
	kept = Saved{Stored: from, Revision: opened.Revision, Objects: opened.Total()}
	stored, unread := StoredTokens(d.Local)
	token, fits := opened.FittingToken(slices.Concat(d.Tokens, stored)...)
	if !fits && !d.Plain {
		return kept, errors.Join(unread, fmt.Errorf("no known token fits %s: not the servers', the inventory's, nor any in %s\n"+
			"Without the token of its time it cannot be restored. "+
			"'drover snapshot fetch' takes one with --token-file, or does without with --plain.",
			from.Name, d.Local.OldTokensPath()))
	}
	if d.Path == "" && d.Folder == "" {
		return kept, nil
	}
	if d.Recipients == nil {
		if d.Recipients, err = snapshot.ParseRecipients(d.Local.SnapshotRecipients...); err != nil {
			return kept, fmt.Errorf("rke2_snapshot_recipients: %w", err)
		}
	}
	kept.Bundle, kept.Encrypted, kept.File = !d.Plain, len(d.Recipients) > 0, d.Path
	if d.Path == "" {
		kept.File = filepath.Join(d.Folder, opened.Name+kept.suffix())
	}
	if err := d.CheckPath(ctx, kept.File, opened.Identity); err != nil {
		return kept, err
	}
	if d.Plain {
		return kept, opened.SavePlain(ctx, kept.File, d.Recipients)
	}
	return kept, opened.SaveBundle(ctx, kept.File,
		snapshot.Origin{From: from.Place(), Taken: from.Taken, Token: token, Version: version}, d.Recipients)
}

// CheckPath refuses a file that is anything but an earlier one of the same form and cluster.
func (d Destination) CheckPath(ctx context.Context, path string, of identity.Cluster) error {
	form := snapshot.Bundled
	if d.Plain {
		form = snapshot.Plain
	}
	return exit.Refuse(snapshot.CheckReplaceable(ctx, path, form, of, d.Keys))
}

func (s Saved) suffix() (suffix string) {
	if s.Bundle {
		suffix = ".tar.gz"
	}
	if s.Encrypted {
		suffix += ".age"
	}
	return suffix
}

// Folder is where a cluster's bundles go unless the operator names another place.
func Folder(local spec.Local, of identity.Cluster) string {
	return filepath.Join(local.ArtifactsDir, "snapshots", of.ID())
}
