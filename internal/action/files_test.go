package action

import (
	"testing"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/shell/shelltest"
)

func created(path, content string) FileChange {
	return FileChange{Path: path, After: &observe.File{Content: []byte(content), Mode: 0o640}}
}

func TestFileChangeSaysWhatHappens(t *testing.T) {
	a, b, private := created("", "a").After, created("", "b").After, &observe.File{Content: []byte("a"), Mode: 0o600}
	for want, files := range map[string][2]*observe.File{
		"create: f is new": {nil, a}, "remove: f is no longer wanted": {a, nil},
		"update: f changes": {a, b}, "update: f has mode 0640, not 0600": {a, private},
	} {
		change := FileChange{Path: "f", Before: files[0], After: files[1]}
		shelltest.Equal(t, change.Verb()+": "+change.Reason(), want)
	}
}
