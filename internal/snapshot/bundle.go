package snapshot

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"filippo.io/age"

	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/localfile"
	"github.com/drover-rke2/drover/internal/rke2"
)

// Format is the version of the bundles that are written. Every earlier one must stay readable.
const Format = 1

// A bundle is a gzipped tar archive of these entries, in this order, so that it can be restored without drover.
const (
	manifestEntry = "manifest.json"
	tokenEntry    = "token"
	databaseEntry = "snapshot.db"
)

// smallEntryLimit bounds the entries that are read into memory.
const smallEntryLimit = 1 << 20

type Manifest struct {
	Format int `json:"format"`
	// Identity names the cluster; its first eight digits are the ID.
	Identity    identity.Cluster `json:"caHash"`
	RKE2Version string           `json:"rke2Version"`
	// Name is RKE2's, without ".zip". From is the host or the bucket that had the snapshot.
	Name     string    `json:"name"`
	From     string    `json:"from"`
	Taken    time.Time `json:"taken"`
	Revision int64     `json:"revision"`
	// Size and SHA256 are of the database entry.
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// Origin is what a bundle records beyond the database.
type Origin struct {
	From  string
	Taken time.Time
	Token string
	// Version is the release to record if no Node in the snapshot tells. It may be zero.
	Version rke2.Version
}

// SaveBundle writes a bundle of mode 0600, which appears only when whole. Without recipients it is not encrypted.
func (s *Snapshot) SaveBundle(ctx context.Context, path string, origin Origin, recipients []age.Recipient) error {
	if !s.Fits(origin.Token) {
		return fmt.Errorf("the token does not fit %s, so a bundle could not be restored", s.Name)
	}
	return s.save(path, Bundled, recipients, func(w io.Writer) error { return s.writeBundle(ctx, w, origin) })
}

// SavePlain is SaveBundle for the database alone.
func (s *Snapshot) SavePlain(ctx context.Context, path string, recipients []age.Recipient) error {
	return s.save(path, Plain, recipients, func(w io.Writer) error {
		_, err := io.Copy(w, cancellable{ctx, s.Database()})
		return err
	})
}

func (s *Snapshot) save(path string, form Form, recipients []age.Recipient, fill func(io.Writer) error) error {
	return localfile.Stream(path, 0o600, func(w io.Writer) error {
		if len(recipients) == 0 {
			return fill(w)
		}
		sealed, err := age.Encrypt(w, withStanza(recipients, ownStanza(form, s.Identity))...)
		if err != nil {
			return err
		}
		return errors.Join(fill(sealed), sealed.Close())
	})
}

func (s *Snapshot) writeBundle(ctx context.Context, w io.Writer, origin Origin) error {
	manifest := Manifest{
		Format: Format, Identity: cmp.Or(s.Identity, identity.OfToken(origin.Token)), Name: s.Name, From: origin.From, Taken: origin.Taken.UTC(),
		Revision: s.Revision, Size: s.Size, SHA256: s.SHA256, RKE2Version: cmp.Or(s.Version(), origin.Version).OrEmpty(),
	}
	text, err := json.MarshalIndent(manifest, "", "  ")
	if err != nil {
		return err
	}
	packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // fails only for an unknown level
	archive := tar.NewWriter(packed)
	for _, entry := range []struct {
		name    string
		content interface {
			io.Reader
			Size() int64
		}
	}{
		{manifestEntry, bytes.NewReader(append(text, '\n'))},
		{tokenEntry, strings.NewReader(strings.TrimSpace(origin.Token) + "\n")},
		{databaseEntry, s.Database()},
	} {
		header := &tar.Header{Name: entry.name, Mode: 0o600, Size: entry.content.Size(), ModTime: manifest.Taken}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.Copy(archive, cancellable{ctx, entry.content}); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), packed.Close())
}

func (s *Snapshot) readBundle(r io.Reader, database io.Writer) error {
	packed, err := gzip.NewReader(r)
	if err != nil {
		return fmt.Errorf("the bundle is damaged: %w", err)
	}
	archive := tar.NewReader(packed)
	text, err := readSmallEntry(archive, manifestEntry)
	if err != nil {
		return fmt.Errorf("this is a gzip file, but not a bundle: %w", err)
	}
	if s.Manifest, err = parseManifest(text); err != nil {
		return err
	}
	token, err := readSmallEntry(archive, tokenEntry)
	if err == nil {
		err = nextEntry(archive, databaseEntry)
	}
	if err == nil {
		err = copyDatabase(database, archive)
	}
	if err == nil {
		// gzip and age check their last block only when it is read.
		_, err = io.Copy(io.Discard, io.LimitReader(packed, smallEntryLimit))
	}
	if err != nil {
		return fmt.Errorf("the bundle cannot be read: %w", err)
	}
	s.Name, s.Token = s.Manifest.Name, strings.TrimSpace(string(token))
	return nil
}

func parseManifest(text []byte) (*Manifest, error) {
	var manifest Manifest
	// A field of another type does not keep the format from being read.
	err := json.Unmarshal(text, &manifest)
	switch {
	case manifest.Format > Format:
		return nil, fmt.Errorf("the bundle has format %d, and this drover reads up to %d\nUse a newer drover.", manifest.Format, Format)
	case err != nil:
		return nil, fmt.Errorf("the bundle's manifest is damaged: %w", err)
	case manifest.Format < 1:
		return nil, errors.New("this is a tar archive, but not a bundle: its manifest names no format")
	case manifest.Name == "" || strings.Contains(manifest.Name, "/"):
		return nil, fmt.Errorf("the bundle's manifest is damaged: %q is no snapshot's name", manifest.Name)
	}
	return &manifest, nil
}

func nextEntry(archive *tar.Reader, name string) error {
	switch header, err := archive.Next(); {
	case errors.Is(err, io.EOF):
		return fmt.Errorf("it lacks %s", name)
	case err != nil:
		return err
	case header.Name != name:
		return fmt.Errorf("it has %q in the place of %s", header.Name, name)
	}
	return nil
}

func readSmallEntry(archive *tar.Reader, name string) ([]byte, error) {
	if err := nextEntry(archive, name); err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(archive, smallEntryLimit))
}

func (s *Snapshot) checkBundle(context.Context) error {
	switch {
	case s.Manifest == nil:
		return nil
	case s.Manifest.SHA256 != s.SHA256:
		return errors.New("the bundle is damaged: its database is not the one that its manifest describes")
	case !s.Fits(s.Token):
		return errors.New("the bundle is damaged: its token does not fit its database")
	}
	return nil
}

// Release is the RKE2 release that took the snapshot, as far as the manifest or the Nodes tell. It is zero if neither does.
func (s *Snapshot) Release() rke2.Version {
	if s.Manifest != nil {
		if version, err := rke2.ParseVersion(s.Manifest.RKE2Version); err == nil && version.Compare(s.Version()) > 0 {
			return version
		}
	}
	return s.Version()
}
