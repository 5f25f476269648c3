package action

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-rke2/drover/internal/action/actiontest"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
)

// logged is an action that notes its name and ends with err.
type logged struct {
	w    *world
	name string
	err  error
}

func (l logged) Run(context.Context, *Env, Reporter) error {
	l.w.Note(l.name)
	return l.err
}

func TestSequenceStopsAtAFailure(t *testing.T) {
	inWorld(t, func(w *world) {
		w.Fails(Sequence{logged{w, "a", nil}, logged{w, "b", errBroken}, logged{w, "c", nil}}, "broken")
		w.Equal(w.Logged(), "a; b")
	})
}

func TestAdviceFollowsOnlyARealFailure(t *testing.T) {
	inWorld(t, func(w *world) {
		w.OK(WithAdvice{logged{w, "a", nil}, "Fix it."})
		failing := WithAdvice{logged{w, "a", errBroken}, "Fix it."}
		w.Fails(failing, "broken\nFix it.")
		ctx, cancel := context.WithCancel(w.Context())
		cancel()
		w.Equal(failing.Run(ctx, w.Env, nil), "broken")
	})
}

// TestEveryActionHasATest goes by identifiers, so a name in a comment or a string does not count.
func TestEveryActionHasATest(t *testing.T) {
	everyActionHasATest(t, "*.go")
	everyActionHasATest(t, "workload/*.go")
}

func everyActionHasATest(t *testing.T, files string) {
	var actions []string
	named := map[string]bool{}
	for _, file := range must(filepath.Glob(files)) {
		isTest := strings.HasSuffix(file, "_test.go")
		for node := range ast.Preorder(must(parser.ParseFile(token.NewFileSet(), file, nil, parser.SkipObjectResolution))) {
			if name, is := node.(*ast.Ident); is && isTest {
				named[name.Name] = true
			}
			if f, is := node.(*ast.FuncDecl); is && !isTest && f.Recv != nil && (f.Name.Name == "Run" || f.Name.Name == "Check") {
				actions = append(actions, strings.TrimPrefix(types.ExprString(f.Recv.List[0].Type), "*"))
			}
		}
	}
	if len(actions) == 0 {
		t.Fatal("found no action in", files)
	}
	for _, name := range actions {
		if !named[name] {
			t.Errorf("no test names %s", name)
		}
	}
}

const data rke2.DataDir = rke2.DefaultDataDir

var errBroken = errors.New("broken")

type (
	world struct {
		*actiontest.World[Env, Reporter]
	}
	fakeHost struct{ *actiontest.Host }
)

func newWorld(t *testing.T) *world {
	env := &Env{Hosts: map[string]Host{}}
	w := &world{actiontest.New[Reporter](t, env, &env.WaitTimeout)}
	env.API, env.Warn = w.API, w.Warn
	return w
}

// inWorld uses a fake clock. It stands still while a script runs, so a loaded machine reaches no deadline.
func inWorld(t *testing.T, test func(w *world)) {
	synctest.Test(t, func(t *testing.T) { test(newWorld(t)) })
}

func (w *world) host(name string) *fakeHost {
	h := &fakeHost{w.NewHost(name)}
	w.Env.Hosts[name] = h
	return h
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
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
	h.On(asksSettled, "")
	h.On(asksHealth, `{"health":"true"}`+"\n200")
	h.On(asksMembers, memberList(members...))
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
		w.Equal(err, observe.ErrSystemdHangs)
		w.Equal(time.Since(began), MostUnanswered*watchInterval)
		_, err = RunWatched(w.Context(), stuckHost(""), time.Minute, "work")
		w.Equal(err, "the host did not finish within 1m0s")
	})
}
