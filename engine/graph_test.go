package engine_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/drover-rke2/drover/engine"
)

func task(id string, needs ...string) engine.Task {
	return doing(id, func(context.Context) error { return nil }, needs...)
}

func doing(id string, work func(context.Context) error, needs ...string) engine.Task {
	return engine.Task{ID: id, Title: id, Needs: needs, Run: func(ctx context.Context, _ func(engine.Progress)) error { return work(ctx) }}
}

func graph(t *testing.T, tasks ...engine.Task) *engine.Graph {
	t.Helper()
	g, err := engine.NewGraph(tasks)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestNewGraphNamesWhatIsWrong(t *testing.T) {
	for want, tasks := range map[string][]engine.Task{
		"cycle: b -> c -> d -> b":                  {task("a", "b"), task("b", "c"), task("c", "d"), task("d", "b")},
		"cycle: a -> a":                            {task("a", "a")},
		`two tasks have the ID "a"`:                {task("a"), task("a")},
		`task "a" needs "x", which does not exist`: {task("a", "x")},
		`task "a" has nothing to run`:              {{ID: "a"}},
	} {
		if _, err := engine.NewGraph(tasks); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestGates(t *testing.T) {
	removeA, removeB := engine.Gate{Phrase: "remove:a", Loss: "a goes"}, engine.Gate{Phrase: "remove:b", Loss: "b goes"}
	typing := func(text string) func(engine.Gate) (string, error) {
		return func(engine.Gate) (string, error) { return text, nil }
	}
	for name, c := range map[string]struct {
		options engine.Options
		want    *engine.GateError
	}{
		"no phrase":    {engine.Options{}, &engine.GateError{Shut: []engine.Gate{removeA, removeB}}},
		"one of two":   {engine.Options{Phrases: []string{"remove:a"}}, &engine.GateError{Shut: []engine.Gate{removeB}}},
		"both":         {engine.Options{Phrases: []string{"remove:b", "remove:a"}}, nil},
		"one is typed": {engine.Options{Phrases: []string{"remove:a"}, Ask: typing("remove:b")}, nil},
		"yes is typed": {
			engine.Options{Phrases: []string{"remove:a"}, Ask: typing("yes")},
			&engine.GateError{Shut: []engine.Gate{removeB}, Wrong: []string{"yes"}},
		},
		"a wrong phrase is not followed by a question": {
			engine.Options{Phrases: []string{"remove:a", "remove:c"}, Ask: typing("remove:b")},
			&engine.GateError{Shut: []engine.Gate{removeB}, Wrong: []string{"remove:c"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			ran := false
			a, b := task("a", "harmless"), task("b", "harmless")
			a.Gates, b.Gates = []engine.Gate{removeA}, []engine.Gate{removeA, removeB}
			harmless := doing("harmless", func(context.Context) error { ran = true; return nil })
			_, err := graph(t, harmless, a, b).Run(t.Context(), c.options)
			got, _ := errors.AsType[*engine.GateError](err)
			if diff := cmp.Diff(c.want, got, cmpopts.EquateEmpty()); diff != "" {
				t.Error(diff)
			}
			if ran != (c.want == nil) {
				t.Errorf("a task ran: %v", ran)
			}
		})
	}
}
