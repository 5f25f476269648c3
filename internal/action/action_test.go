package action

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell/shelltest"
)

// logged is an action that notes its name and ends with err.
type logged struct {
	w    *world
	name string
	err  error
}

func (l logged) Run(context.Context, *Env, reporter) error {
	l.w.note(l.name)
	return l.err
}

func TestSequenceStopsAtAFailure(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fails(Sequence{logged{w, "a", nil}, logged{w, "b", errBroken}, logged{w, "c", nil}}, "broken")
		w.equal(w.log(), "a; b")
	})
}

func TestAdviceFollowsOnlyARealFailure(t *testing.T) {
	inWorld(t, func(w *world) {
		w.ok(WithAdvice{logged{w, "a", nil}, "Fix it."})
		failing := WithAdvice{logged{w, "a", errBroken}, "Fix it."}
		w.fails(failing, "broken\nFix it.")
		ctx, cancel := context.WithCancel(w.Context())
		cancel()
		w.equal(failing.Run(ctx, w.env, nil), "broken")
	})
}

// TestEveryActionHasATest goes by identifiers, so a name in a comment or a string does not count.
func TestEveryActionHasATest(t *testing.T) {
	var actions []string
	named := map[string]bool{}
	for _, file := range must(filepath.Glob("*.go")) {
		isTest := strings.HasSuffix(file, "_test.go")
		for node := range ast.Preorder(must(parser.ParseFile(token.NewFileSet(), file, nil, parser.SkipObjectResolution))) {
			if name, is := node.(*ast.Ident); is && isTest && file != "interfaces_test.go" { // the fake's methods share names with actions
				named[name.Name] = true
			}
			if f, is := node.(*ast.FuncDecl); is && !isTest && f.Recv != nil && (f.Name.Name == "Run" || f.Name.Name == "Check") {
				actions = append(actions, strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*"))
			}
		}
	}
	if len(actions) == 0 {
		t.Fatal("found no action")
	}
	for _, name := range actions {
		if !named[name] {
			t.Errorf("no test names %s", name)
		}
	}
}

const data rke2.DataDir = rke2.DefaultDataDir

var errBroken = errors.New("broken")

// world is an Env of fakes, with one log of what they were asked.
type world struct {
	*testing.T
	env      *Env
	api      *answers
	mu       sync.Mutex
	calls    []string
	warnings []string
	progress []engine.Progress
}

// inWorld uses a fake clock. It stands still while a script runs, so a loaded machine reaches no deadline.
func inWorld(t *testing.T, test func(w *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t}
		w.api = &answers{w: w}
		w.env = &Env{Hosts: map[string]Host{}, API: fakeAPI{w.api}, WaitTimeout: 3 * time.Second}
		w.env.Warn = func(message string) { w.warnings = append(w.warnings, message) }
		test(w)
	})
}

func (w *world) note(call string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls = append(w.calls, call)
}

// run begins the logs anew.
func (w *world) run(a Action) error {
	w.calls, w.warnings, w.progress = nil, nil, nil
	return a.Run(w.Context(), w.env, func(p engine.Progress) { w.progress = append(w.progress, p) })
}

func (w *world) ok(a Action) {
	w.Helper()
	if err := w.run(a); err != nil {
		w.Fatalf("%T: %v\nafter %q", a, err, w.calls)
	}
}

func (w *world) fails(a Action, texts ...string) {
	w.Helper()
	err := w.run(a)
	if err == nil {
		w.Fatalf("%T succeeded after %q", a, w.calls)
	}
	w.has(err.Error(), texts...)
}

// failsAtOnce is for a cause that no wait would fix.
func (w *world) failsAtOnce(a Action, texts ...string) {
	w.Helper()
	began := time.Now()
	if w.fails(a, texts...); time.Since(began) >= w.env.WaitTimeout {
		w.Errorf("%T waited for its deadline", a)
	}
}

func (w *world) equal(got, want any) {
	w.Helper()
	shelltest.Equal(w.T, fmt.Sprint(got), fmt.Sprint(want))
}

// has wants the parts in that order.
func (w *world) has(text string, parts ...string) {
	w.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			w.Errorf("%q is missing or out of order in:\n%s", part, text)
			return
		}
	}
}

func (w *world) lacks(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			w.Errorf("%q should not be in:\n%s", part, text)
		}
	}
}

func (w *world) log() string    { return strings.Join(w.calls, "; ") }
func (w *world) warned() string { return strings.Join(w.warnings, "; ") }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type answers struct {
	w     *world
	rules []*rule
}

type rule struct {
	text    string
	answers []any
}

// on answers the calls that hold text, each with the next value or error; the last one repeats. A later rule wins.
func (a *answers) on(text string, answers ...any) {
	a.rules = append(a.rules, &rule{text, answers})
}

func (a *answers) find(call string) (text string, answer any) {
	a.w.mu.Lock()
	defer a.w.mu.Unlock()
	for _, r := range slices.Backward(a.rules) {
		if strings.Contains(call, r.text) {
			if answer = r.answers[0]; len(r.answers) > 1 {
				r.answers = r.answers[1:]
			}
			return r.text, answer
		}
	}
	return "", nil
}

