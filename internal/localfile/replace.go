package localfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// ErrChanged means that a file no longer holds what it held when it was read.
var ErrChanged = errors.New("something else has changed the file since it was read")

// Change is new content for a file that exists.
type Change struct {
	Path     string
	Old, New []byte
	// Private takes the access of group and others away.
	Private bool
}

// IsPart reports whether a name is that of a file that is being written, or was by a killed run.
func IsPart(name string) bool { return strings.HasPrefix(name, partPrefix) }

// ReplaceAll changes all files or none. Each keeps its mode and, as far as this user may give it, its owner; a link stays a link.
// All is written beside the files first, so a full disk changes nothing, and only renames are left once ctx has had its last say.
func ReplaceAll(ctx context.Context, changes []Change) error {
	var parts []*replacement
	defer func() {
		for _, part := range parts {
			part.discard()
		}
	}()
	swept := map[string]bool{}
	for _, change := range changes {
		if dir := filepath.Dir(followLinks(change.Path)); !swept[dir] {
			swept[dir] = true
			Sweep(dir)
		}
		part, err := prepare(change)
		if err != nil {
			return fmt.Errorf("%s: %w\nNo file was changed.", change.Path, err)
		}
		parts = append(parts, part)
	}
	for _, change := range changes {
		if now, err := os.ReadFile(change.Path); err != nil || !bytes.Equal(now, change.Old) {
			return fmt.Errorf("%s: %w\nNo file was changed.", change.Path, ErrChanged)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return renameAll(parts)
}

// replacement is a file's new content, written in full under a passing name.
type replacement struct {
	Change
	part    *os.File
	oldMode fs.FileMode
}

func prepare(change Change) (*replacement, error) {
	change.Path = followLinks(change.Path)
	info, err := os.Stat(change.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrChanged
	} else if err != nil {
		return nil, err
	}
	part, err := newPart(filepath.Dir(change.Path))
	if err != nil {
		return nil, err
	}
	r, mode := &replacement{change, part, info.Mode()}, info.Mode()
	if change.Private {
		mode &= 0o700
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); ok && part.Chown(int(owner.Uid), int(owner.Gid)) != nil {
		_ = part.Chown(-1, int(owner.Gid)) // only root can give a file away
	}
	_, err = part.Write(change.New)
	if err = cmp.Or(err, part.Chmod(mode), part.Sync()); err != nil {
		r.discard()
		return nil, err
	}
	return r, nil
}

func (r *replacement) discard() {
	_ = os.Remove(r.part.Name()) // it is gone if it was renamed
	r.part.Close()
}

func renameAll(parts []*replacement) error {
	for i, r := range parts {
		err := os.Rename(r.part.Name(), r.Path)
		if err == nil {
			continue
		}
		var stuck error
		for _, done := range parts[:i] {
			stuck = errors.Join(stuck, done.undo())
		}
		if stuck != nil {
			return fmt.Errorf("%w\nThese files could not be put back, and have their new content:\n%w", err, stuck)
		}
		return fmt.Errorf("%w\nNo file was changed.", err)
	}
	return nil
}

func (r *replacement) undo() error {
	back, err := prepare(Change{Path: r.Path, New: r.Old})
	if err == nil {
		defer back.discard()
		err = cmp.Or(back.part.Chmod(r.oldMode), os.Rename(back.part.Name(), r.Path))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", r.Path, err)
	}
	return nil
}
