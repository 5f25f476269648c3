package ui

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/tasks/plan"
)

func TestAHundredHostsFitASmallScreen(t *testing.T) {
	all := []engine.Task{{ID: "found", Host: "server1", Title: "bootstrap the cluster"}}
	for i := range 99 {
		host := fmt.Sprint("agent", i)
		all = append(all, engine.Task{ID: "get" + host, Host: host, Title: "download"},
			engine.Task{ID: host, Host: host, Title: "join", Needs: []string{"found", "get" + host}})
	}
	b, began := newBoard(all), time.UnixMilli(0)
	b.apply(engine.Event{Kind: engine.TaskStarted, Task: all[0], Time: began})
	for i := range 99 {
		event := engine.Event{Kind: engine.TaskStarted, Task: all[1+2*i], Time: began}
		b.apply(event)
		switch event.Kind = engine.TaskEnded; {
		case i == 7:
			event.Result = engine.Result{Outcome: engine.Failed, Err: errors.New("disk full")}
		case i < 60:
			event.Result.Outcome = engine.Succeeded
		default:
			event.Kind, event.Progress = engine.TaskProgressed, engine.Progress{Done: 1e6, Total: 2e6}
		}
		b.apply(event)
	}
	want := []string{
		"converge  60/199 tasks  3s  1 failed",
		"⠋ server1      bootstrap the cluster  3s",
		"· agent0 +58   waits for server1 to bootstrap the cluster",
		"✗ agent7       failed to download",
		"⠋ agent60 +38  download  █████░░░░░  3s  39.0 of 78.0 MB",
	}
	if diff := cmp.Diff(want, b.frame(view{stylesFor(io.Discard), Printable, began.Add(3 * time.Second), 80, 22}, "converge")); diff != "" {
		t.Error(diff)
	}
}

func TestEveryFormatMasksAndKeepsTextAsText(t *testing.T) {
	var masker secret.Masker
	masker.Add("hunter22")
	file := action.FileChange{Path: "/etc/x", After: &observe.File{Mode: 0o600, Content: []byte("token: hunter22\nfence: ```\n")}}
	key := action.FileChange{Path: "/etc/key", After: &observe.File{Mode: 0o600, Content: []byte("unknown-key")}, Opaque: true}
	p := NewPlan(&plan.Plan{ClusterID: "a1a1a1a1", Tasks: []plan.Task{
		{Kind: plan.KindConfigure, Host: "a", Title: "configure", Files: []action.FileChange{file, key}},
		{Kind: plan.KindConfigure, Host: "b", Title: "configure", Files: []action.FileChange{file}},
		{Kind: plan.KindRestart, Host: "a", Title: "restart", Needs: []string{"configure:a"},
			Reasons: []string{"label \"x|<b>\"=hunter22\x1b[2J"}},
	}}, &masker)
	short := Text(p, io.Discard)
	p.Verbose = true
	for name, c := range map[string]struct {
		out  string
		want []string
	}{
		"text": {
			Text(p, io.Discard),
			[]string{"+token: ********", "create /etc/x (0600), as on a", "3 tasks on 2 hosts, 1 restart."},
		},
		"short":    {short, []string{"+token: ********", "configure: a and b\n", "restart 1 host: a\n  why: label"}},
		"markdown": {p.Markdown(), []string{"````diff\n", `"x\|&lt;b&gt;"`}},
		"dot":      {p.Dot(), []string{`"configure:a" -> "restart:a";`, `label \"x|<b>\"`}},
	} {
		for _, want := range c.want {
			if !strings.Contains(c.out, want) {
				t.Errorf("%s lacks %q:\n%s", name, want, c.out)
			}
		}
		for _, leak := range []string{"hunter22", "unknown-key", "\x1b"} {
			if strings.Contains(c.out, leak) {
				t.Errorf("%s shows %q:\n%s", name, leak, c.out)
			}
		}
	}
}