// fakeHost runs on a temporary folder each script for which it has no answer.
type fakeHost struct {
	*shelltest.Host
	answers
	name, lastScript string
}

func (w *world) host(name string) *fakeHost {
	h := &fakeHost{Host: shelltest.New(w.T), answers: answers{w: w}, name: name}
	w.env.Hosts[name] = h
	return h
}

// What the scripts of other packages hold.
const (
	asksHealth  = "/health"
	asksMembers = "/db/info"
	asksSettled = "outdated etcd"
	asksStart   = "began=%.6Y"
	asksRoom    = "room=%b"
	asksKeys    = "kv/range"
	fullDisk    = "room=100 0 4096 100 100 /var\n"
)

// server is settled and healthy, and lists those etcd members, whose IDs count from 1.
func (w *world) server(name string, members ...string) *fakeHost {
	h := w.host(name)
	h.on(asksSettled, "")
	h.on(asksHealth, `{"health":"true"}`+"\n200")
	h.on(asksMembers, memberList(members...))
	return h
}

func memberList(names ...string) string {
	var members []string
	for i, name := range names {
		members = append(members, fmt.Sprintf(`{"ID":%d,"name":"%s-0a"}`, i+1, name))
	}
	return `{"members":[` + strings.Join(members, ",") + "]}\n200"
}

// data and prefix are for single commands, which hold their paths where shelltest does not move them.
func (h *fakeHost) data() rke2.DataDir { return rke2.DataDir(h.Root) + data }
func (h *fakeHost) prefix() string     { return h.Root + rke2.TarPrefix }

// rke2 installs a program that notes its arguments among the calls, and runs body.
func (h *fakeHost) rke2(body string) {
	h.Fake("rke2", body)
	h.Write(rke2.Binary(rke2.TarPrefix), "#!/bin/sh\nexec rke2 \"$@\"")
}

func (h *fakeHost) mode(path string) string {
	return fmt.Sprintf("%o", must(os.Stat(h.Root+path)).Mode().Perm())
}

var (
	detached    = regexp.MustCompile(`\Astep=.*\nstep_text='((?:[^']|'\\'')*)'\nstep_unit='(.*)'\n`)
	fileContent = regexp.MustCompile(`\(content='(?:[^']|'\\'')*'\n`)
	contentPath = regexp.MustCompile(`([ '>=])(/var/lib/|/proc/|/usr/local/)`)
)

// Run takes a script out of install.Detached, and points the files that it writes at the folder too, since some are scripts.
func (h *fakeHost) Run(ctx context.Context, script string) ([]byte, error) {
	if match := detached.FindStringSubmatch(script); match != nil {
		h.w.note(h.name + " " + match[2])
		script = strings.ReplaceAll(match[1], `'\''`, "'")
	}
	h.lastScript = script
	if text, answer := h.find(script); text != "" {
		h.w.note(h.name + " " + text)
		if err, failed := answer.(error); failed {
			return nil, err
		}
		return []byte(answer.(string)), nil
	}
	h.w.note(h.name + " script")
	return h.Host.Run(ctx, fileContent.ReplaceAllStringFunc(script, func(content string) string {
		return contentPath.ReplaceAllString(content, "${1}"+h.Root+"${2}")
	}))
}

// Dial makes package etcd ask through Run.
func (h *fakeHost) Dial(context.Context, string, string) (net.Conn, error) {
	return nil, remote.ErrForwardingDenied
}

func (h *fakeHost) Stream(ctx context.Context, script string, line func(string)) error {
	output, err := h.Run(ctx, script)
	for text := range strings.Lines(string(output)) {
		line(text)
	}
	return err
}

func (h *fakeHost) Upload(_ context.Context, path string, _ fs.FileMode, r io.Reader, size int64) error {
	h.w.note(h.name + " upload")
	content, err := io.ReadAll(io.LimitReader(r, size))
	h.Write(path, string(content))
	return err
}

func (h *fakeHost) Download(_ context.Context, path string, w io.Writer) error {
	content, err := os.ReadFile(h.Root + strings.TrimPrefix(path, h.Root))
	if err == nil {
		_, err = io.Copy(w, bytes.NewReader(content))
	}
	return err
}

// stuckHost ends no script, and gives that answer about its systemd.
type stuckHost string

func (s stuckHost) Run(ctx context.Context, script string) ([]byte, error) {
	if strings.Contains(script, "systemd=hangs") {
		return []byte(s), nil
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestRunWatchedGivesUpEarlyOnlyIfSystemdHangs(t *testing.T) {
	inWorld(t, func(w *world) {
		began := time.Now()
		_, err := RunWatched(w.Context(), stuckHost("systemd=hangs\n"), time.Hour, "work")
		w.equal(err, observe.ErrSystemdHangs)
		w.equal(time.Since(began), MostUnanswered*watchInterval)
		_, err = RunWatched(w.Context(), stuckHost(""), time.Minute, "work")
		w.equal(err, "the host did not finish within 1m0s")
	})
}
