package provision

import (
	"bytes"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/words"
)

// ChangesTo compares files with what the host has. A file that is no longer wanted has no Content and no Mode.
func ChangesTo(host *observe.Host, files ...rke2.File) []action.FileChange {
	var changes []action.FileChange
	for _, file := range files {
		change := action.FileChange{Path: file.Path, Opaque: file.Opaque, Live: file.Live}
		if have, exists := host.Files[file.Path]; exists {
			change.Before = &have
		}
		if file.Mode != 0 {
			change.After = FileOf(file)
		}
		if host.Record != nil {
			noted := host.Record.Files[file.Path]
			change.Opaque, change.SecretLinesBefore = change.Opaque || noted.Opaque, noted.SecretLines
		}
		if change.Before != nil && change.After != nil {
			if change.Before.Mode == file.Mode && bytes.Equal(change.Before.Content, file.Content) {
				continue
			}
			change.Live = change.Live || sameToRunningNode(file.Path, change.Before.Content, file.Content)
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

func reasonsOf(changes []action.FileChange) []string {
	return pick.Map(changes, action.FileChange.Reason)
}

// FileSet is one part of a node's files: those it should have, and those it has from earlier runs and should not.
type FileSet struct {
	Wanted, stale []rke2.File
	Changes       []action.FileChange
}

// splitFiles sorts a node's files into RKE2's configuration and its manifests.
func splitFiles(n *cluster.Node, files []rke2.File) (config, manifests FileSet) {
	manifestsDir := rke2.DataDir(n.DataDir).Manifests()
	setOf := func(file string) *FileSet {
		if path.Dir(file) == manifestsDir {
			return &manifests
		}
		return &config
	}
	for _, file := range files {
		set := setOf(file.Path)
		set.Wanted = append(set.Wanted, file)
	}
	if n.Live.Record != nil {
		for _, name := range slices.Sorted(maps.Keys(n.Live.Record.Files)) {
			set := setOf(name)
			if slices.ContainsFunc(set.Wanted, func(file rke2.File) bool { return file.Path == name }) {
				continue
			}
			stale := rke2.File{Path: name, Live: n.Live.Record.Files[name].Live}
			if _, exists := n.Live.Files[name]; exists && set == &manifests {
				stale.Content, stale.Mode = []byte(rke2.EmptyManifest), fs.FileMode(0o600)
			}
			set.stale = append(set.stale, stale)
		}
	}
	for _, set := range []*FileSet{&config, &manifests} {
		set.Changes = ChangesTo(n.Live, slices.Concat(set.Wanted, set.stale)...)
	}
	return config, manifests
}

// deletionGates guards the objects that RKE2 deletes when they leave a manifest.
func deletionGates(changes []action.FileChange) []engine.Gate {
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

func FileOf(file rke2.File) *observe.File {
	return &observe.File{Content: file.Content, Mode: file.Mode}
}
