// Package release finds out which RKE2 release a channel or a Kubernetes version means, and its checksums.
package release

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// highestRevision bounds the search for a Kubernetes version's newest RKE2 revision.
const highestRevision = 6

var errNotFound = errors.New("not found")

type Response struct {
	Status int
	// Location is where a redirect that was not followed leads.
	Location string
	Body     []byte
}

// Getter makes small GET requests from wherever downloads will be made.
type Getter interface {
	Get(ctx context.Context, url string, followRedirects bool) (Response, error)
}

// Resolve names the release for a new cluster. arch is that of any of its hosts.
func Resolve(ctx context.Context, getter Getter, wanted spec.Release, arch rke2.Arch) (rke2.Version, error) {
	switch {
	case !wanted.Version.IsZero():
		return wanted.Version, nil
	case wanted.Kubernetes.IsZero():
		return channel(ctx, getter, wanted.ChannelURL, wanted.Channel)
	}
	// Channels name only a minor's newest patch, so the revisions of any other are found by trying.
	version := wanted.Kubernetes
	for version.Revision = highestRevision; version.Revision > 0; version.Revision-- {
		_, err := checksumFile(ctx, getter, wanted.ArtifactURL, version, arch)
		if !errors.Is(err, errNotFound) {
			return version, err
		}
	}
	return rke2.Version{}, fmt.Errorf("%s has no RKE2 release of Kubernetes %s; choose a version that RKE2 has released, or set rke2_version",
		wanted.ArtifactURL, wanted.Kubernetes)
}

func channel(ctx context.Context, getter Getter, root, name string) (rke2.Version, error) {
	url := rke2.ChannelURL(root, name)
	response, err := getter.Get(ctx, url, false)
	if err != nil {
		return rke2.Version{}, fmt.Errorf("ask %s for a release: %w\nSet rke2_version to do without the channel server.", url, err)
	}
	version, err := rke2.VersionFromRedirect(response.Location)
	if err != nil || version.Revision == 0 {
		return rke2.Version{}, fmt.Errorf("%s names no release (HTTP %d); check rke2_channel and rke2_channel_url, or set rke2_version",
			url, response.Status)
	}
	return version, nil
}

// Checksums returns the sums of a release's files by name, for those architectures.
// Pinned sums win, and the published ones are not fetched where the tarball's is pinned.
func Checksums(
	ctx context.Context, getter Getter, wanted spec.Release, version rke2.Version, arches []rke2.Arch,
) (map[string]string, error) {
	sums := map[string]string{}
	for _, arch := range arches {
		if wanted.Checksums[arch.Tarball()] != "" {
			continue
		}
		published, err := checksumFile(ctx, getter, wanted.ArtifactURL, version, arch)
		if err != nil {
			return nil, fmt.Errorf("%w\nCheck the version and rke2_artifact_url.", err)
		}
		maps.Copy(sums, published)
	}
	maps.Copy(sums, wanted.Checksums)
	return sums, nil
}

func checksumFile(ctx context.Context, getter Getter, root string, version rke2.Version, arch rke2.Arch) (map[string]string, error) {
	url := rke2.ArtifactURL(root, version, arch.ChecksumFile())
	response, err := getter.Get(ctx, url, true)
	sums := rke2.ParseChecksums(response.Body)
	switch {
	case err != nil:
	case response.Status == http.StatusNotFound:
		err = errNotFound
	case response.Status != http.StatusOK:
		err = fmt.Errorf("HTTP %d", response.Status)
	case sums[arch.Tarball()] == "":
		err = fmt.Errorf("it has no sum for %s", arch.Tarball())
	}
	if err != nil {
		return nil, fmt.Errorf("fetch %s: %w", url, err)
	}
	return sums, nil
}

// Images returns the names of all of a release's container images.
func Images(ctx context.Context, getter Getter, root string, version rke2.Version, arch rke2.Arch) ([]string, error) {
	url := rke2.ArtifactURL(root, version, arch.ImageList())
	response, err := getter.Get(ctx, url, true)
	if err == nil && response.Status != http.StatusOK {
		err = fmt.Errorf("HTTP %d", response.Status)
	}
	if err != nil {
		return nil, fmt.Errorf("fetch %s: %w", url, err)
	}
	return strings.Fields(string(response.Body)), nil
}
