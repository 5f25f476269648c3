package install

import (
	"fmt"
	"path"
	"strings"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
)

// Unchecked is where a pushed file lies until its sum has been checked.
func (a Artifact) Unchecked() string { return a.Staged() + ".unchecked" }

func (a Artifact) placed() string { return path.Join(a.Data.Images(), a.Name) }

// holds is a shell condition: the file has the artifact's sum.
func (a Artifact) holds(file string) string {
	return fmt.Sprintf(`{ [ -f %[1]s ] && [ "$(sha256sum <%[1]s)" = %[2]s ]; }`, remote.Quote(file), remote.Quote(a.SHA256+"  -"))
}

// HasScript prints something if the host has the artifact, staged or in place. It removes a staged file that is wrong.
func HasScript(a Artifact) string {
	condition := a.holds(a.Staged()) + " || { rm -f -- " + remote.Quote(a.Staged()) + "; false; }"
	if a.Data != "" {
		condition += " || " + a.holds(a.placed())
	}
	return "if " + condition + "; then echo yes; fi"
}

// AcceptScript stages a pushed file if its sum is right, and removes it otherwise.
func AcceptScript(a Artifact) string {
	return fmt.Sprintf(`if %[1]s; then mv -f -- %[2]s %[3]s; elif ! %[4]s; then
	rm -f -- %[2]s
	echo %[5]s >&2
	exit 1
fi`, a.holds(a.Unchecked()), remote.Quote(a.Unchecked()), remote.Quote(a.Staged()), a.holds(a.Staged()),
		remote.Quote("what arrived does not have the SHA-256 "+a.SHA256+"; the file changed while it was sent"))
}

// PlaceScript moves staged archives, of which there is at least one, to where RKE2 imports them from, and removes
// the stale ones. An archive that is not staged was found in place.
func PlaceScript(archives []Artifact, stale []string) string {
	data, stage := archives[0].Data, path.Dir(archives[0].Staged())
	note := record.Images{Release: archives[0].Version.String()}
	var script strings.Builder
	fmt.Fprintf(&script, "set -e\nrm -f %s\nmkdir -p -- %s\n", record.ImagesPath, remote.Quote(data.Images()))
	for _, a := range archives {
		fmt.Fprintf(&script, "if [ -f %[1]s ]; then mv -f -- %[1]s %[2]s; elif ! %[3]s; then echo %[4]s >&2; exit 1; fi\n",
			remote.Quote(a.Staged()), remote.Quote(a.placed()), a.holds(a.placed()), remote.Quote(a.Name+" is no longer staged; run the command again"))
		note.Archives = append(note.Archives, a.Name)
	}
	for _, name := range stale {
		fmt.Fprintf(&script, "rm -f -- %s\n", remote.Quote(path.Join(data.Images(), name)))
	}
	fmt.Fprintf(&script, "rmdir -- %s %s 2>/dev/null || :\n", remote.Quote(stage), remote.Quote(path.Dir(stage)))
	fmt.Fprintf(&script, "if [ -e /sys/fs/selinux/enforce ]; then restorecon -R %s; fi\n", remote.Quote(data.Images()))
	return script.String() + remote.WriteFileScript(record.ImagesPath, 0o600, note.Marshal())
}
