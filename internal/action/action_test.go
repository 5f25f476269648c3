package action

import (
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"testing"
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
