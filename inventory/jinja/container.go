package jinja

import (
	"math/big"
	"slices"

	"github.com/drover-rke2/drover/internal/pick"
)

// Inside a render, lists and dictionaries are *list and *dict. They wrap the
// caller's values without copying them, resolve members when read, and take a
// copy before the first change.

type listKind int

const (
	plainList listKind = iota
	tupleList
	groupList // the (grouper, list) tuple of groupby
	rangeList
)

type list struct {
	s        *state
	items    []any
	kind     listKind
	borrowed bool
}

type dict struct {
	s        *state
	entries  *Dict   // nil while source is in use
	source   Mapping // may be nil too: then the dict is empty
	resolved map[any]any
	borrowed bool
}

func isScalar(v any) bool {
	switch v.(type) {
	case nil, bool, int64, float64, string, *big.Int:
		return true
	}
	return false
}

// foreign reports whether v still has the form in which the caller gave it.
func foreign(v any) bool {
	switch v.(type) {
	case *list, *dict, undefined, blank, omitted, *function, *namespace, *loop:
		return false
	}
	return !isScalar(v)
}

// adopt gives one of the caller's values its inner form.
func (s *state) adopt(v any) any {
	if !foreign(v) {
		return v
	}
	switch v := v.(type) {
	case Secret:
		s.secret = true
		return s.adopt(v.Value)
	case Lazy:
		value, err := v()
		if err != nil {
			return fromError(err)
		}
		return s.adopt(value)
	case []any:
		return &list{s: s, items: v, borrowed: true}
	case *Dict:
		return &dict{s: s, entries: v, borrowed: true}
	case Mapping:
		return &dict{s: s, source: v}
	}
	panic(failf("a template cannot read a value of the Go type %T", v))
}

// export gives a value the form that the caller knows.
func (s *state) export(v any) any {
	switch v := defined(v).(type) {
	case *list:
		defer s.descend().ascend()
		if v.kind == rangeList {
			panic(failf("a range cannot be the value of a variable: add '| list'"))
		}
		items := v.all()
		if v.borrowed {
			return slices.Clip(items)
		}
		s.build(len(items) * itemBytes)
		out := make([]any, 0, len(items))
		for _, item := range items {
			if item != omit {
				out = append(out, s.export(item))
			}
		}
		return out
	case *dict:
		defer s.descend().ascend()
		out := new(Dict)
		for _, key := range v.keys() {
			if value := v.at(key); value != omit {
				s.build(entryBytes)
				out.Set(key, s.export(value))
			}
		}
		return out
	case blank:
		panic(failf("an inline 'if' is false and has no 'else': add one"))
	case string:
		// A list may hold one long text many times, and whoever prints it pays for each.
		s.scan(v)
	}
	if !isScalar(v) {
		panic(failf("a %s cannot be the value of a variable", typeName(v)))
	}
	return v
}

func (s *state) newList(items []any) *list {
	checkItemCount(len(items))
	s.build((len(items) + 4) * itemBytes)
	return &list{s: s, items: items}
}

func (s *state) newTuple(items ...any) *list {
	l := s.newList(items)
	l.kind = tupleList
	return l
}

func (s *state) textList(texts []string) *list {
	checkItemCount(len(texts))
	s.build(len(texts) * itemBytes)
	s.spend(len(texts))
	return s.newList(pick.Map(texts, func(text string) any { return text }))
}

func (l *list) isTuple() bool { return l.kind == tupleList || l.kind == groupList }

func (l *list) own() {
	if l.borrowed {
		l.s.build(len(l.items) * itemBytes)
		l.items, l.borrowed = slices.Clone(l.items), false
	}
}

func (l *list) at(i int) any {
	if foreign(l.items[i]) {
		l.own()
		l.items[i] = l.s.adopt(l.items[i])
	}
	return l.items[i]
}

// all returns the items, which the caller must not change.
func (l *list) all() []any {
	l.s.spend(len(l.items))
	for i := range l.items {
		l.at(i)
	}
	return l.items
}

