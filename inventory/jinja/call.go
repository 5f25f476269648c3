package jinja

import (
	"fmt"
	"slices"
	"strings"
)

// call is one use of a builtin, with its arguments.
type call struct {
	*state
	function *function
	in       any
	given    []any // by parameter; absent{} where none was given
	rest     []any
	named    Dict
}

type absent struct{}

func (c *call) bind(args arguments) {
	f := c.function
	count := min(len(args.positional), len(f.parameters))
	if c.rest = args.positional[count:]; len(c.rest) > 0 && !f.rest {
		panic(c.failf("takes at most %d arguments, not %d", count, len(args.positional)))
	}
	c.given = make([]any, len(f.parameters))
	for i := copy(c.given, args.positional); i < len(c.given); i++ {
		c.given[i] = absent{}
	}
	for name, v := range args.named.All() {
		switch i := slices.Index(f.parameters, name.(string)); {
		case i >= count:
			c.given[i] = v
		case i >= 0:
			panic(c.failf("is given '%s' twice", name))
		case f.named:
			c.named.Set(name, v)
		default:
			panic(c.failf("does not support the argument %s", c.showName(name.(string))))
		}
	}
	for _, name := range f.parameters[:f.required] {
		if !c.has(name) {
			panic(c.failf("needs the argument '%s'", name))
		}
	}
}

func (c *call) failf(format string, args ...any) failure {
	return failf("the %s '%s' %s", c.function.kind, c.function.name, fmt.Sprintf(format, args...))
}

func (c *call) or(name string, unset any) any {
	if i := slices.Index(c.function.parameters, name); i >= 0 && c.given[i] != (absent{}) {
		return c.given[i]
	}
	return unset
}

func (c *call) has(name string) bool  { return c.or(name, absent{}) != absent{} }
func (c *call) get(name string) any   { return c.or(name, nil) }
func (c *call) flag(name string) bool { return truthy(c.get(name)) }

func (c *call) text(name, unset string) string { return c.asText(c.or(name, unset)) }

func (c *call) integer(name string, unset int) int { return c.asInteger(c.or(name, int64(unset))) }

func (c *call) inText() string { return c.asText(c.in) }

// inItems returns the items of the input, none of which may be undefined.
func (c *call) inItems() []any {
	items := c.iterate(c.in)
	for _, item := range items {
		defined(item)
	}
	return items
}

func (c *call) wrongType(wanted string, v any) failure {
	return c.failf("needs %s, not %s", wanted, typeName(defined(v)))
}

// as returns v, which must have the type that wanted names.
func as[T any](c *call, wanted string, v any) T {
	typed, ok := v.(T)
	if !ok {
		panic(c.wrongType(wanted, v))
	}
	return typed
}

func (c *call) asText(v any) string { return as[string](c, "a string", v) }
func (c *call) asList(v any) *list  { return as[*list](c, "a list", v) }
func (c *call) asDict(v any) *dict  { return as[*dict](c, "a dict", v) }

func (c *call) asInteger(v any) int {
	i, ok := smallInteger(v)
	if !ok {
		panic(c.wrongType("an integer", v))
	}
	return i
}

func (c *call) asFloat(v any) float64 {
	if !isNumber(v) {
		panic(c.wrongType("a number", v))
	}
	return toFloat(v)
}

func (c *call) asPair(v any) (first, second any) {
	pair := c.iterate(v)
	if len(pair) != 2 {
		panic(c.failf("needs pairs, not items of length %d", len(pair)))
	}
	return pair[0], pair[1]
}

// choice returns a text argument that must be one of options, the first by default.
func (c *call) choice(name string, options ...string) string {
	value := c.text(name, options[0])
	if !slices.Contains(options, value) {
		panic(c.failf("does not support %s=%s: use one of %s", name, c.show(value), strings.Join(options, ", ")))
	}
	return value
}
