package tasks

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
)

// FileChange is one file that a task creates, rewrites or removes.
type FileChange struct {
	Path string
	// Before is nil for a new file, and After for a removed one.
	Before, After *observe.File
	// Opaque says that no part of the content may be shown.
	Opaque bool
	// SecretLinesBefore numbers the lines of Before that held a secret when it was written.
	SecretLinesBefore []int

	// live says that the change owes no restart.
	live bool
}

// Verb says in a word what happens to the file.
func (c FileChange) Verb() string {
	switch {
	case c.Before == nil:
		return "create"
	case c.After == nil:
		return "remove"
	}
	return "update"
}

func (c FileChange) reason() string {
	switch {
	case c.Before == nil:
		return c.Path + " is new"
	case c.After == nil:
		return c.Path + " is no longer wanted"
	case bytes.Equal(c.Before.Content, c.After.Content):
		return fmt.Sprintf("%s has mode %04o, not %04o", c.Path, c.Before.Mode, c.After.Mode)
	}
	return c.Path + " changes"
}

// changesTo compares files with what the host has. A file that is no longer wanted has no Content and no Mode.
func changesTo(host *observe.Host, files ...rke2.File) []FileChange {
	var changes []FileChange
	for _, file := range files {
		change := FileChange{Path: file.Path, Opaque: file.Opaque, live: file.Live}
		if have, exists := host.Files[file.Path]; exists {
			change.Before = &have
		}
		if file.Mode != 0 {
			change.After = fileOf(file)
		}
		if host.Record != nil {
			noted := host.Record.Files[file.Path]
			change.Opaque, change.SecretLinesBefore = change.Opaque || noted.Opaque, noted.SecretLines
		}
		if change.Before != nil && change.After != nil {
			if change.Before.Mode == file.Mode && bytes.Equal(change.Before.Content, file.Content) {
				continue
			}
			change.live = change.live || sameToRunningNode(file.Path, change.Before.Content, file.Content)
		}
		if change.Before != nil || change.After != nil {
			changes = append(changes, change)
		}
	}
	return changes
}

// sameToRunningNode reports whether a restart would gain nothing from the new content.
func sameToRunningNode(file string, before, after []byte) bool {
	if file != rke2.ConfigPath {
		return bytes.Equal(before, after) || rke2.SameProxyButForNodes(before, after)
	}
	had, hadErr := rke2.ParseConfig(before)
	wanted, wantedErr := rke2.ParseConfig(after)
	// Taints count only at registration, and the server only at a start.
	return hadErr == nil && wantedErr == nil && had.Same(wanted, "node-taint", "server")
}

func reasonsOf(changes []FileChange) []string {
	var reasons []string
	for _, change := range changes {
		reasons = append(reasons, change.reason())
	}
	return reasons
}

func writeScript(changes []FileChange) string {
	var text strings.Builder
	for _, change := range changes {
		if change.After == nil {
			fmt.Fprintf(&text, "rm -f -- %s\n", remote.Quote(change.Path))
		} else {
			text.WriteString(remote.WriteFileScript(change.Path, change.After.Mode, change.After.Content) + "\n")
		}
	}
	return text.String()
}

func recordScript(r record.Record) string {
	return remote.WriteFileScript(record.Path, 0o600, r.Marshal()) + "\n"
}

// fileSet is one part of a node's files: those it should have, and those it has from earlier runs and should not.
type fileSet struct {
	wanted, stale []rke2.File
	changes       []FileChange
}

// splitFiles sorts a node's files into RKE2's configuration and its manifests.
func splitFiles(n *node, files []rke2.File) (config, manifests fileSet) {
	manifestsDir := rke2.DataDir(n.DataDir).Manifests()
	setOf := func(file string) *fileSet {
		if path.Dir(file) == manifestsDir {
			return &manifests
		}
		return &config
	}
	for _, file := range files {
		set := setOf(file.Path)
		set.wanted = append(set.wanted, file)
	}
	if n.host.Record != nil {
		for _, name := range slices.Sorted(maps.Keys(n.host.Record.Files)) {
			set := setOf(name)
			if slices.ContainsFunc(set.wanted, func(file rke2.File) bool { return file.Path == name }) {
				continue
			}
			stale := rke2.File{Path: name, Live: n.host.Record.Files[name].Live}
			if _, exists := n.host.Files[name]; exists && set == &manifests {
				stale.Content, stale.Mode = []byte(rke2.EmptyManifest), fs.FileMode(0o600)
			}
			set.stale = append(set.stale, stale)
		}
	}
	for _, set := range []*fileSet{&config, &manifests} {
		set.changes = changesTo(n.host, slices.Concat(set.wanted, set.stale)...)
	}
	return config, manifests
}

// deletionGates guards the objects that RKE2 deletes when they leave a manifest.
func deletionGates(changes []FileChange) []engine.Gate {
	var gates []engine.Gate
	for _, change := range changes {
		if change.Before == nil || change.After == nil {
			continue
		}
		kept := rke2.ManifestObjects(change.After.Content)
		lost := slices.DeleteFunc(rke2.ManifestObjects(change.Before.Content), func(object string) bool { return slices.Contains(kept, object) })
		if len(lost) > 0 {
			gates = append(gates, engine.Gate{
				Phrase: "prune:" + strings.TrimSuffix(rke2.AddonName(change.Path), "-config"),
				Loss:   "RKE2 will delete " + words.List(lost) + ".",
			})
		}
	}
	return gates
}

func fileOf(file rke2.File) *observe.File {
	return &observe.File{Content: file.Content, Mode: file.Mode}
}
