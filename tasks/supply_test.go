package tasks

import (
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/converge"
	"github.com/drover-rke2/drover/tasks/plan"
)

// airGap gives the world a folder with the files of both architectures.
func (w *world) airGap() {
	w.Cluster.Release.ArtifactDir, w.LocalFiles = "releases", map[string]string{}
	for _, arch := range []rke2.Arch{"amd64", "arm64"} {
		for _, name := range []string{arch.Tarball(), rke2.ImageSet("core").Archives(arch)[0], rke2.ImageSet("calico").Archives(arch)[0]} {
			w.LocalFiles[name], w.Checksums[name] = "releases/"+name, "sum"
		}
	}
}

func reasons(t *testing.T, p *plan.Plan, id string) string {
	t.Helper()
	return strings.Join(taskNamed(t, p, id).Reasons, "; ")
}

func TestAirGapGivesEachHostItsOwnArchitecture(t *testing.T) {
	w := blankWorld(t, "s1", "a1")
	w.airGap()
	w.host("a1").Facts.Machine = "aarch64"
	plan, err := converge.Plan(w.Input)
	if err != nil {
		t.Fatal(err)
	}
	const want = "rke2.linux-arm64.tar.gz, SHA-256 sum; rke2-images-core.linux-arm64.tar.zst, SHA-256 sum; " +
		"rke2-images-calico.linux-arm64.tar.zst, SHA-256 sum"
	if got := reasons(t, plan, "download:a1"); got != want || strings.Contains(reasons(t, plan, "download:s1"), "arm64") {
		t.Errorf("a1 gets %s", got)
	}
}

func TestOnlyMissingArchivesAreSupplied(t *testing.T) {
	w := liveWorld(t, "s1", "a1")
	w.airGap()
	const core, calico = "rke2-images-core.linux-amd64.tar.zst", "rke2-images-calico.linux-amd64.tar.zst"
	const traefik, foreign = "rke2-images-traefik.linux-amd64.tar.zst", "rke2-images-own.tar"
	for _, name := range []string{"s1", "a1"} {
		have := &w.host(name).Install
		have.Archives, have.Placed = []string{
			core, calico,
		}, record.Images{Release: liveVersion.String(), Archives: []string{core, calico, traefik}}
	}
	w.expect(converge.Plan, "")

	w.host("a1").Install.Archives = []string{core, traefik, foreign}
	plan := w.expect(converge.Plan, `
		download:a1
		install:a1 <- download:a1`)
	if got := reasons(t, plan, "install:a1"); !strings.HasSuffix(got, "removed: "+traefik) {
		t.Errorf("only what drover placed may go: %s", got)
	}
}
