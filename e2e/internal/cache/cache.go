// Package cache keeps what is slow to build in the user's cache folder, shared by all labs and all clones.
package cache

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Every build of the stand-in makes new entries, so a shelf keeps only those that are held, recent, or among the newest.
const (
	keepNewest = 8
	keepRecent = 10 * time.Minute
)

// Dir returns the folder of the entry that kind and key name, calling build on an empty folder if there is none.
// An entry appears whole or not at all, and never changes afterwards.
func Dir(kind, key string, build func(dir string) error) (string, error) {
	home, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	shelf := filepath.Join(home, "drover-lab", kind)
	if err := os.MkdirAll(shelf, 0o755); err != nil {
		return "", err
	}
	entry := filepath.Join(shelf, key)
	if touch(entry) {
		return entry, nil
	}
	building, err := lock(shelf, unix.LOCK_EX)
	if err != nil {
		return "", err
	}
	defer building.Close()
	if touch(entry) {
		return entry, nil
	}
	prune(shelf)
	partial, err := os.MkdirTemp(shelf, "partial-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	if err := os.Chmod(partial, 0o755); err != nil {
		return "", err
	}
	if err := build(partial); err != nil {
		return "", fmt.Errorf("build %s: %w", entry, err)
	}
	if err := os.Rename(partial, entry); err != nil {
		return "", err
	}
	touch(entry)
	return entry, nil
}

func touch(entry string) bool {
	now := time.Now()
	return os.Chtimes(entry, now, now) == nil
}

// Hold keeps an entry in the cache until the file is closed or the process ends.
func Hold(entry string) (*os.File, error) { return lock(entry, unix.LOCK_SH) }

func lock(dir string, how int) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), how); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func prune(shelf string) {
	entries, _ := os.ReadDir(shelf)
	var old []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keepRecent {
			old = append(old, info)
		}
	}
	slices.SortFunc(old, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range old[min(keepNewest, len(old)):] {
		entry := filepath.Join(shelf, info.Name())
		if held, err := lock(entry, unix.LOCK_EX|unix.LOCK_NB); err == nil {
			// Renamed first, so that an interrupted removal leaves no half of an entry.
			if doomed := filepath.Join(shelf, "partial-"+info.Name()); os.Rename(entry, doomed) == nil {
				_ = os.RemoveAll(doomed)
			}
			held.Close()
		}
	}
}

// Key digests its parts.
func Key(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:8])
}

// TreeKey digests the names and contents of all files in a tree.
func TreeKey(tree fs.FS) (string, error) {
	var parts []string
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(tree, name)
		parts = append(parts, name, fmt.Sprintf("%x", sha256.Sum256(content)))
		return err
	})
	return Key(parts...), err
}
