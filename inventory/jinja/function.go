package jinja

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// builtin is a filter, test, method or global function. Its signature lists
// the parameters: "name" is required, "name?" optional, "*" takes further
// positional arguments, and "**" further named ones.
type builtin struct {
	signature string
	run       func(*call) any
}

// table maps names, with aliases separated by spaces, to builtins.
type table map[string]builtin

type function struct {
	kind, name     string
	parameters     []string
	required       int
	rest, named    bool
	takesUndefined bool
	receiver       any
	run            func(*call) any
}

var filters, tests, globals, methodsOfText, methodsOfList, methodsOfDict, methodsOfLoop map[string]*function

// The registries are filled here because map and select refer back to them.
func init() {
	core := []string{"", "ansible.builtin.", "ansible.legacy."}
	network := []string{"", "ansible.utils.", "ansible.netcommon."}
	filters = register("filter", core, valueFilters, numberFilters, textFilters, pathFilters, encodingFilters,
		yamlFilters, randomFilters, regexFilters, listFilters, rowFilters, selectFilters, dictFilters)
	maps.Copy(filters, register("filter", network, addressFilters))
	tests = register("test", core, valueTests, pathTests, regexTests, versionTests)
	maps.Copy(tests, register("test", network[1:2], addressTests))
	for _, prefix := range core {
		for _, name := range []string{"default", "d", "mandatory", "ternary"} {
			filters[prefix+name].takesUndefined = true
		}
		tests[prefix+"defined"].takesUndefined, tests[prefix+"undefined"].takesUndefined = true, true
	}
	bare := core[:1]
	globals = register("function", bare, globalFunctions)
	globals["lookup"].takesUndefined, globals["query"].takesUndefined, globals["q"].takesUndefined = true, true, true
	methodsOfText, methodsOfLoop = register("method", bare, textMethods), register("method", bare, loopMethods)
	methodsOfList, methodsOfDict = register("method", bare, listMethods), register("method", bare, dictMethods)
}

func register(kind string, prefixes []string, tables ...table) map[string]*function {
	registry := map[string]*function{}
	for _, t := range tables {
		for names, b := range t {
			for name := range strings.FieldsSeq(names) {
				f := newFunction(kind, name, b)
				for _, prefix := range prefixes {
					registry[prefix+name] = f
				}
			}
		}
	}
	return registry
}

func newFunction(kind, name string, b builtin) *function {
	f := &function{kind: kind, name: name, run: b.run}
	for word := range strings.FieldsSeq(b.signature) {
		switch parameter, optional := strings.CutSuffix(word, "?"); {
		case word == "*":
			f.rest = true
		case word == "**":
			f.named = true
		default:
			f.parameters = append(f.parameters, parameter)
			if !optional {
				f.required++
			}
		}
	}
	return f
}

// unsupportedFunction fails when it is called, so that a branch not taken may name anything.
func unsupportedFunction(kind, name string) *function {
	return &function{kind: kind, name: name, rest: true, named: true, takesUndefined: true, run: func(c *call) any {
		panic(failf("the %s %s is not supported", kind, c.show(name)))
	}}
}

func find(registry map[string]*function, kind, name string) *function {
	if f, ok := registry[name]; ok {
		return f
	}
	return unsupportedFunction(kind, name)
}

func findFilter(name string) *function { return find(filters, "filter", name) }
func findTest(name string) *function   { return find(tests, "test", name) }

// argument is one argument as written. Its name may be empty, "*" or "**".
type argument struct {
	name  string
	value expression
}

type arguments struct {
	positional []any
	named      Dict
}

func (s *state) evalArguments(written []argument) (args arguments) {
	for _, a := range written {
		switch v := s.eval(a.value); a.name {
		case "":
			args.positional = append(args.positional, v)
		case "*":
			args.positional = append(args.positional, s.iterate(v)...)
		case "**":
			d, ok := defined(v).(*dict)
			if !ok {
				panic(failf("'**' needs a dict, not %s", typeName(v)))
			}
			for _, key := range d.keys() {
				args.named.Set(s.str(key), d.at(key))
			}
		default:
			args.named.Set(a.name, v)
		}
	}
	return args
}

func application(f *function, input expression, written []argument) expression {
	return func(s *state) any { return s.apply(f, s.eval(input), s.evalArguments(written)) }
}

func invocation(callee expression, written []argument) expression {
	return func(s *state) any {
		switch f := s.eval(callee).(type) {
		case *function:
			return s.apply(f, f.receiver, s.evalArguments(written))
		case undefined:
			return f
		default:
			panic(failf("a value of type %s cannot be called", typeName(f)))
		}
	}
}

// apply calls f. As in Ansible, a call that meets an undefined value gives
// that value, which a later default() can still replace.
func (s *state) apply(f *function, in any, args arguments) (result any) {
	chain := s.chain
	defer func() {
		switch r := recover().(type) {
		case nil:
		case undefined:
			result, s.chain = r, chain
		default:
			panic(r)
		}
	}()
	s.spend(2)
	for _, group := range [...][]any{{in}, args.positional, args.named.values} {
		for _, v := range group {
			s.spend(1)
			if text, ok := v.(string); ok {
				s.scan(text)
			} else if isUndefined(v) && !f.takesUndefined {
				return v
			}
		}
	}
	c := &call{state: s, function: f, in: in}
	c.bind(args)
	result = f.run(c)
	if text, ok := result.(string); ok {
		s.reserveText(len(text))
	}
	return result
}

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
			panic(c.failf("does not support the argument %s", c.show(name)))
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

func (c *call) asText(v any) string {
	text, ok := v.(string)
	if !ok {
		panic(c.wrongType("a string", v))
	}
	return text
}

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

func (c *call) asList(v any) *list {
	l, ok := v.(*list)
	if !ok {
		panic(c.wrongType("a list", v))
	}
	return l
}

func (c *call) asDict(v any) *dict {
	d, ok := v.(*dict)
	if !ok {
		panic(c.wrongType("a dict", v))
	}
	return d
}

// choice returns a text argument that must be one of options, the first by default.
func (c *call) choice(name string, options ...string) string {
	value := c.text(name, options[0])
	if !slices.Contains(options, value) {
		panic(c.failf("does not support %s=%s: use one of %s", name, c.show(value), strings.Join(options, ", ")))
	}
	return value
}
