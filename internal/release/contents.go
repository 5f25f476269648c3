package release

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/localfile"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// Contents is what one cluster needs of one release.
type Contents struct {
	Version rke2.Version
	// Files holds, for each architecture, the tarball and then the image archives.
	Files map[rke2.Arch][]install.Artifact
}

func (c Contents) All() []install.Artifact {
	var files []install.Artifact
	for _, arch := range slices.Sorted(maps.Keys(c.Files)) {
		files = append(files, c.Files[arch]...)
	}
	return files
}

// List looks up the files that a cluster needs, and their published sums.
// A mirror without image archives will do unless they are required.
func List(
	ctx context.Context, getter Getter, cluster *spec.Cluster, version rke2.Version, arches []rke2.Arch, requireImages bool,
) (Contents, error) {
	return list(cluster, version, arches, requireImages, func(arch rke2.Arch) (map[string]string, error) {
		sums, err := checksumFile(ctx, getter, cluster.Release.ArtifactURL, version, arch)
		if err != nil {
			return nil, fmt.Errorf("%w\nCheck the version and rke2_artifact_url.", err)
		}
		return sums, nil
	})
}

// List is the package's List for the files in the folder.
func (d Dir) List(cluster *spec.Cluster, version rke2.Version, arches []rke2.Arch) (Contents, error) {
	dir := d.Of(version)
	return list(cluster, version, arches, !PullsImages(cluster), func(arch rke2.Arch) (map[string]string, error) {
		text, err := os.ReadFile(filepath.Join(dir, arch.ChecksumFile()))
		if err != nil {
			return nil, fmt.Errorf("rke2_artifact_dir: %w\n%s", err, d.refill())
		}
		sums, have := rke2.ParseChecksums(text), namesIn(dir)
		maps.DeleteFunc(sums, func(name, _ string) bool { return !slices.Contains(have, name) })
		return sums, nil
	})
}

func list(
	cluster *spec.Cluster, version rke2.Version, arches []rke2.Arch, requireImages bool, sumsOf func(rke2.Arch) (map[string]string, error),
) (Contents, error) {
	contents := Contents{Version: version, Files: map[rke2.Arch][]install.Artifact{}}
	for _, arch := range arches {
		sums, err := sumsOf(arch)
		if err != nil {
			return contents, err
		}
		archives, missing := rke2.PickArchives(install.ImageSets(cluster, version), arch, slices.Collect(maps.Keys(sums)))
		if len(missing) > 0 && requireImages {
			archives = append(archives, missing[0].Archives(arch)[0])
		}
		for _, name := range append([]string{arch.Tarball()}, archives...) {
			if sums[name] == "" {
				return contents, fmt.Errorf("the source of %s has no %s, which this inventory needs", version, name)
			}
			contents.Files[arch] = append(contents.Files[arch], install.Artifact{Version: version, Name: name, SHA256: sums[name]})
		}
	}
	return contents, nil
}

// CheckPins refuses a published sum that is not the pinned one.
func (c Contents) CheckPins(pinned map[string]string) error {
	var errs []error
	for _, file := range c.All() {
		if pin := pinned[file.Name]; pin != "" && pin != file.SHA256 {
			errs = append(errs, fmt.Errorf("rke2_checksums pins %s to %s, and the source of %s says %s", file.Name, pin, c.Version, file.SHA256))
		}
	}
	if len(errs) > 0 {
		return fmt.Errorf("%w\nIf the pins are another release's, renew them with 'drover release pin'. Otherwise do not trust the source.",
			errors.Join(errs...))
	}
	return nil
}

// WriteSums gives the folder its checksum files. They keep the sums of files that other inventories have put there.
func (c Contents) WriteSums(dir string) error {
	for arch, files := range c.Files {
		path := filepath.Join(dir, arch.ChecksumFile())
		earlier, _ := os.ReadFile(path) // there may be none
		sums := rke2.ParseChecksums(earlier)
		for _, file := range files {
			sums[file.Name] = file.SHA256
		}
		var text []byte
		for _, name := range slices.Sorted(maps.Keys(sums)) {
			text = fmt.Appendf(text, "%s  %s\n", sums[name], name)
		}
		if err := localfile.Write(path, 0o644, text); err != nil {
			return err
		}
	}
	return nil
}
