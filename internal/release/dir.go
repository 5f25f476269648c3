package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/sourcegraph/conc/iter"

	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// Dir is rke2_artifact_dir. It has a folder for each release, named as in RKE2's URLs, or else the files of one
// release side by side, as RKE2's own installer takes them. Nothing here uses the network.
type Dir string

func (d Dir) refill() string {
	return fmt.Sprintf("'drover release download %s' fetches what this inventory needs.", string(d))
}

// Resolve names the release for a new cluster: the newest in the folder that the inventory allows.
func (d Dir) Resolve(wanted spec.Release) (rke2.Version, error) {
	if !wanted.Version.IsZero() {
		return wanted.Version, nil
	}
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return rke2.Version{}, fmt.Errorf("rke2_artifact_dir: %w\n%s", err, d.refill())
	}
	minor, notMinor := rke2.ParseVersion(wanted.Channel + ".0")
	var newest rke2.Version
	for _, entry := range entries {
		version, err := rke2.ParseVersion(entry.Name())
		fits := version.Kubernetes() == wanted.Kubernetes
		if wanted.Kubernetes.IsZero() {
			fits = notMinor != nil || version.Minor == minor.Minor
		}
		if err == nil && version.Revision > 0 && fits && version.Compare(newest) > 0 {
			newest = version
		}
	}
	if newest.IsZero() {
		return newest, fmt.Errorf("rke2_artifact_dir: %s has no folder of a release that the inventory allows.\n"+
			"%s If the files lie there without a folder, set rke2_version.", string(d), d.refill())
	}
	return newest, nil
}

// Of is the folder with a release's files.
func (d Dir) Of(version rke2.Version) string {
	own := filepath.Join(string(d), version.String())
	if _, err := os.Stat(own); err != nil && slices.ContainsFunc(namesIn(string(d)), func(name string) bool {
		flat, _ := filepath.Match(rke2.Arch("*").Tarball(), name)
		return flat
	}) {
		return string(d)
	}
	return own
}

// namesIn gives nothing for a folder that cannot be read; opening a file then says why.
func namesIn(dir string) []string {
	entries, _ := os.ReadDir(dir)
	return pick.Map(entries, fs.DirEntry.Name)
}

// Stock is the verified files that hosts need, by name.
type Stock struct {
	Paths, Checksums map[string]string
}

// Verify finds and hashes the files that meet those needs. Its error holds every file that is missing or wrong.
// With pullsImages, a folder without any image archive will do.
func (d Dir) Verify(
	ctx context.Context, version rke2.Version, needs []install.Need, pinned map[string]string, pullsImages bool,
) (Stock, error) {
	dir := d.Of(version)
	have := namesIn(dir)
	stock := Stock{Paths: map[string]string{}, Checksums: map[string]string{}}
	for _, need := range needs {
		archives, missing := rke2.PickArchives(need.Images, need.Arch, have)
		if len(archives) > 0 || !pullsImages {
			for _, set := range missing {
				archives = append(archives, set.Archives(need.Arch)[0])
			}
		}
		if need.Tarball() {
			archives = append(archives, need.Arch.Tarball())
		}
		if !slices.ContainsFunc(archives, func(name string) bool { return stock.Paths[name] == "" }) {
			continue
		}
		text, _ := os.ReadFile(filepath.Join(dir, need.Arch.ChecksumFile())) // a missing sum is reported below
		published := rke2.ParseChecksums(text)
		for _, name := range archives {
			stock.Paths[name], stock.Checksums[name] = filepath.Join(dir, name), cmp.Or(pinned[name], published[name])
		}
	}
	faults := iter.Map(slices.Sorted(maps.Keys(stock.Paths)), func(name *string) error {
		return verifyFile(ctx, stock.Paths[*name], stock.Checksums[*name], pinned[*name] != "")
	})
	if err := errors.Join(faults...); err != nil {
		return Stock{}, fmt.Errorf("rke2_artifact_dir cannot supply %s:\n%w\n%s", version, err, d.refill())
	}
	return stock, nil
}

func verifyFile(ctx context.Context, path, want string, pinned bool) error {
	got, err := sumOfFile(ctx, path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s is missing", path)
	case err != nil:
		return err
	case want == "":
		return fmt.Errorf("%s has no checksum, in a sha256sum file beside it or in rke2_checksums", path)
	case got != want && pinned:
		return fmt.Errorf("%s is corrupt, or the pin is another release's: its SHA-256 is %s, and rke2_checksums says %s", path, got, want)
	case got != want:
		return fmt.Errorf("%s is corrupt: its SHA-256 is %s, not %s", path, got, want)
	}
	return nil
}

// PullsImages reports whether the inventory names a registry that holds RKE2's own images.
func PullsImages(cluster *spec.Cluster) bool {
	server := cluster.Servers()[0]
	mirrors := server.Registries.Mirrors
	return server.Config.Text("system-default-registry") != "" || len(mirrors["docker.io"].Endpoints) > 0 || len(mirrors["*"].Endpoints) > 0
}
