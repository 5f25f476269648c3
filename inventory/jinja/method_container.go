package jinja

import (
	"slices"

	"github.com/drover-rke2/drover/internal/pick"
)

var listMethods = table{
	"index": {"value", func(c *call) any { return int64(c.mustFind()) }},
	"count": {"value", func(c *call) any {
		return int64(len(pick.Where(c.inItems(), func(item any) bool { return c.equal(item, c.get("value")) })))
	}},
	"copy":   {"", func(c *call) any { return c.newList(slices.Clone(c.asList(c.in).items)) }},
	"append": listChange("value", func(c *call, items []any) []any { return append(items, c.get("value")) }),
	"extend": listChange("values", func(c *call, items []any) []any { return append(items, c.iterate(c.get("values"))...) }),
	"insert": listChange("index value", func(c *call, items []any) []any {
		c.spend(len(items) / bytesPerStep)
		at := c.integer("index", 0)
		if at < 0 {
			at += len(items)
		}
		return slices.Insert(items, min(max(at, 0), len(items)), c.get("value"))
	}),
	"remove":  listChange("value", func(c *call, items []any) []any { return c.without(items, c.mustFind()) }),
	"clear":   listChange("", func(*call, []any) []any { return nil }),
	"reverse": listChange("", func(c *call, _ []any) []any { return reversed(c.inItems()) }),
	"sort": listChange("reverse?", func(c *call, _ []any) []any {
		return c.sorted(c.inItems(), func(v any) any { return v }, c.flag("reverse"))
	}),
	"pop": {"index?", func(c *call) any {
		l := c.asList(c.in)
		at, ok := position(c.or("index", int64(-1)), len(l.items))
		if !ok {
			panic(c.failf("is given an index outside the list"))
		}
		item := l.at(at)
		l.items, l.borrowed = c.without(l.items, at), false
		return item
	}},
}

func listChange(signature string, change func(c *call, items []any) []any) builtin {
	return builtin{signature, func(c *call) any {
		l := c.asList(c.in)
		l.own()
		before := len(l.items)
		l.items = change(c, l.items)
		checkItemCount(len(l.items))
		c.build(2 * itemBytes * max(len(l.items)-before, 0))
		return nil
	}}
}

// without copies, because a loop may be running over items.
func (s *state) without(items []any, at int) []any {
	s.spend(len(items) / 4)
	return slices.Concat(items[:at], items[at+1:])
}

func (c *call) mustFind() int {
	at := c.indexOf(c.asList(c.in), c.get("value"))
	if at < 0 {
		panic(c.failf("did not find %s in the list", c.show(c.get("value"))))
	}
	return at
}

var dictMethods = table{
	"keys":   {"", func(c *call) any { return c.newList(slices.Clone(c.asDict(c.in).keys())) }},
	"values": {"", func(c *call) any { return c.newList(c.asDict(c.in).values()) }},
	"items":  {"", func(c *call) any { return c.newList(c.asDict(c.in).pairs()) }},
	"copy":   {"", func(c *call) any { return c.asDict(c.in).clone() }},
	"get": {"key default?", func(c *call) any {
		if v, ok := c.asDict(c.in).get(c.get("key")); ok {
			return v
		}
		return c.get("default")
	}},
	"setdefault": {"key default?", func(c *call) any {
		d, key := c.asDict(c.in), c.get("key")
		if !d.has(key) {
			d.set(key, c.get("default"))
		}
		return d.at(key)
	}},
	"pop": {"key default?", func(c *call) any {
		d, key := c.asDict(c.in), c.get("key")
		if v, ok := d.get(key); ok {
			d.remove(key)
			return v
		}
		if !c.has("default") {
			panic(c.failf("did not find the key %s", c.show(key)))
		}
		return c.get("default")
	}},
	"update": {"* **", func(c *call) any {
		c.asDict(c.in).update(c.dictOfArguments())
		return nil
	}},
	"clear": {"", func(c *call) any {
		*c.asDict(c.in) = *c.newDict()
		return nil
	}},
}

// dictOfArguments is Python's dict(source, **named).
func (c *call) dictOfArguments() *dict {
	if len(c.rest) > 1 {
		panic(c.failf("takes at most one positional argument"))
	}
	out := c.newDict()
	for _, source := range c.rest {
		if d, ok := source.(*dict); ok {
			out.update(d)
			continue
		}
		for _, item := range c.iterate(source) {
			out.set(c.asPair(item))
		}
	}
	for name, v := range c.named.All() {
		out.set(name, v)
	}
	return out
}
