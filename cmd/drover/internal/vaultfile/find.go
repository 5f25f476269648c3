package vaultfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/drover-rke2/drover/internal/localfile"
	"github.com/drover-rke2/drover/internal/textfile"
)

// File is a file as it was read.
type File struct {
	Path    string
	Content []byte
	// Named says that the user named this very file, and not a folder above it.
	Named bool
}

// Files collects files, each once however many paths and links lead to it.
type Files struct {
	List []File
	seen map[string]bool
}

func (f *Files) isNew(path string) bool {
	real, err := filepath.Abs(path)
	if err == nil {
		real, err = filepath.EvalSymlinks(real)
	}
	if err != nil {
		return true // reading it says what is wrong, and a pipe has no path
	}
	if f.seen == nil {
		f.seen = map[string]bool{}
	}
	known := f.seen[real]
	f.seen[real] = true
	return !known
}

// Add reads a file that the user has named.
func (f *Files) Add(path string) error {
	if !f.isNew(path) {
		return nil
	}
	content, err := os.ReadFile(path)
	if err == nil {
		f.List = append(f.List, File{path, content, true})
	}
	return err
}

// Search adds the files at or below a path that hold vault text, whatever their names. It follows links, and skips hidden folders.
func (f *Files) Search(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil || !f.isNew(path):
		return err
	case info.Mode().IsRegular():
		return f.addIfEncrypted(path, info.Size())
	case !info.IsDir():
		return nil
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if name := entry.Name(); !localfile.IsPart(name) && (!entry.IsDir() || !strings.HasPrefix(name, ".")) {
			err = errors.Join(err, f.Search(filepath.Join(path, name)))
		}
	}
	return err
}

func (f *Files) addIfEncrypted(path string, size int64) error {
	// An inventory may hold snapshots and images, which are not read in full. No file of variables is larger than this.
	const mostText, sample = 64 << 20, 64
	if size > mostText {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		if start, err := io.ReadAll(io.LimitReader(file, sample)); whole(start) == nil {
			return err
		}
	}
	content, err := os.ReadFile(path)
	if text, notText := textfile.Decode(content); whole(content) != nil || notText == nil && findEnvelopes(text) != nil {
		f.List = append(f.List, File{Path: path, Content: content})
	}
	return err
}
