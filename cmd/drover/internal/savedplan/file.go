// Package savedplan stores a reviewed plan, and tells whether a new one is the same.
//
// The file is no script: a run always plans afresh, and goes ahead only if nothing differs. It holds the masked
// plan, and digests of what that rests on. The digests cover secrets, so they are keyed, and the key stays on a server.
package savedplan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/localfile"
)

const (
	formatName = "drover-plan"
	// Format 2 has the fields of format 1. It says that the digests of the tasks are those that this code makes.
	formatVersion = 2
)

// Scope is the part of the command line that travels with a plan.
type Scope struct {
	// Limit holds the hosts that may be changed, sorted; nil is all of them.
	Limit    []string `json:"limit,omitempty"`
	Tags     []string `json:"tags,omitempty"`
	SkipTags []string `json:"skip_tags,omitempty"`
}

type File struct {
	header
	// Drover is the version that made the plan.
	Drover  string    `json:"drover"`
	Created time.Time `json:"created"`
	Scope
	Plan    ui.Plan `json:"plan"`
	Digests digests `json:"digests"`
	Key     keyNote `json:"key"`
	// Seal is the digest of all the rest.
	Seal string `json:"seal"`
}

type header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

// Read refuses a file of another format.
func Read(path string) (*File, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var f File
	switch err := json.Unmarshal(content, &f.header); {
	case err != nil:
		return nil, fmt.Errorf("%s is not a saved plan: %w\nMake one with 'drover plan --out FILE'.", path, err)
	case f.Format != formatName:
		return nil, fmt.Errorf("%s is not a saved plan\nMake one with 'drover plan --out FILE'.", path)
	case f.Version < 1 || f.Version > formatVersion:
		return nil, fmt.Errorf("%s has format %d, and this drover reads up to %d\nUse the drover that wrote it, or plan again.",
			path, f.Version, formatVersion)
	}
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&f); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w\nPlan again.", path, err)
	}
	return &f, nil
}

// CheckReplaces refuses a path that holds anything but an earlier plan for the same cluster, or for its blank hosts.
func (f *File) CheckReplaces(path string) error {
	return localfile.CheckReplaceable(path, "plan for this cluster", func(r io.Reader) bool {
		var earlier File
		return json.NewDecoder(r).Decode(&earlier) == nil && earlier.Format == formatName &&
			(earlier.Plan.ClusterID == f.Plan.ClusterID || earlier.Plan.ClusterID == identity.Blank)
	})
}

func (f *File) Write(path string) error {
	var content bytes.Buffer
	encoder := json.NewEncoder(&content)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(f); err != nil {
		return err
	}
	return localfile.Write(path, 0o600, content.Bytes())
}
