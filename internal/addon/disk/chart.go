package disk

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/drover-rke2/drover/internal/addon"
)

// largestArchive is what fits, in base64, into the ConfigMap through which the Helm job gets it.
const largestArchive = 750 << 10

// Chart packs a chart's folder, or reads its archive. The same files give the same bytes.
func (r Reader) Chart(location string) (archive []byte, err error) {
	if strings.HasSuffix(location, ".tgz") {
		archive, err = os.ReadFile(location)
	} else {
		archive, err = pack(location)
	}
	if len(archive) > largestArchive {
		return nil, fmt.Errorf("%s packs to %d KiB, and a HelmChart holds at most %d; publish it in a repository",
			location, len(archive)>>10, largestArchive>>10)
	}
	return archive, err
}

func pack(dir string) ([]byte, error) {
	content, err := os.ReadFile(filepath.Join(dir, "Chart.yaml"))
	if err != nil {
		return nil, fmt.Errorf("%w; a chart from a repository needs repo", err)
	}
	about, err := addon.ParseMap(content)
	if err != nil {
		return nil, explain(filepath.Join(dir, "Chart.yaml"), content, err)
	}
	name := addon.Object(about).Text("name")
	if name == "" {
		return nil, fmt.Errorf("%s/Chart.yaml does not give the chart's name", dir)
	}
	for _, dependency := range addon.Object(about).Items("dependencies") {
		if found, _ := fs.Glob(os.DirFS(dir), "charts/"+dependency.Text("name")+"*"); found == nil {
			return nil, fmt.Errorf("%s lacks its dependency %s; run 'helm dependency build' there", dir, dependency.Text("name"))
		}
	}
	ignored, _ := os.ReadFile(filepath.Join(dir, ".helmignore")) // most charts need none
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zip)
	err = walk(dir, func(file, relative string, isDir bool) error {
		if relative = filepath.ToSlash(relative); relative != "." && ignores(".git/\ntemplates/.?*\n"+string(ignored), relative, isDir) {
			return fs.SkipDir
		}
		if isDir {
			return nil
		}
		content, err := os.ReadFile(file)
		// Helm takes no other file for values, and helm-secrets keeps its own beside them.
		if err == nil && (path.Base(relative) == "values.yaml" || strings.Contains("/"+relative, "/templates/")) {
			err = refuseSOPS(file, content)
		}
		if err == nil {
			err = archive.WriteHeader(&tar.Header{Name: path.Join(name, relative), Mode: 0o644, Size: int64(len(content))})
		}
		if err == nil {
			_, err = archive.Write(content)
		}
		return err
	})
	if err := errors.Join(err, archive.Close(), zip.Close()); err != nil {
		return nil, err
	}
	return packed.Bytes(), nil
}

// ignores applies the patterns of a .helmignore: one with a slash matches the whole path, any other the last part.
func ignores(patterns, file string, isDir bool) bool {
	for line := range strings.Lines(patterns) {
		pattern, dirsOnly := strings.CutSuffix(strings.TrimSpace(line), "/")
		subject := path.Base(file)
		if strings.Contains(pattern, "/") {
			pattern, subject = strings.TrimPrefix(pattern, "/"), file
		}
		if matches, _ := path.Match(pattern, subject); matches && (isDir || !dirsOnly) {
			return true
		}
	}
	return false
}
