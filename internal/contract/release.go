package contract

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

var (
	sha256Sum      = regexp.MustCompile(`^[0-9a-f]{64}$`)
	bootstrapToken = regexp.MustCompile(`^[a-z0-9]{6}\.[a-z0-9]{16}$`)
	fullToken      = regexp.MustCompile(`^K10[0-9a-f]{64}::(server|node):.`)
)

func (t *translator) readRelease() {
	r := t.shared
	release := spec.Release{
		Channel:          r.Text("rke2_channel"),
		ChannelURL:       t.downloadURL("rke2_channel_url"),
		ArtifactURL:      t.downloadURL("rke2_artifact_url"),
		ArtifactDir:      r.Text("rke2_artifact_dir"),
		PushFromOperator: r.On("download_run_once") || r.On("download_localhost"),
		Checksums:        r.entryOf("rke2_checksums").texts(),
		Retry:            spec.Retry{Times: r.count("download_retries"), Delay: r.seconds("retry_stagger")},
		Method:           spec.InstallMethod(r.Text("rke2_install_method")),
	}
	r.needed("rke2_channel", "rke2_channel_url", "rke2_artifact_url")
	if release.Method == spec.InstallRPM && (release.PushFromOperator || release.ArtifactDir != "") {
		r.refuse("rke2_install_method", "RPMs come from a repository, so drover cannot push them").instead("Use tar, or remove rke2_artifact_dir and download_run_once.")
	}
	for _, file := range r.entryOf("rke2_checksums").keys() {
		sum := strings.TrimPrefix(strings.ToLower(release.Checksums[file]), "sha256:")
		if release.Checksums[file] = sum; !sha256Sum.MatchString(sum) {
			r.refuse("rke2_checksums", "the sum of %s must be 64 hex digits", file)
		}
	}

	exact, kubernetes := r.version("rke2_version"), r.version("kube_version")
	if !exact.IsZero() && !kubernetes.IsZero() && exact.Kubernetes() != kubernetes.Kubernetes() {
		r.refuse("kube_version", "asks for %s, but rke2_version (%s) asks for %s", kubernetes, r.get("rke2_version").origin, exact).instead("Keep one of the two.")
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
	text := t.keepURLSecret(t.shared.Text(name))
	if text != "" && !strings.HasPrefix(text, "https://") && !strings.HasPrefix(text, "http://") {
		t.shared.refuse(name, "must be an https or http URL").instead("For a folder on this machine, set rke2_artifact_dir.")
	}
	return strings.TrimRight(text, "/")
}

// version reads a release that the inventory names.
func (r *reader) version(name string) rke2.Version {
	if !r.given(name) {
		return rke2.Version{}
	}
	version, err := rke2.ParseVersion(r.Text(name))
	switch oldest := rke2.OldestSupported; {
	case err != nil:
		r.refuse(name, "%v", err).instead("To follow a minor version, set rke2_channel to one such as v1.34.")
	case !version.AtLeast(oldest.Major, oldest.Minor, oldest.Patch):
		r.refuse(name, "%s is older than %s, the oldest that drover supports", version, oldest).instead("Choose a newer version, or remove the variable to follow the stable channel.")
	default:
		return version
	}
	return rke2.Version{}
}

func (t *translator) readTokens() {
	r := t.shared
	read := func(name string) string {
		token := r.Text(name)
		if bootstrapToken.MatchString(token) || strings.HasPrefix(token, "K10") && !fullToken.MatchString(token) {
			r.refuse(name, "RKE2 would take it for another kind of token").instead("Use plain hex digits, as 'openssl rand -hex 32' prints them.")
		}
		_, password := rke2.SplitToken(token)
		t.keepSecret(password)
		return token
	}
	t.cluster.Token, t.cluster.AgentToken = read("rke2_token"), read("rke2_agent_token")
	if t.cluster.Token != "" && t.cluster.Token == t.cluster.AgentToken {
		r.warn("rke2_agent_token", "equals rke2_token, so every agent holds the token that joins servers and decrypts snapshots")
	}
}

func (t *translator) readDatastore() {
	const name = "rke2_external_datastore"
	r := t.shared
	data := spelled(r.get(name).data)
	if data == nil {
		t.readSnapshotStore()
		return
	}
	if endpoint, isText := data.(string); isText {
		data = tree{"endpoint": endpoint}
	}
	store := entry{r: r, variable: name}.child("", data, []string{"endpoint", "cafile", "certfile", "keyfile"})
	if !store.require("endpoint") {
		return
	}
	endpoint := strings.Join(store.words("endpoint"), ",")
	if scheme, rest, _ := strings.Cut(endpoint, "://"); rest == "" || !slices.Contains([]string{"http", "https", "postgres", "postgresql", "mysql"}, scheme) {
		store.refuse("its endpoint must start with https://, http://, postgres:// or mysql://")
	}
	t.keepSecret(endpoint)
	t.all.set(table.Config, "datastore-endpoint", t.keepURLSecret(endpoint))
	for _, key := range []string{"cafile", "certfile", "keyfile"} {
		if file := store.text(key, table.Path); file != "" {
			t.all.set(table.Config, "datastore-"+key, file)
			t.controlPlane.requiredFiles = append(t.controlPlane.requiredFiles, file)
		}
	}
	if token := r.get("rke2_token"); token.data == nil && !token.bad {
		r.refuse(name, "needs rke2_token, since blank servers cannot tell whether the datastore already holds a cluster").instead("Set rke2_token, in a vault.")
	}
	for _, snapshots := range []string{"rke2_etcd_s3", "rke2_etcd_snapshot_schedule_cron", "rke2_etcd_snapshot_retention", "rke2_etcd_snapshot_compress"} {
		if r.given(snapshots) {
			r.refuse(snapshots, "RKE2 takes no snapshots of an external datastore").instead("Back the datastore up with its own tools.")
		}
	}
}
