// Package install gives the scripts that stage, install, halt and uninstall RKE2 on a host. It does no I/O.
// A script's input $root goes ahead of its fixed paths, and is empty outside tests.
package install

import (
	"embed"
	"path"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

//go:embed scripts
var scriptFiles embed.FS

var script = shell.Embedded(scriptFiles)

// Artifact is one file of a release.
type Artifact struct {
	Version rke2.Version
	Name    string
	SHA256  string
	// Data is set for an image archive, and names the data folder that it is for.
	Data rke2.DataDir
}

// Staged is where the artifact waits on a host. An image archive is large, so it waits on the disk that it is for.
func (a Artifact) Staged() string {
	if a.Data != "" {
		return a.Data.Join("drover-staged", a.Version.String(), a.Name)
	}
	return path.Join(record.StageDir, a.Version.String(), a.Name)
}

// DownloadScript stages an artifact unless the host has it. The file gets its name only once its sum is right.
// The script prints lines for ParseProgress.
func DownloadScript(artifact Artifact, root string, proxy spec.Proxy, retry spec.Retry) string {
	return prepare.ExportProxy(proxy) + script("download", shell.Vars{
		"file": artifact.Staged(), "want": artifact.SHA256, "retries": retry.Times, "delay": retry.Delay.Seconds(),
		"request": remote.CurlOption("url", rke2.ArtifactURL(root, artifact.Version, artifact.Name)),
	})
}

// ParseProgress reads a line of DownloadScript's output. A total of 0 is unknown.
func ParseProgress(line string) (done, total int64) {
	doneText, totalText, _ := strings.Cut(strings.TrimSpace(line), " ")
	done, _ = strconv.ParseInt(doneText, 10, 64)
	total, _ = strconv.ParseInt(totalText, 10, 64)
	return done, total
}

// Unchecked is where a pushed file lies until its sum has been checked.
func (a Artifact) Unchecked() string { return a.Staged() + ".unchecked" }

// HasScript prints something if the host has the artifact, staged or in place. It removes a staged file that is wrong.
func HasScript(a Artifact) string {
	placed := ""
	if a.Data != "" {
		placed = path.Join(a.Data.Images(), a.Name)
	}
	return script("has", shell.Vars{"staged": a.Staged(), "placed": placed, "sum": a.SHA256})
}

// AcceptScript stages a pushed file if its sum is right, and removes it otherwise.
func AcceptScript(a Artifact) string {
	return script("accept", shell.Vars{"unchecked": a.Unchecked(), "staged": a.Staged(), "sum": a.SHA256})
}

// PlaceScript moves staged archives, of which there is at least one, to where RKE2 imports them from, and removes
// the stale ones. An archive that is not staged was found in place.
func PlaceScript(archives []Artifact, stale []string) string {
	note := record.Images{Release: archives[0].Version.String()}
	var namesAndSums []string
	for _, a := range archives {
		note.Archives, namesAndSums = append(note.Archives, a.Name), append(namesAndSums, a.Name, a.SHA256)
	}
	return shell.Args(namesAndSums...) + script("place", shell.Vars{
		"root": "", "stage": path.Dir(archives[0].Staged()), "images": archives[0].Data.Images(), "stale": stale, "note": record.ImagesPath,
	}) + remote.WriteFileScript(record.ImagesPath, 0o600, note.Marshal())
}
