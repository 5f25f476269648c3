package jinja

import (
	"slices"

	"github.com/drover-rke2/drover/internal/pick"
)

var dictFilters = table{
	"items": {"", func(c *call) any { return c.newList(c.asDict(c.in).pairs()) }},
	"dictsort": {"case_sensitive? by? reverse?", func(c *call) any {
		var field int64
		if c.choice("by", "key", "value") == "value" {
			field = 1
		}
		return c.newList(c.sorted(c.asDict(c.in).pairs(), c.sortKey(field), c.flag("reverse")))
	}},
	"dict2items": {"key_name? value_name?", func(c *call) any {
		d := c.asDict(c.in)
		return c.newList(pick.Map(d.keys(), func(key any) any {
			item := c.newDict()
			item.set(c.or("key_name", "key"), key)
			item.set(c.or("value_name", "value"), defined(d.at(key)))
			return item
		}))
	}},
	"items2dict": {"key_name? value_name?", func(c *call) any {
		out := c.newDict()
		for _, item := range c.asList(c.in).all() {
			out.set(c.field(item, c.or("key_name", "key")), c.field(item, c.or("value_name", "value")))
		}
		return out
	}},
	"extract": {"container morekeys?", func(c *call) any {
		v, more := c.item(c.get("container"), c.in), c.get("morekeys")
		if path, ok := more.(*list); ok {
			for _, key := range path.all() {
				v = c.item(v, key)
			}
		} else if more != nil {
			v = c.item(v, more)
		}
		return v
	}},
	"combine": {"* **", func(c *call) any {
		dicts := c.flatten(nil, append([]any{c.in}, c.rest...), 1, true)
		return c.apply(merge, c.newList(dicts), arguments{named: c.named})
	}},
	"subelements": {"subelements skip_missing?", subelements},
	"rekey_on_member": {"key duplicates?", func(c *call) any {
		out, overwrite := c.newDict(), c.choice("duplicates", "error", "overwrite") == "overwrite"
		for _, item := range c.valuesOrItems() {
			key := c.field(c.asDict(item), c.get("key"))
			if out.has(key) && !overwrite {
				panic(c.failf("found the key %s twice", c.show(key)))
			}
			out.set(key, item)
		}
		return out
	}},
}

// field is item[key], where a missing key is an error rather than undefined.
func (c *call) field(item, key any) any {
	v, ok := c.member(defined(item), key)
	if !ok {
		panic(c.failf("did not find the key %s in an item", c.show(key)))
	}
	return v
}

func (c *call) valuesOrItems() []any {
	if d, ok := c.in.(*dict); ok {
		return d.values()
	}
	return c.asList(c.in).all()
}

// merge is the half of combine that takes named arguments. Its input is the list of dicts.
var merge = newFunction("filter", "combine", builtin{"recursive? list_merge?", func(c *call) any {
	dicts := c.inItems()
	switch len(dicts) {
	case 0:
		return c.newDict()
	case 1:
		return dicts[0]
	}
	out := c.asDict(dicts[len(dicts)-1])
	for _, below := range slices.Backward(dicts[:len(dicts)-1]) {
		out = c.mergeDicts(c.asDict(below), out)
	}
	return out
}})

func (c *call) mergeDicts(below, above *dict) *dict {
	defer c.descend().ascend()
	recursive := c.flag("recursive")
	lists := c.choice("list_merge", "replace", "keep", "append", "prepend", "append_rp", "prepend_rp")
	out := below.clone()
	if !recursive && lists == "replace" {
		out.update(above)
		return out
	}
	if lists != "replace" && c.equal(below, above) { // Ansible does not double the lists of equal dicts
		return above.clone()
	}
	for _, key := range above.keys() {
		if !out.has(key) {
			out.set(key, above.deferred(key))
			continue
		}
		v := above.at(key)
		switch old := out.at(key).(type) {
		case *dict:
			if d, ok := v.(*dict); ok && recursive {
				v = c.mergeDicts(old, d)
			}
		case *list:
			if l, ok := v.(*list); ok {
				v = c.mergeLists(old, l, lists)
			}
		}
		out.set(key, v)
	}
	return out
}

func (s *state) mergeLists(below, above *list, mode string) *list {
	kept := below.items
	switch mode {
	case "replace":
		return above
	case "keep":
		return below
	case "append_rp", "prepend_rp":
		kept = pick.Where(below.all(), func(item any) bool { return s.indexOf(above, item) < 0 })
	}
	if mode == "append" || mode == "append_rp" {
		return s.newList(slices.Concat(kept, above.items))
	}
	return s.newList(slices.Concat(above.items, kept))
}

func subelements(c *call) any {
	path, ok := c.get("subelements").(*list)
	if !ok {
		path = c.textList(c.split(c.text("subelements", ""), ".", -1))
	}
	var pairs []any
	for _, item := range c.valuesOrItems() {
		children := item
		for _, key := range path.all() {
			if c.flag("skip_missing") && !c.asDict(children).has(key) {
				children = c.newList(nil)
				break
			}
			children = c.field(children, key)
		}
		for _, child := range c.asList(children).all() {
			pairs = append(pairs, c.newTuple(item, child))
		}
	}
	return c.newList(pairs)
}
