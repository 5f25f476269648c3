package importer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

// publish puts the files into dir, all or none. They are first written to a hidden folder, where check may refuse them.
func publish(dir string, files map[string]File, check func(staged string) error) error {
	// near is the deepest folder that exists, and below the way from there to dir.
	near, below := absolute(dir), ""
	for _, err := os.Lstat(near); errors.Is(err, fs.ErrNotExist); _, err = os.Lstat(near) {
		near, below = filepath.Dir(near), filepath.Join(filepath.Base(near), below)
	}
	var entries []string
	for _, name := range sortedKeys(files) {
		top, _, _ := strings.Cut(filepath.Join(below, name), string(filepath.Separator))
		entries = pick.Add(entries, top)
	}
	// Not even a folder is shared: other files in an inventory would be read with ours.
	if taken := pick.Where(entries, func(name string) bool {
		_, err := os.Lstat(filepath.Join(near, name))
		return err == nil
	}); len(taken) > 0 {
		return fmt.Errorf("import overwrites nothing, and %s already has %s\nChoose another folder for --out.", dir, words.List(taken))
	}
	stage, err := os.MkdirTemp(near, ".drover-import-")
	if err != nil {
		return fmt.Errorf("cannot write into %s: %w", near, errors.Unwrap(err))
	}
	defer os.RemoveAll(stage)
	for name, file := range files {
		path := filepath.Join(stage, below, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, file.Content, file.Mode)); err != nil {
			return err
		}
	}
	if err := check(filepath.Join(stage, below)); err != nil {
		return err
	}
	for i, name := range entries {
		if err := os.Rename(filepath.Join(stage, name), filepath.Join(near, name)); err != nil {
			for _, moved := range entries[:i] {
				err = errors.Join(err, os.RemoveAll(filepath.Join(near, moved)))
			}
			return err
		}
	}
	return nil
}