func (s *state) newDict() *dict {
	s.build(entryBytes)
	return &dict{s: s, entries: new(Dict)}
}

func (d *dict) get(key any) (any, bool) {
	key = d.s.checkKey(key)
	if v, ok := d.resolved[hashKey(key)]; ok {
		return v, true
	}
	var (
		v  any
		ok bool
	)
	if d.entries != nil {
		v, ok = d.entries.Get(key)
	} else if name, isText := key.(string); isText && d.source != nil {
		var err error
		if v, ok, err = d.source.Lookup(name); err != nil {
			return fromError(err), true
		}
	}
	if !ok || !foreign(v) {
		return v, ok
	}
	v = d.s.adopt(v)
	if !isScalar(v) {
		// Kept, so that a change made through one reference shows in the next.
		if d.resolved == nil {
			d.resolved = map[any]any{}
		}
		d.s.build(entryBytes)
		d.resolved[hashKey(key)] = v
	}
	return v, true
}

func (d *dict) at(key any) any {
	v, _ := d.get(key)
	return v
}

// has does not compute the value if it can tell without.
func (d *dict) has(key any) bool {
	if d.entries != nil {
		return d.entries.find(d.s.checkKey(key)) >= 0
	}
	v, ok := d.get(key)
	if !isMissing(v) {
		defined(v) // whether a fact exists is not known either
	}
	return ok
}

// keys returns the keys, which the caller must not change.
func (d *dict) keys() []any {
	switch {
	case d.entries != nil:
		d.s.spend(d.entries.Len())
		return d.entries.keys
	case d.source != nil:
		return d.s.textList(d.source.Keys()).items
	}
	return nil
}

func (d *dict) size() int {
	if d.entries != nil {
		return d.entries.Len()
	}
	return len(d.keys())
}

func (d *dict) values() []any {
	return pick.Map(d.keys(), d.at)
}

func (d *dict) pairs() []any {
	return pick.Map(d.keys(), func(key any) any { return d.s.newTuple(key, d.at(key)) })
}

// deferred returns the value under key without computing it.
func (d *dict) deferred(key any) any {
	if v, ok := d.resolved[hashKey(key)]; ok {
		return v
	}
	if d.entries != nil {
		v, _ := d.entries.Get(key)
		return v
	}
	source := d.source
	return Lazy(func() (any, error) {
		name, _ := key.(string)
		v, _, err := source.Lookup(name)
		return v, err
	})
}

func (d *dict) clone() *dict {
	out := d.s.newDict()
	out.update(d)
	return out
}

func (d *dict) update(from *dict) {
	for _, key := range from.keys() {
		d.set(key, from.deferred(key))
	}
}

func (d *dict) own() {
	if d.borrowed || d.entries == nil {
		*d = *d.clone()
	}
}

func (d *dict) set(key, value any) {
	d.own()
	d.s.build(entryBytes)
	d.entries.Set(d.s.checkKey(key), value)
	delete(d.resolved, hashKey(key))
}

func (d *dict) remove(key any) {
	rest := d.s.newDict()
	for _, k := range d.keys() {
		if hashKey(k) != hashKey(key) {
			rest.set(k, d.deferred(k))
		}
	}
	*d = *rest
}

func (s *state) checkKey(key any) any {
	if text, ok := key.(string); ok {
		s.scan(text)
	} else if !isScalar(defined(key)) {
		panic(failf("a %s as a dict key is not supported", typeName(key)))
	}
	return key
}

// iterate returns what a for loop over v visits. The caller must not change it.
func (s *state) iterate(v any) []any {
	switch v := defined(v).(type) {
	case *list:
		return v.all()
	case *dict:
		return v.keys()
	case string:
		return s.textList(s.split(v, "", -1)).items
	case blank:
		return nil
	}
	panic(failf("a value of type %s cannot be iterated", typeName(v)))
}
