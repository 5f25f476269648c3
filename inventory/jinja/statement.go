package jinja

import (
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
)

func output(value expression) statement {
	return func(s *state) {
		if v := value(s); v != nil {
			s.build(2 * itemBytes)
			s.out = append(s.out, snapshot(v))
		}
	}
}

// snapshot keeps what has been printed from later changes.
func snapshot(v any) any {
	switch v := v.(type) {
	case *list:
		kept := *v
		if !kept.borrowed {
			kept.items = v.s.newList(slices.Clone(v.items)).items
		}
		return &kept
	case *dict:
		return v.clone()
	}
	return v
}

func sequence(body []statement) statement {
	return func(s *state) {
		s.spend(len(body) + 1)
		for _, run := range body {
			run(s)
		}
	}
}

// capture returns what body prints: nothing is nil, and one value keeps its type.
func (s *state) capture(body statement) any {
	outer := s.out
	defer func() { s.out = outer }()
	s.out = nil
	body(s)
	switch len(s.out) {
	case 0:
		return nil
	case 1:
		return s.out[0]
	}
	b := textBuilder{s: s}
	for _, v := range s.out {
		switch v.(type) {
		case omitted:
		case *list, *dict:
			b.repr(s.adopt(s.export(v))) // tuples become lists, and omitted members go
		default:
			b.add(s.str(v))
		}
	}
	return b.String()
}

// captured takes a pointer, because a block's filters come before its body.
func captured(body *statement) expression {
	return func(s *state) (v any) {
		s.inFrame(s.frame, func() { v = s.capture(*body) })
		return v
	}
}

func (s *state) inFrame(parent *frame, run func()) {
	outer := s.frame
	defer func() { s.frame = outer }()
	s.spend(2)
	s.frame = &frame{parent: parent}
	run()
}

type branch struct {
	condition expression
	body      statement
}

func firstBranch(branches []branch) statement {
	return func(s *state) {
		for _, b := range branches {
			if s.spend(1); truthy(b.condition(s)) {
				b.body(s)
				return
			}
		}
	}
}

// target assigns a value.
type target func(*state, any)

func nameTarget(name string) target {
	if _, ok := keywordValues[name]; ok {
		panic(syntaxErrorf("cannot assign to '%s'", name))
	}
	var key any = name
	return func(s *state, v any) { s.frame.names.Set(key, v) }
}

func unpackingTarget(parts []target) target {
	return func(s *state, v any) {
		items := s.iterate(v)
		if len(items) != len(parts) {
			panic(failf("cannot unpack %d values into %d names", len(items), len(parts)))
		}
		for i, assign := range parts {
			assign(s, items[i])
		}
	}
}

type namespace struct{ names *dict }

func namespaceTarget(owner, name string) target {
	find := variable(owner)
	return func(s *state, v any) {
		ns, ok := find(s).(*namespace)
		if !ok {
			panic(failf("cannot set %s.%s: '%s' is not a namespace()", owner, name, owner))
		}
		ns.names.set(name, v)
	}
}

type forLoop struct {
	target            target
	source, condition expression
	body, otherwise   statement
}

func (f forLoop) run(s *state) {
	l := &loop{items: s.iterate(f.source(s))}
	if f.condition != nil {
		l.items = pick.Where(l.items, func(item any) (keep bool) {
			s.inFrame(s.frame, func() {
				f.target(s, item)
				keep = truthy(f.condition(s))
			})
			return keep
		})
	}
	for i, item := range l.items {
		l.index = i
		s.inFrame(s.frame, func() {
			s.frame.names.Set("loop", l)
			f.target(s, item)
			f.body(s)
		})
	}
	if len(l.items) == 0 && f.otherwise != nil {
		s.inFrame(s.frame, func() { f.otherwise(s) })
	}
}

// loop is the variable of that name.
type loop struct {
	items    []any
	index    int
	lastSeen *list // what loop.changed() was last given
}

func (l *loop) attribute(name string) (any, bool) {
	index, length := int64(l.index), int64(len(l.items))
	switch name {
	case "index":
		return index + 1, true
	case "index0":
		return index, true
	case "revindex":
		return length - index, true
	case "revindex0":
		return length - index - 1, true
	case "first":
		return index == 0, true
	case "last":
		return index == length-1, true
	case "length":
		return length, true
	case "depth":
		return int64(1), true
	case "depth0":
		return int64(0), true
	case "previtem":
		return l.items[max(index-1, 0)], index > 0
	case "nextitem":
		return l.items[min(index+1, length-1)], index < length-1
	}
	return nil, false
}

var loopMethods = table{
	"cycle": {"*", func(c *call) any {
		if len(c.rest) == 0 {
			panic(c.failf("needs at least one value"))
		}
		return c.rest[c.in.(*loop).index%len(c.rest)]
	}},
	"changed": {"*", func(c *call) any {
		l, now := c.in.(*loop), c.newList(c.rest)
		changed := l.lastSeen == nil || !c.equal(l.lastSeen, now)
		l.lastSeen = now
		return changed
	}},
}

type macro struct {
	name       string
	parameters []string
	defaults   map[string]expression
	body       statement
}

func (m macro) define(s *state) {
	home := s.frame
	s.spend(len(m.parameters))
	s.build(entryBytes * (len(m.parameters) + 2))
	signature := strings.Join(slices.Concat(m.parameters, []string{""}), "? ")
	f := newFunction("macro", m.name, builtin{signature, func(c *call) (result any) {
		defer s.descend().ascend()
		s.spend(len(m.parameters) * len(m.parameters) / bytesPerStep)
		s.inFrame(home, func() {
			for _, name := range m.parameters {
				s.frame.names.Set(name, m.argument(c, name))
			}
			result = s.capture(m.body)
		})
		return result
	}})
	f.takesUndefined = true
	home.names.Set(m.name, f)
}

func (m macro) argument(c *call, name string) any {
	if c.has(name) {
		return c.get(name)
	}
	if value, ok := m.defaults[name]; ok {
		return value(c.state)
	}
	return undefinedf("the macro '%s' was not given '%s'", m.name, name)
}
