package ui

import (
	"fmt"
	"io"
	"strings"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/markdown"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/words"
)

// maskObjects also masks the notes, in which the API server may quote a value.
func maskObjects(changes []addon.Change, masker *secret.Masker) []addon.Change {
	return pick.Map(changes, func(change addon.Change) addon.Change {
		change.Name, change.Namespace = masker.Mask(change.Name), masker.Mask(change.Namespace)
		change.Note, change.Diff = masker.Mask(change.Note), masker.Mask(change.Diff)
		return change
	})
}

func objectHead(change addon.Change) string {
	head := string(change.Action) + " " + change.String()
	if change.Note != "" {
		head += " (" + change.Note + ")"
	}
	return head
}

func (p Plan) writeObjectsMarkdown(out io.Writer) {
	for _, task := range p.Tasks {
		if len(task.Objects) == 0 {
			continue
		}
		fmt.Fprintf(out, "\n### Add-on %s\n\n| Action | Object | Note |\n|---|---|---|\n", markdown.Text(task.Addon))
		for _, change := range task.Objects {
			fmt.Fprintf(out, "| %s | %s | %s |\n", change.Action, markdown.Text(change.String()), markdown.Text(change.Note))
		}
		for _, change := range task.Objects {
			if change.Diff != "" {
				fmt.Fprintf(out, "\n%s %s\n\n%s", change.Action, markdown.Code(change.String()), markdown.Block("diff", change.Diff))
			}
		}
	}
}

// objectTally counts the add-ons and their objects by action. It is empty for a plan without add-ons.
func (p Plan) objectTally() string {
	touched, counts := 0, map[addon.Action]int{}
	for _, task := range p.Tasks {
		if task.Addon != "" {
			touched++
		}
		for _, change := range task.Objects {
			counts[change.Action]++
		}
	}
	if touched == 0 {
		return ""
	}
	parts := []string{words.Count(touched, "add-on")}
	for _, action := range []addon.Action{addon.Create, addon.Adopt, addon.Update, addon.Heal, addon.Delete, addon.Keep} {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%s to %s", words.Count(counts[action], "object"), action))
		}
	}
	return strings.Join(parts, ", ")
}

// Sync says how the root of the GitOps tool stands.
type Sync struct {
	Root     string `json:"root"`
	Synced   bool   `json:"synced"`
	Revision string `json:"revision,omitempty"`
	// Health is Argo CD's word on what it has applied.
	Health  string `json:"health,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// NewSync reads the live root, which is nil if it was not made, or err says why it could not be read.
func NewSync(root addon.Ref, live addon.Object, err error, masker *secret.Masker) Sync {
	sync := Sync{Root: root.String(), Health: live.Text("status", "health", "status"), Problem: "it does not exist"}
	if live != nil {
		sync.Revision, err = addon.Synced(live)
		sync.Synced, sync.Problem = err == nil, ""
	}
	if err != nil {
		sync.Problem = masker.Mask(err.Error())
	}
	return sync
}

func (s Sync) text(styles) string {
	text := s.Root + " has synced to " + s.Revision
	if !s.Synced {
		text = s.Root + " has not synced: " + s.Problem
	} else if s.Health != "" {
		text += ", and is " + s.Health
	}
	return Printable(text) + "\n"
}
