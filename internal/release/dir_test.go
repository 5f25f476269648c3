package release

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

var stable = rke2.Version{Major: 1, Minor: 34, Patch: 3, Revision: 3}

func sumOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// fill makes release files that hold their own names, and their checksum file.
func fill(t *testing.T, dir string, names ...string) {
	t.Helper()
	files := map[string]string{}
	for _, name := range names {
		files[name] = name
		files["sha256sum-amd64.txt"] += sumOf(name) + "  " + name + "\n"
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestDirResolve(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"v1.33.4+rke2r1", "v1.33.4+rke2r2", "v1.33.13+rke2r1", "v1.34.3+rke2r3", "1.35.0", "notes"} {
		fill(t, filepath.Join(dir, name))
	}
	for want, wanted := range map[string]spec.Release{
		"v1.34.3+rke2r3":         {Channel: "stable"},
		"v1.33.13+rke2r1":        {Channel: "v1.33"},
		"v1.33.4+rke2r2":         {Kubernetes: rke2.Version{Major: 1, Minor: 33, Patch: 4}},
		"no folder of a release": {Channel: "v1.35"},
	} {
		version, err := Dir(dir).Resolve(wanted)
		if (err == nil && version.String() != want) || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("got %s, %v; want %s", version, err, want)
		}
	}
}

func TestDirVerify(t *testing.T) {
	const tarball, core = "rke2.linux-amd64.tar.gz", "rke2-images-core.linux-amd64.tar.zst"
	const canal, combined = "rke2-images-canal.linux-amd64.tar.gz", "rke2-images.linux-amd64.tar.zst"
	need := install.Need{Arch: "amd64", Method: spec.InstallTar, Program: true, Images: []rke2.ImageSet{"core", "canal"}}
	for name, c := range map[string]struct {
		folder     string
		have, want []string
		pins       map[string]string
		pulls      bool
		refusal    string
	}{
		"an archive a set": {
			folder: stable.String(), have: []string{tarball, core, canal, combined}, want: []string{canal, core, tarball},
		},
		"as RKE2's installer takes it": {have: []string{tarball, combined}, want: []string{combined, tarball}},
		"a registry has the images":    {have: []string{tarball}, pulls: true, want: []string{tarball}},
		"nothing has the images":       {have: []string{tarball}, refusal: core + " is missing"},
		"half of the images":           {have: []string{tarball, core}, pulls: true, refusal: "canal.linux-amd64.tar.zst is missing"},
		"another release": {
			folder: "v1.33.4+rke2r1", have: []string{tarball, combined}, refusal: stable.String() + "/" + tarball + " is missing",
		},
		"a pin wins": {
			have: []string{tarball, combined}, pins: map[string]string{tarball: sumOf("other")}, refusal: "rke2_checksums says " + sumOf("other"),
		},
	} {
		dir := t.TempDir()
		fill(t, filepath.Join(dir, c.folder), c.have...)
		stock, err := Dir(dir).Verify(t.Context(), stable, []install.Need{need, need}, c.pins, c.pulls)
		if got := slices.Sorted(maps.Keys(stock.Paths)); !slices.Equal(got, c.want) ||
			(err != nil && (c.refusal == "" || !strings.Contains(err.Error(), c.refusal))) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestUncoveredBy(t *testing.T) {
	u := UncoveredBy(&spec.Cluster{
		Nodes: []*spec.Node{{Config: rke2.Config{"pause-image": "own/pause:1"}}},
		Manifests: []rke2.File{{Content: []byte(`
kind: DaemonSet
spec: {template: {spec: {containers: [{image: "ghcr.io/a:1"}], initContainers: [{image: "ghcr.io/a:1"}]}}}
---
kind: HelmChart
spec: {repo: "https://charts.example", chart: cni, valuesContent: "agent: {image: {repository: quay.io/b, tag: v2}}"}
`)}},
	})
	if got := fmt.Sprint(u); got != "{[ghcr.io/a:1 own/pause:1 quay.io/b:v2] [https://charts.example cni]}" {
		t.Error(got)
	}
}
