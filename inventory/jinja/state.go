package jinja

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// The limits of one template and one render.
const (
	maxTemplateBytes = 4 << 20
	maxTokens        = 100_000
	maxDepth         = 200
	maxSteps         = 3_000_000
	maxTextBytes     = 16 << 20
	maxItems         = 1_000_000
	maxBuiltBytes    = 96 << 20
	maxIntegerBits   = 4096
	maxRegexBytes    = 16 << 10
	maxRegexStack    = 500_000
	maxRegexTime     = 400 * time.Millisecond

	// What the budgets charge for text that is scanned, and for a list item or dict entry.
	bytesPerStep = 16
	itemBytes    = 16
	entryBytes   = 160
)

// state is one render in progress.
type state struct {
	source string
	env    Env
	vars   dict
	top    frame
	frame  *frame
	out    []any
	secret bool

	steps, built, depth, chain int
	regexTime                  time.Duration
	patterns                   map[patternSource]*pattern
}

// frame holds the names that set, for, with and macros bind.
type frame struct {
	names  Dict
	parent *frame
}

// failure carries an error up to Parse or Render as a panic, which keeps
// error plumbing out of every operator and filter.
type failure struct{ err error }

func failf(format string, args ...any) failure { return failure{fmt.Errorf(format, args...)} }

// exceeded is a failure that ends the render even if the value is never used.
type exceeded failure

func limitf(format string, args ...any) exceeded { return exceeded(failf(format, args...)) }

func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case failure:
		*err = r.err
	case exceeded:
		*err = r.err
	case undefined:
		*err = r.err
	default:
		panic(r)
	}
}

// undefined stands for a value that is missing or could not be computed. It
// travels through attribute access, filters and tests, and is raised as a
// panic by anything that needs its content.
type undefined struct{ err error }

// isMissing reports whether default() may replace v.
func isMissing(v any) bool {
	u, ok := v.(undefined)
	if ok {
		_, ok = errors.AsType[*UndefinedError](u.err)
	}
	return ok
}

func undefinedf(format string, args ...any) undefined {
	return undefined{&UndefinedError{Reason: fmt.Sprintf(format, args...)}}
}

// defined returns v, or raises it if it is undefined.
func defined(v any) any {
	if u, ok := v.(undefined); ok {
		panic(u)
	}
	return v
}

func isUndefined(v any) bool {
	_, ok := v.(undefined)
	return ok
}

// blank is the value of a false inline 'if' that has no 'else'. It prints as
// nothing, but Ansible does not let it be the whole value of a variable.
type blank struct{}

type omitted struct{}

var omit any = omitted{}

// fromError turns the error of a Mapping or a Lazy into a value.
func fromError(err error) any {
	if errors.Is(err, ErrOmitted) {
		return omit
	}
	return undefined{err}
}

func (s *state) spend(steps int) {
	if s.steps += steps; s.steps > maxSteps {
		panic(limitf("the template takes more than %d steps", maxSteps))
	}
}

func (s *state) scan(text string) { s.spend(len(text) / bytesPerStep) }

// scanRunes pays for work that looks each character up in Unicode's tables.
func (s *state) scanRunes(text string) string {
	s.spend(len(text) / 4)
	return text
}

func (s *state) build(bytes int) {
	if s.built += bytes; s.built > maxBuiltBytes {
		panic(limitf("the template builds more than %d MiB of values", maxBuiltBytes>>20))
	}
}

// reserveText must be called before making a string that may be much longer than its inputs.
func (s *state) reserveText(bytes int) {
	checkTextSize(bytes)
	s.build(bytes)
}

func checkTextSize(bytes int) {
	if bytes > maxTextBytes {
		panic(limitf("the template makes a text of more than %d MiB", maxTextBytes>>20))
	}
}

func checkItemCount(count int) {
	if count > maxItems {
		panic(limitf("the template makes a list of more than %d items", maxItems))
	}
}

// times multiplies two sizes without overflow: a huge product stays above every limit.
func times(a, b int) int {
	const huge = 1 << 30
	return min(min(max(a, 0), huge)*min(max(b, 0), huge), huge)
}

// descend guards a recursion: defer s.descend().ascend().
func (s *state) descend() *state {
	s.spend(1)
	if s.depth++; s.depth > maxDepth {
		panic(limitf("values or macro calls are nested more than %d deep", maxDepth))
	}
	return s
}

func (s *state) ascend() { s.depth-- }

// showName spells the name of a filter, lookup or argument, which the template
// most often holds itself.
func (s *state) showName(name string) string {
	if s.scan(s.source); s.secret && !strings.Contains(s.source, name) {
		return "with a secret name"
	}
	return fmt.Sprintf("'%.80s'", name)
}

// show spells a value for an error message, unless it may derive from a secret.
func (s *state) show(v any) string {
	const longest = 80
	switch v.(type) {
	case *list, *dict:
		return "a " + typeName(v)
	}
	if s.secret {
		return "a secret value"
	}
	if text, ok := v.(string); ok && len(text) > 4*longest {
		v = text[:4*longest]
	}
	text := []rune(s.repr(v))
	if len(text) > longest {
		return string(text[:longest]) + "..."
	}
	return string(text)
}

// cause is err's text, unless it may quote a secret.
func (s *state) cause(err error) string {
	if s.secret {
		return "the cause is hidden, as it may quote a secret"
	}
	return err.Error()
}
