// Package cache keeps what is slow to build in the user's cache folder, shared by all labs and all clones.
package cache

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const unusedFor = 30 * 24 * time.Hour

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
	lock, err := os.Open(shelf)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return "", err
	}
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

func prune(shelf string) {
	entries, _ := os.ReadDir(shelf)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > unusedFor {
			_ = os.RemoveAll(filepath.Join(shelf, entry.Name()))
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
