package contract

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

var sha256Sum = regexp.MustCompile(`^[0-9a-f]{64}$`)

func (t *translator) readRelease() {
	r := t.shared
	release := spec.Release{
		Channel:          r.Text("rke2_channel"),
		ChannelURL:       t.downloadURL("rke2_channel_url"),
		ArtifactURL:      t.downloadURL("rke2_artifact_url"),
		ArtifactDir:      r.localPath("rke2_artifact_dir"),
		PushFromOperator: r.On("download_run_once") || r.On("download_localhost"),
		Checksums:        r.entryOf("rke2_checksums").texts(),
		Retry:            spec.Retry{Times: r.count("download_retries"), Delay: r.seconds("retry_stagger")},
		Method:           spec.InstallMethod(r.Text("rke2_install_method")),
	}
	r.needed("rke2_channel", "rke2_channel_url", "rke2_artifact_url")
	if release.Method == spec.InstallRPM && (release.PushFromOperator || release.ArtifactDir != "") {
		r.refuse("rke2_install_method", "RPMs come from a repository, so drover cannot push them").
			instead("Use tar, or remove rke2_artifact_dir and download_run_once.")
	}
	for _, file := range r.entryOf("rke2_checksums").keys() {
		sum := strings.TrimPrefix(strings.ToLower(release.Checksums[file]), "sha256:")
		if release.Checksums[file] = sum; !sha256Sum.MatchString(sum) {
			r.refuse("rke2_checksums", "the sum of %s must be 64 hex digits", file)
		}
	}

	exact, kubernetes := r.version("rke2_version"), r.version("kube_version")
	if !exact.IsZero() && !kubernetes.IsZero() && exact.Kubernetes() != kubernetes.Kubernetes() {
		r.refuse("kube_version", "asks for %s, but rke2_version (%s) asks for %s", kubernetes, r.get("rke2_version").origin, exact).
			instead("Keep one of the two.")
	}
	wanted := cmp.Or(exact, kubernetes)
	if wanted.Revision > 0 {
		release.Version = wanted
	} else {
		release.Kubernetes = wanted
	}
	t.cluster.Release, t.version = release, cmp.Or(t.observed.Version, wanted)
	t.cluster.Disposable = r.On("rke2_disposable")
}

func (t *translator) downloadURL(name string) string {
	text := t.shared.Text(name)
	if text != "" && !strings.HasPrefix(text, "https://") && !strings.HasPrefix(text, "http://") {
		t.shared.refuse(name, "must be an https or http URL").instead("For a folder on this machine, set rke2_artifact_dir.")
	}
	return strings.TrimRight(text, "/")
}

func (r *reader) version(name string) rke2.Version {
	if !r.given(name) {
		return rke2.Version{}
	}
	version, err := rke2.ParseVersion(r.Text(name))
	switch oldest := rke2.OldestSupported; {
	case err != nil:
		r.refuse(name, "%v", err).instead("To follow a minor version, set rke2_channel to one such as v1.34.")
	case !version.AtLeast(oldest.Major, oldest.Minor, oldest.Patch):
		r.refuse(name, "%s is older than %s, the oldest that drover supports", version, oldest).
			instead("Choose a newer version, or remove the variable to follow the stable channel.")
	default:
		return version
	}
	return rke2.Version{}
}
