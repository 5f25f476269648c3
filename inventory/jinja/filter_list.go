package jinja

import (
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
)

var listFilters = table{
	"list":  {"", func(c *call) any { return c.newList(slices.Clone(c.inItems())) }},
	"first": {"", func(c *call) any { return c.endItem(0) }},
	"last":  {"", func(c *call) any { return c.endItem(-1) }},
	"join": {"d? attribute?", func(c *call) any {
		return c.join(pick.Map(c.inItems(), c.getter(c.get("attribute"), nil)), c.str(c.or("d", "")))
	}},
	"reverse": {"", func(c *call) any {
		if text, ok := c.in.(string); ok {
			return c.reverseText(text)
		}
		return c.newList(reversed(c.inItems()))
	}},
	"sort": {"reverse? case_sensitive? attribute?", func(c *call) any {
		attributes := []any{c.get("attribute")}
		if names, ok := attributes[0].(string); ok {
			attributes = c.textList(c.split(names, ",", -1)).items
		}
		keys := pick.Map(attributes, c.sortKey)
		key := keys[0]
		if len(keys) > 1 {
			key = func(item any) any {
				return c.newList(pick.Map(keys, func(key func(any) any) any { return key(item) }))
			}
		}
		return c.newList(c.sorted(c.inItems(), key, c.flag("reverse")))
	}},
	"min": extremeFilter("<"),
	"max": extremeFilter(">"),
	"sum": {"attribute? start?", func(c *call) any {
		total, get := c.or("start", int64(0)), c.getter(c.get("attribute"), nil)
		if _, ok := total.(string); ok {
			panic(c.failf("cannot add up strings: use join"))
		}
		for _, item := range c.inItems() {
			total = c.operate(total, "+", get(item))
		}
		return total
	}},
	"unique": {"case_sensitive? attribute?", func(c *call) any {
		seen, key := valueSet{s: c.state}, c.sortKey(c.get("attribute"))
		items := c.inItems()
		if !c.has("attribute") && slices.ContainsFunc(items, func(item any) bool { return !isScalar(item) }) {
			key = c.getter(nil, nil) // among lists and dicts, Ansible minds case
		}
		return c.newList(pick.Where(items, func(item any) bool { return seen.add(key(item)) }))
	}},
	"union":                setFilter(func(_, _ bool) bool { return true }),
	"intersect":            setFilter(func(left, right bool) bool { return left && right }),
	"difference":           setFilter(func(left, right bool) bool { return left && !right }),
	"symmetric_difference": setFilter(func(left, right bool) bool { return left != right }),
	"flatten": {"levels? skip_nulls?", func(c *call) any {
		levels := -1
		if c.get("levels") != nil {
			levels = max(c.integer("levels", 0), 0)
		}
		return c.newList(c.flatten(nil, c.inItems(), levels, truthy(c.or("skip_nulls", true))))
	}},
	"groupby": {"attribute default? case_sensitive?", groupBy},
}

func (c *call) endItem(index int64) any {
	l, ok := c.in.(*list)
	if !ok {
		l = &list{s: c.state, items: c.inItems()}
	}
	if v, ok := c.member(l, index); ok {
		return v
	}
	return undefinedf("the filter '%s' was given an empty sequence", c.function.name)
}

// sortKey ignores case unless the argument case_sensitive says otherwise.
func (c *call) sortKey(attribute any) func(any) any {
	get, exact := c.getter(attribute, c.get("default")), c.flag("case_sensitive")
	return func(item any) any {
		key := get(item)
		if text, ok := key.(string); ok && !exact {
			c.scan(text)
			return strings.ToLower(text)
		}
		return key
	}
}

func (s *state) sorted(items []any, key func(any) any, reverse bool) []any {
	keys, order := pick.Map(items, key), make([]int, len(items))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int {
		switch {
		case s.equal(keys[i], keys[j]):
			return i - j
		case reverse:
			return s.compare(keys[j], keys[i])
		}
		return s.compare(keys[i], keys[j])
	})
	return pick.Map(order, func(from int) any { return items[from] })
}

func reversed(items []any) []any {
	out := slices.Clone(items)
	slices.Reverse(out)
	return out
}

func extremeFilter(beats string) builtin {
	return builtin{"case_sensitive? attribute?", func(c *call) any {
		items, key := c.inItems(), c.sortKey(c.get("attribute"))
		if len(items) == 0 {
			return c.endItem(0)
		}
		best := items[0]
		for _, item := range items[1:] {
			if c.holds(key(item), beats, key(best)) {
				best = item
			}
		}
		return best
	}}
}

type valueSet struct {
	s       *state
	scalars Dict
	others  []any
}

func (v *valueSet) has(item any) bool {
	if isScalar(defined(item)) {
		return v.scalars.find(v.s.checkKey(item)) >= 0
	}
	return slices.ContainsFunc(v.others, func(other any) bool { return v.s.equal(item, other) })
}

// add reports whether item is new.
func (v *valueSet) add(item any) bool {
	if v.has(item) {
		return false
	}
	v.s.spend(4)
	v.s.build(entryBytes)
	if isScalar(item) {
		v.scalars.Set(item, nil)
	} else {
		v.others = append(v.others, item)
	}
	return true
}

// setFilter keeps the order of first appearance. Ansible's order changes from run to run.
func setFilter(keep func(inLeft, inRight bool) bool) builtin {
	return builtin{"b", func(c *call) any {
		left, right := valueSet{s: c.state}, valueSet{s: c.state}
		items := pick.Where(c.inItems(), left.add)
		items = append(items, pick.Where(c.iterate(c.get("b")), func(item any) bool { return right.add(item) && !left.has(item) })...)
		return c.newList(pick.Where(items, func(item any) bool { return keep(left.has(item), right.has(item)) }))
	}}
}

// flatten appends to out. Negative levels never run out.
func (s *state) flatten(out, items []any, levels int, skipNulls bool) []any {
	defer s.descend().ascend()
	for _, item := range items {
		if l, ok := defined(item).(*list); ok && levels != 0 {
			out = s.flatten(out, l.all(), levels-1, skipNulls)
		} else if !skipNulls || item != nil && item != "None" && item != "null" {
			out = append(out, item)
			checkItemCount(len(out))
		}
	}
	return out
}

func groupBy(c *call) any {
	key, label := c.sortKey(c.get("attribute")), c.getter(c.get("attribute"), c.get("default"))
	var (
		groups  []any
		members *list
	)
	for _, item := range c.sorted(c.inItems(), key, false) {
		if members == nil || !c.equal(key(members.items[0]), key(item)) {
			members = c.newList(nil)
			group := c.newTuple(label(item), members)
			group.kind = groupList
			groups = append(groups, group)
		}
		c.build(2 * itemBytes)
		members.items = append(members.items, item)
	}
	return c.newList(groups)
}
