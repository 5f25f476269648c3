package rke2

import (
	"fmt"
	"net/url"
	"path"
	"strings"
)

// Arch is a processor architecture, as release files spell it.
type Arch string

// ParseArch translates what uname -m prints.
func ParseArch(machine string) (Arch, error) {
	switch machine {
	case "x86_64", "amd64":
		return "amd64", nil
	case "aarch64", "arm64":
		return "arm64", nil
	}
	return "", fmt.Errorf("the architecture %s is not supported: RKE2 runs on amd64 and arm64", machine)
}

// Tarball names the release file with the binary, the units and the scripts.
func (a Arch) Tarball() string { return "rke2.linux-" + string(a) + ".tar.gz" }

// ChecksumFile names the release file with the sums of the others.
func (a Arch) ChecksumFile() string { return "sha256sum-" + string(a) + ".txt" }

// ImageList names the release file that lists all of its images.
func (a Arch) ImageList() string { return "rke2-images-all.linux-" + string(a) + ".txt" }

// The prefixes that RKE2 is installed under.
const (
	TarPrefix = "/usr/local"
	// FallbackPrefix serves where TarPrefix is read-only or a mount of its own.
	FallbackPrefix = "/opt/rke2"
	RPMPrefix      = "/usr"
)

// OfficialArtifactURL is the download root of RKE2's own releases.
const OfficialArtifactURL = "https://github.com/rancher/rke2/releases/download"

func Binary(prefix string) string { return path.Join(prefix, "bin/rke2") }

func ArtifactURL(root string, version Version, file string) string {
	return strings.TrimRight(root, "/") + "/" + url.QueryEscape(version.String()) + "/" + file
}

// ChannelURL locates a channel, which answers with a redirect to its release.
func ChannelURL(root, channel string) string {
	return strings.TrimRight(root, "/") + "/" + url.PathEscape(channel)
}

func VersionFromRedirect(location string) (Version, error) {
	target, err := url.Parse(location)
	if err != nil {
		return Version{}, err
	}
	return ParseVersion(path.Base(target.Path))
}

// ParseChecksums reads a checksum file into sums by file name.
func ParseChecksums(text []byte) map[string]string {
	sums := map[string]string{}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) == 2 && len(fields[0]) == 64 {
			sums[strings.TrimPrefix(fields[1], "*")] = strings.ToLower(fields[0])
		}
	}
	return sums
}

func ParseVersionOutput(output string) (Version, error) {
	_, rest, _ := strings.Cut(output, "rke2 version ")
	text, _, _ := strings.Cut(rest, " ")
	return ParseVersion(strings.TrimSpace(text))
}
