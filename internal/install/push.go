package install

import (
	"path"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/shell"
)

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
