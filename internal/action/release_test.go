package action

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

var version = must(rke2.ParseVersion("v1.34.3+rke2r3"))

func sum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func TestDownloadReportsProgressAndNamesTheURL(t *testing.T) {
	inWorld(t, func(w *world) {
		w.host("h").On("curl", "5 10\n", errBroken)
		d := Download{Host: "h", Tarball: install.Artifact{Version: version, Name: "rke2.tar.gz"}}
		d.Source.ArtifactURL = "https://mirror.example"
		w.OK(d)
		w.Equal(w.Progress, []engine.Progress{{Done: 5, Total: 10}})
		w.Fails(d, "https://mirror.example/", "rke2.tar.gz: broken")
	})
}

func TestPushSendsOnceAndStagesOnlyTheRightFile(t *testing.T) {
	inWorld(t, func(w *world) {
		h, local, file := w.host("h"), w.TempDir()+"/f", install.Artifact{Version: version, Name: "f", SHA256: sum("good\n")}
		push := Push{Host: "h", Files: []install.Artifact{file}, Local: map[string]string{"f": local}}
		w.Fails(Sequence{SaveToken{local, "bad"}, push}, "does not have the SHA-256")
		w.Equal(h.Files("/"), "")
		w.OK(Sequence{SaveToken{local, "good"}, push})
		w.Equal(h.Files("/"), file.Staged())
		w.OK(push)
		w.Lacks(w.Logged(), "upload")
	})
}

func rpms() *install.RPMs {
	host := &observe.Host{Facts: spec.Facts{OSID: "rhel", OSVersion: "9"}}
	return &install.RPMs{Version: version, Node: &spec.Node{}, Host: host}
}

func TestStageRPMsOnlyDownloads(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host("h")
		w.OK(StageRPMs{"h", rpms()})
		w.Has(h.Calls(), "yum", "install --downloadonly rke2-common-1.34.3~rke2r3 rke2-agent-")
		w.Equal(h.Files("/"), "/etc/yum.repos.d/rancher-rke2.repo")
	})
}

func TestRemoveDownloadKeepsOtherReleases(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host("h")
		h.Write(record.StageDir+"/v1/f", "")
		h.Write(record.StageDir+"/v2/f", "")
		w.OK(RemoveDownload{"h", "v1"})
		w.Equal(h.Files("/"), record.StageDir+"/v2/f")
	})
}

func TestInstallReleasePlacesImagesAndThenInstallsByOneMethod(t *testing.T) {
	inWorld(t, func(w *world) {
		h, archive := w.host("h"), install.Artifact{Version: version, Name: "new.tar", Data: data}
		h.Write(archive.Staged(), "")
		h.Write(data.Images()+"/old.tar", "")
		i := InstallRelease{Host: "h", Prefix: rke2.TarPrefix, Data: data, Archives: []install.Artifact{archive}, Stale: []string{"old.tar"}}
		w.OK(i)
		w.Equal(h.Files(string(data)), data.Images()+"/new.tar")
		w.Has(w.Logged(), "drover-install")
		// Package install runs these scripts in its own tests.
		h.On("fapolicyd", "")
		i.Tarball = install.Artifact{Version: version, Name: "rke2.tar.gz"}
		w.OK(i)
		w.Has(h.LastScript, "new.tar", "fapolicyd", "tar -xzf")
		i.RPMs = rpms()
		w.OK(i)
		w.Has(h.LastScript, "new.tar", "fapolicyd", "yum")
		w.Lacks(h.LastScript, "tar -xzf")
	})
}
