package localfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// CheckReplaceable refuses a path that holds anything but what own recognises, which is an earlier one of what.
// An empty file, as mktemp leaves, holds nothing.
func CheckReplaceable(path, what string, own func(io.Reader) bool) error {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist) && !strings.HasSuffix(path, "/"), isStream(path):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a file", path)
	case info.Size() == 0:
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if !own(file) {
		return fmt.Errorf("%s exists, and is not drover's earlier %s\nName another file, or move that one away.", path, what)
	}
	return nil
}

// IsStdout reports whether a path leads to the standard output, as /dev/stdout does.
func IsStdout(path string) bool { return leadsTo(path, os.Stdout) }

func leadsTo(path string, file *os.File) bool {
	info, err := os.Stat(path)
	open, openErr := file.Stat()
	return err == nil && openErr == nil && os.SameFile(info, open)
}

func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (info.Mode()&(fs.ModeCharDevice|fs.ModeNamedPipe) != 0 || IsStdout(path) || leadsTo(path, os.Stderr))
}

func writeThrough(path string, fill func(io.Writer) error) error {
	// Opened anew, a file that the shell has redirected to would be written from its start.
	for _, own := range []*os.File{os.Stdout, os.Stderr} {
		if leadsTo(path, own) {
			return fill(own)
		}
	}
	stream, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(fill(stream), stream.Close())
}

// followLinks also follows one whose target is yet to be made.
func followLinks(path string) string {
	const mostLinks = 40
	for range mostLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil && !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		path = target
	}
	return path
}
