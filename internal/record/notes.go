package record

import (
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
)

// AgentUpPath notes the process of an agent that drover has seen come up. It spares the probe a question to systemd, which is a third of
// what the probe costs a host. Its one line is the format, the process's ID and start time, and the unit's invocation.
const AgentUpPath = "/run/drover/agent-up"

//go:embed scripts
var scriptFiles embed.FS

var script = shell.Embedded(scriptFiles)

// NoteAgentUp is shell text that writes the note if the unit is up. It does not fail: without a note systemd is asked.
var NoteAgentUp = "(" + script("note-agent-up", shell.Vars{"unit": rke2.AgentUnit, "note": AgentUpPath}) + ") 2>/dev/null || :\n"

// ReleasePath holds what the installed rke2 said of its version, which spares each run from starting a large program.
// Its one line is the format, the inode, size and modification time of the program, a bar, and the answer.
const ReleasePath = Dir + "/release"

// StampFormat has stat -L print what a write to a program changes, and a rename does not.
var StampFormat = fmt.Sprint(formatVersion, " %i %s %.9Y")

// ImagesPath holds the note of the image archives that drover has placed, which spares each run from hashing them.
const ImagesPath = Dir + "/images.json"

// Images is the content of the file at ImagesPath.
type Images struct {
	Version  int      `json:"version"`
	Release  string   `json:"release"`
	Archives []string `json:"archives"`
}

// ParseImages reads the note. One that cannot be read counts as none, and the archives are then hashed again.
func ParseImages(content []byte) Images {
	var images Images
	if json.Unmarshal(content, &images) != nil || images.Version != formatVersion {
		return Images{}
	}
	return images
}

func (i Images) Marshal() []byte {
	i.Version = formatVersion
	content, _ := json.Marshal(i) // the type holds nothing that JSON cannot
	return append(content, '\n')
}

// The notes that a server keeps of its cluster. Each is lines of text, of which the first is the format.
const (
	// DatastorePath holds the hash of the CA, and the UID of the Namespace kube-system.
	DatastorePath = Dir + "/datastore"
	// RecipientsPath holds the public keys to which the inventory last had bundles encrypted.
	RecipientsPath = Dir + "/recipients"
)

func Note(lines ...string) []byte {
	return []byte(strings.Join(append([]string{strconv.Itoa(formatVersion)}, lines...), "\n") + "\n")
}

// ParseNote returns the lines of a note, or none if its format is unknown.
func ParseNote(content []byte) []string {
	lines := strings.Split(strings.TrimSpace(string(content)), "\n")
	if lines[0] != strconv.Itoa(formatVersion) {
		return nil
	}
	return lines[1:]
}

// TokenDigest is how a record names a token that has been retired.
func TokenDigest(password string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte("drover retired token "+password)))
}
