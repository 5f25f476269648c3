// Package actiontest runs actions against fake hosts and a fake API.
package actiontest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/shell/shelltest"
)

// World is an Env of fakes, with one log of what they were asked.
// E and R are action.Env and action.Reporter, which it cannot import, since that package's tests import this one.
type World[E any, R ~func(engine.Progress)] struct {
	*testing.T
	log
	Env         *E
	API         API
	Progress    []engine.Progress
	warnings    []string
	waitTimeout *time.Duration
}

type action[E, R any] interface {
	Run(ctx context.Context, env *E, report R) error
}

// New takes an Env and its WaitTimeout, which it sets to a few seconds.
func New[R ~func(engine.Progress), E any](t *testing.T, env *E, waitTimeout *time.Duration) *World[E, R] {
	w := &World[E, R]{T: t, Env: env, waitTimeout: waitTimeout}
	w.API, *waitTimeout = API{&answers{log: &w.log}}, 3*time.Second
	return w
}

func (w *World[E, R]) Warn(message string) { w.warnings = append(w.warnings, message) }

type log struct {
	mu    sync.Mutex
	Calls []string
}

func (l *log) Note(call string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Calls = append(l.Calls, call)
}

// Try begins the logs anew.
func (w *World[E, R]) Try(a action[E, R]) error {
	w.Calls, w.warnings, w.Progress = nil, nil, nil
	return a.Run(w.Context(), w.Env, func(p engine.Progress) { w.Progress = append(w.Progress, p) })
}

func (w *World[E, R]) OK(a action[E, R]) {
	w.Helper()
	if err := w.Try(a); err != nil {
		w.Fatalf("%T: %v\nafter %q", a, err, w.Calls)
	}
}

func (w *World[E, R]) Fails(a action[E, R], texts ...string) {
	w.Helper()
	err := w.Try(a)
	if err == nil {
		w.Fatalf("%T succeeded after %q", a, w.Calls)
	}
	w.Has(err.Error(), texts...)
}

// FailsAtOnce is for a cause that no wait would fix.
func (w *World[E, R]) FailsAtOnce(a action[E, R], texts ...string) {
	w.Helper()
	began := time.Now()
	if w.Fails(a, texts...); time.Since(began) >= *w.waitTimeout {
		w.Errorf("%T waited for its deadline", a)
	}
}

func (w *World[E, R]) Equal(got, want any) {
	w.Helper()
	shelltest.Equal(w.T, fmt.Sprint(got), fmt.Sprint(want))
}

// Has wants the parts in that order.
func (w *World[E, R]) Has(text string, parts ...string) {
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

func (w *World[E, R]) Lacks(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			w.Errorf("%q should not be in:\n%s", part, text)
		}
	}
}

func (w *World[E, R]) Logged() string { return strings.Join(w.Calls, "; ") }
func (w *World[E, R]) Warned() string { return strings.Join(w.warnings, "; ") }

type answers struct {
	log   *log
	rules []*rule
}

type rule struct {
	text    string
	answers []any
}

// On answers the calls that hold text, each with the next value or error; the last one repeats. A later rule wins.
func (a *answers) On(text string, answers ...any) {
	a.rules = append(a.rules, &rule{text, answers})
}

func (a *answers) find(call string) (text string, answer any) {
	a.log.mu.Lock()
	defer a.log.mu.Unlock()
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
