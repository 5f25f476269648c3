package operate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/release"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// mostDownloads bounds the files that this machine downloads at once.
const mostDownloads = 4

// PinRelease lists the files that the inventory needs, with their sums, from wherever converge would take them.
// With architectures given, no host is contacted.
func (s *Session) PinRelease(ctx context.Context, arches []rke2.Arch) (release.Contents, error) {
	arches, err := s.releases().architectures(ctx, arches)
	if err != nil {
		return release.Contents{}, err
	}
	dir, asker := release.Dir(s.Cluster.Release.ArtifactDir), s.firstReached()
	version, err := s.releases().wanted(func(wanted spec.Release) (rke2.Version, error) {
		if dir != "" {
			version, err := dir.Resolve(wanted)
			return version, exit.Refuse(err)
		}
		version, err := release.Resolve(ctx, s.releases().getter(asker), wanted, arches[0])
		return version, s.releases().refuseOn(ctx, asker, err)
	})
	if err != nil {
		return release.Contents{}, err
	}
	if dir != "" {
		contents, err := dir.List(s.Cluster, version, arches)
		return contents, exit.Refuse(err)
	}
	contents, err := release.List(ctx, s.releases().getter(asker), s.Cluster, version, arches, false)
	return contents, s.releases().refuseOn(ctx, asker, err)
}

// Download is what DownloadRelease has done.
type Download struct {
	Version string           `json:"version"`
	Files   []DownloadedFile `json:"files"`
	// Uncovered must reach the cluster by other means.
	Uncovered release.Uncovered `json:"uncovered"`
}

// DownloadedFile is one verified file.
type DownloadedFile struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
	Bytes  int64  `json:"bytes"`
	// Fetched is false for a file that was there already.
	Fetched bool `json:"fetched"`
}

// DownloadRelease fills a folder for rke2_artifact_dir. With architectures given, no host is contacted.
func (s *Session) DownloadRelease(ctx context.Context, dir string, arches []rke2.Arch) (Download, error) {
	arches, err := s.releases().architectures(ctx, arches)
	if err != nil {
		return Download{}, err
	}
	here := release.FromHere{Retry: s.Cluster.Release.Retry}
	version, err := s.releases().wanted(func(wanted spec.Release) (rke2.Version, error) {
		version, err := release.Resolve(ctx, here, wanted, arches[0])
		return version, s.releases().refuseOn(ctx, nil, err)
	})
	if err != nil {
		return Download{}, err
	}
	contents, err := release.List(ctx, here, s.Cluster, version, arches, true)
	if err != nil {
		return Download{}, s.releases().refuseOn(ctx, nil, err)
	}
	dir = filepath.Join(dir, version.String())
	if err := contents.CheckPins(s.Cluster.Release.Checksums); err != nil {
		return Download{}, exit.Refuse(err)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil { //nolint:gosec // the files are public, and a web server may serve them
		return Download{}, exit.Refuse(err)
	}
	// The sums go first, so that converge can name what an interrupted download left missing.
	if err := contents.WriteSums(dir); err != nil {
		return Download{}, err
	}
	files, err := s.releases().fetchAll(ctx, here, dir, contents.All())
	return Download{Version: version.String(), Files: files, Uncovered: release.UncoveredBy(s.Cluster)}, err
}

func (s releases) fetchAll(ctx context.Context, here release.FromHere, dir string, files []install.Artifact) ([]DownloadedFile, error) {
	results, fetches := make([]DownloadedFile, len(files)), make([]engine.Task, len(files))
	for i, file := range files {
		result := &results[i]
		result.Path, result.SHA256 = filepath.Join(dir, file.Name), file.SHA256
		fetches[i] = engine.Task{ID: file.Name, Title: file.Name, Interruptible: true,
			Run: func(ctx context.Context, report func(engine.Progress)) (err error) {
				result.Fetched, err = here.Fetch(ctx, s.Cluster.Release.ArtifactURL, file, result.Path, release.Reporting(report))
				if info, statErr := os.Stat(result.Path); statErr == nil {
					result.Bytes = info.Size()
				}
				return err
			}}
	}
	graph, err := engine.NewGraph(fetches)
	if err != nil {
		return nil, err
	}
	progress := s.Console.Follow("drover release download", graph.Tasks())
	report, err := graph.Run(ctx, engine.Options{Parallel: mostDownloads, OnEvent: progress.Event})
	progress.End()
	if err != nil {
		return nil, err
	}
	return results, report.Err()
}

// architectures asks the hosts, unless some are given.
func (s releases) architectures(ctx context.Context, given []rke2.Arch) ([]rke2.Arch, error) {
	if len(given) > 0 {
		return given, nil
	}
	if err := s.Reach(ctx, s.Cluster.Nodes); err != nil {
		return nil, err
	}
	var arches []rke2.Arch
	var errs []error
	for _, node := range s.Cluster.Nodes {
		host := s.shown(node)
		if !host.Reached() {
			errs = append(errs, host.Err)
		} else if arch, err := rke2.ParseArch(host.Facts.Machine); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", node.Host, err))
		} else {
			arches = pick.Add(arches, arch)
		}
	}
	if len(errs) > 0 {
		return nil, exit.Refusef("the architectures of the hosts are not all known; "+
			"to do without the hosts, name them, as in --arch amd64,arm64:\n%w", errors.Join(errs...))
	}
	return arches, nil
}

// wanted is the one that the inventory names, else the live cluster's, else the channel's.
// It translates the inventory for that release.
func (s releases) wanted(resolve func(spec.Release) (rke2.Version, error)) (rke2.Version, error) {
	wanted, version := s.Cluster.Release, s.View().LiveVersion()
	if version.IsZero() || !wanted.Version.IsZero() || (!wanted.Kubernetes.IsZero() && wanted.Kubernetes != version.Kubernetes()) {
		var err error
		if version, err = resolve(wanted); err != nil {
			return version, err
		}
	}
	return version, s.translate(s.observed(version))
}
