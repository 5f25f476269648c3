package jinja

import (
	"maps"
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

// core lists the prefixes of Ansible's own builtins.
var core = []string{"", "ansible.builtin.", "ansible.legacy."}

// The registries are filled here because map and select refer back to them.
func init() {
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
		switch parameter, optional := strings.CutSuffix(word, "?"); word {
		case "*":
			f.rest = true
		case "**":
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
		panic(failf("the %s %s is not supported", kind, c.showName(name)))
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

// apply calls f. As in Ansible, a call that fails or meets an undefined value
// gives an undefined value, which matters only if it is used.
func (s *state) apply(f *function, in any, args arguments) (result any) {
	chain := s.chain
	defer func() {
		switch r := recover().(type) {
		case nil:
			return
		case undefined:
			result = r
		case failure:
			result = undefined(r)
		default:
			panic(r)
		}
		const unwindingCost = 20
		s.chain = chain
		s.spend(unwindingCost)
		// Nobody looks at what append() returns, and the list would silently lack an item.
		if _, onText := in.(string); !isMissing(result) && (f.kind == "macro" || f.kind == "method" && !onText) {
			defined(result)
		}
	}()
	s.spend(2)
	for _, group := range [...][]any{{in}, args.positional, args.named.values} {
		for _, v := range group {
			s.spend(1)
			if text, ok := v.(string); ok {
				s.scan(text)
			} else if !f.takesUndefined {
				defined(v)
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

var globalFunctions = table{
	"range":     {"start stop? step?", makeRange},
	"dict":      {"* **", func(c *call) any { return c.dictOfArguments() }},
	"namespace": {"* **", func(c *call) any { return &namespace{c.dictOfArguments()} }},
	"undef": {"hint?", func(c *call) any {
		if !c.flag("hint") || c.secret {
			return undefinedf("a mandatory variable has not been overridden")
		}
		return undefinedf("%s", c.text("hint", ""))
	}},
	"lookup query q":           {"name * **", lookup},
	"now lipsum cycler joiner": {"* **", func(c *call) any { panic(c.failf("is not supported")) }},
}

func makeRange(c *call) any {
	start, stop, step := 0, c.integer("start", 0), c.integer("step", 1)
	if c.has("stop") {
		start, stop = stop, c.integer("stop", 0)
	}
	count := c.rangeLength(start, stop, step)
	checkItemCount(count)
	l := c.newList(make([]any, count))
	c.spend(len(l.items) / 2)
	for i := range l.items {
		l.items[i] = int64(start + i*step)
	}
	l.kind = rangeList
	return l
}

func (c *call) rangeLength(start, stop, step int) int {
	if step == 0 {
		panic(c.failf("needs a step other than zero"))
	}
	if max(start, -start, stop, -stop) >= 1<<60 {
		panic(c.failf("does not support bounds of 60 bits or more"))
	}
	return max((stop-start+step-max(min(step, 1), -1))/step, 0)
}
