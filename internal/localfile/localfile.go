// Package localfile writes files on the operator's machine so that they appear only when whole.
package localfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Write replaces the file at path. Missing folders are made for the owner alone.
func Write(path string, mode fs.FileMode, content []byte) error {
	return Stream(path, mode, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// Stream is Write for content that fill produces. If fill fails, a file is left as it was.
// A link or a device is written through, and stays what it is.
func Stream(path string, mode fs.FileMode, fill func(io.Writer) error) error {
	if isStream(path) {
		return writeThrough(path, fill)
	}
	path = followLinks(path)
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	Sweep(dir)
	part, err := newPart(dir)
	if err != nil {
		return err
	}
	// It is closed last: its lock must last for as long as it has this name.
	defer part.Close()
	if err = errors.Join(fill(part), part.Chmod(mode), part.Sync()); err == nil {
		err = os.Rename(part.Name(), path)
	}
	if err != nil {
		_ = os.Remove(part.Name()) // else the next write sweeps it away
	}
	return err
}

// partPrefix begins the name of a file that is being written. Its writer holds a lock on it.
const partPrefix = ".drover-part-"

func newPart(dir string) (*os.File, error) {
	for {
		part, err := os.CreateTemp(dir, partPrefix)
		if err != nil {
			return nil, fmt.Errorf("cannot write into the folder %s: %w", dir, cmp.Or(errors.Unwrap(err), err))
		}
		_ = syscall.Flock(int(part.Fd()), syscall.LOCK_EX) // where there are no locks, nothing is swept either
		if _, err := os.Stat(part.Name()); !errors.Is(err, fs.ErrNotExist) {
			return part, nil
		}
		part.Close() // a sweep came before the lock
	}
}

// Sweep removes what killed runs have left half written, which may be large and hold keys.
func Sweep(dir string) {
	entries, _ := os.ReadDir(dir) // a folder that cannot be listed may still take the file
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), partPrefix) || !entry.Type().IsRegular() {
			continue
		}
		part, err := os.OpenFile(filepath.Join(dir, entry.Name()), os.O_RDWR, 0)
		if err != nil {
			continue
		}
		if syscall.Flock(int(part.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			_ = os.Remove(part.Name()) // it may be another user's
		}
		part.Close()
	}
}
