// Package snapshot reads etcd snapshots on the operator's machine, and writes the bundles that keep them restorable.
package snapshot

import (
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/bbolt"
)

// Form is how a file wraps its database.
type Form string

const (
	Plain   Form = "snapshot"
	Zipped  Form = "zipped snapshot"
	Bundled Form = "bundle"
)

// Snapshot is a database that has passed etcd's checksum.
type Snapshot struct {
	// Name is RKE2's, without ".zip".
	Name      string
	Form      Form
	Encrypted bool
	// Manifest and Token are set for a bundle, whose token is known to fit.
	Manifest *Manifest
	Token    string
	// Size and SHA256 are of what Database yields.
	Size   int64
	SHA256 string
	// FileSize is that of the file as it came.
	FileSize int64
	Contents

	file *os.File
	db   *bbolt.DB
}

var (
	gzipMagic = []byte("\x1f\x8b")
	zipMagic  = []byte("PK\x03\x04")
)

// Open reads and verifies a bundle, or a plain or zipped snapshot. Any of them may be encrypted with age.
func Open(ctx context.Context, name string, keys Keys) (*Snapshot, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	return open(ctx, file, name, keys)
}

// Receive is Open for the file of that name which fill writes, such as a download.
func Receive(ctx context.Context, name string, fill func(io.Writer) error) (*Snapshot, error) {
	file, err := scratchFile(fill)
	if err != nil {
		return nil, err
	}
	return open(ctx, file, name, Keys{})
}

// Database returns the plain snapshot, as RKE2 restores it. Each call reads from the start.
func (s *Snapshot) Database() *io.SectionReader { return io.NewSectionReader(s.file, 0, s.Size) }

// Close frees the temporary copy, if there is one.
func (s *Snapshot) Close() error {
	if s.db != nil {
		return s.db.Close()
	}
	return s.file.Close()
}

// open takes over the file.
func open(ctx context.Context, file *os.File, name string, keys Keys) (*Snapshot, error) {
	s := &Snapshot{Name: strings.TrimSuffix(strings.TrimSuffix(filepath.Base(name), ".age"), ".zip"), Form: Plain, file: file}
	for _, step := range []func(context.Context) error{
		func(ctx context.Context) error { return s.unwrap(ctx, keys) }, s.checkSum, s.inspect, s.checkBundle,
	} {
		if err := step(ctx); err != nil {
			_ = s.Close() // nothing was written that could be lost
			if errors.Is(err, io.ErrUnexpectedEOF) {
				err = errors.New("the file is truncated")
			}
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return s, nil
}

// unwrap leaves the plain database in s.file. A plain file is read where it lies.
func (s *Snapshot) unwrap(ctx context.Context, keys Keys) error {
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		return errors.New("this is a folder, not a snapshot")
	}
	s.FileSize = info.Size()
	source := bufio.NewReaderSize(cancellable{ctx, s.file}, 1<<16)
	if s.Encrypted = isEncrypted(source); s.Encrypted {
		plain, err := keys.decrypt(source)
		if err != nil {
			return err
		}
		source = bufio.NewReaderSize(plain, 1<<16)
	}
	if startsWith(source, gzipMagic) {
		s.Form = Bundled
		return s.replaceFile(func(w io.Writer) error { return s.readBundle(source, w) })
	}
	zipped, unseekable := startsWith(source, zipMagic), s.Encrypted || !info.Mode().IsRegular()
	switch {
	case zipped && unseekable:
		err = s.replaceFile(func(w io.Writer) error {
			_, err := source.WriteTo(w)
			return err
		})
	case unseekable:
		err = s.replaceFile(func(w io.Writer) error { return copyDatabase(w, source) })
	}
	if err != nil || !zipped {
		return err
	}
	s.Form = Zipped
	return s.replaceFile(func(w io.Writer) error { return s.unzip(ctx, w) })
}

func (s *Snapshot) unzip(ctx context.Context, w io.Writer) error {
	size, err := s.file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(s.file, size)
	if err != nil {
		return fmt.Errorf("the zip archive is truncated or damaged: %w", err)
	}
	if len(archive.File) != 1 {
		return fmt.Errorf("this is no zipped snapshot: the archive has %d entries, and RKE2 writes one", len(archive.File))
	}
	entry, err := archive.File[0].Open()
	if err != nil {
		return fmt.Errorf("the zip archive is damaged: %w", err)
	}
	defer entry.Close()
	if err := copyDatabase(w, cancellable{ctx, entry}); err != nil {
		return fmt.Errorf("unzipping %q: %w", path.Base(archive.File[0].Name), err)
	}
	return nil
}

func (s *Snapshot) replaceFile(fill func(io.Writer) error) error {
	next, err := scratchFile(fill)
	if err != nil {
		return err
	}
	previous := s.file
	s.file = next
	return previous.Close()
}

// scratchFile has mode 0600 and loses its name before it is filled, so not even a killed run leaves keys behind.
func scratchFile(fill func(io.Writer) error) (*os.File, error) {
	file, err := os.CreateTemp("", "drover-snapshot-")
	if err != nil {
		return nil, scratchError(err)
	}
	if err = os.Remove(file.Name()); err == nil {
		err = fill(scratchWriter{file})
	}
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

type scratchWriter struct{ file *os.File }

func (w scratchWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	if err != nil {
		err = scratchError(err)
	}
	return n, err
}

func scratchError(err error) error {
	return fmt.Errorf("no working copy can be made: %w\nSet TMPDIR to a folder with room for the whole database.", err)
}

func startsWith(r *bufio.Reader, magic []byte) bool {
	head, _ := r.Peek(len(magic)) // a read error comes back with the next read
	return bytes.Equal(head, magic)
}

// cancellable lets an interrupt end the copy of a large file.
type cancellable struct {
	ctx context.Context
	r   io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}

// Name is a file name as RKE2 makes it: <name>-<node>-<seconds>, and .zip if compressed.
type Name struct {
	// Series is <name>-<node>. Both may hold dashes, so it cannot be split without knowing one of them.
	Series string
	Taken  time.Time
}

var (
	fileName   = regexp.MustCompile(`^(.+-.+)-(\d{9,11})(\.zip)?$`)
	chosenName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
)

// ParseName reports false for a file that RKE2 did not name.
func ParseName(file string) (name Name, standard bool) {
	match := fileName.FindStringSubmatch(file)
	if match == nil {
		return Name{}, false
	}
	seconds, _ := strconv.ParseInt(match[2], 10, 64) // the pattern bounds it
	return Name{Series: match[1], Taken: time.Unix(seconds, 0).UTC()}, true
}

// CheckName checks the first part of a new snapshot's name, which RKE2 puts into a path unchecked.
func CheckName(name string) error {
	if !chosenName.MatchString(name) {
		return errors.New("use up to 63 letters, digits, dots, dashes and underscores, beginning with a letter or digit")
	}
	return nil
}
