package jinja

import (
	"slices"
	"strconv"
	"strings"
)

var listFilters = table{
	"list":  {"", func(c *call) any { return c.newList(slices.Clone(c.inItems())) }},
	"first": {"", func(c *call) any { return c.endItem(0) }},
	"last":  {"", func(c *call) any { return c.endItem(-1) }},
	"join": {"d? attribute?", func(c *call) any {
		return c.join(mapItems(c.inItems(), c.getter(c.get("attribute"), nil)), c.str(c.or("d", "")))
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
		var keys []func(any) any
		for _, attribute := range attributes {
			keys = append(keys, c.sortKey(attribute))
		}
		key := keys[0]
		if len(keys) > 1 {
			key = func(item any) any {
				parts := c.newList(make([]any, len(keys)))
				for i, key := range keys {
					parts.items[i] = key(item)
				}
				return parts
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
		return c.newList(keepItems(c.inItems(), func(item any) bool { return seen.add(key(item)) }))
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
	"zip":         {"*", func(c *call) any { return c.zip(slices.Min, nil) }},
	"zip_longest": {"* **", func(c *call) any { return c.zip(slices.Max, c.onlyNamed("fillvalue", nil)) }},
	"product":     {"* **", product},
	"batch": {"linecount fill_with?", func(c *call) any {
		size := c.positive("linecount")
		var rows []any
		for row := range slices.Chunk(c.inItems(), size) {
			if fill := c.get("fill_with"); fill != nil {
				checkItemCount(size)
				row = slices.Concat(row, slices.Repeat([]any{fill}, size-len(row)))
			}
			rows = append(rows, c.newList(slices.Clone(row)))
		}
		return c.newList(rows)
	}},
	"slice": {"slices fill_with?", func(c *call) any {
		items, count := c.inItems(), c.positive("slices")
		checkItemCount(count)
		size, longer := len(items)/count, len(items)%count
		columns := make([]any, count)
		for i := range columns {
			column := slices.Clone(items[i*size+min(i, longer) : (i+1)*size+min(i+1, longer)])
			if fill := c.get("fill_with"); fill != nil && i >= longer {
				column = append(column, fill)
			}
			columns[i] = c.newList(column)
		}
		return c.newList(columns)
	}},
	"groupby": {"attribute default? case_sensitive?", groupBy},
}

// selectFilters take undefined items, so that a test or default() can deal with them.
var selectFilters = table{
	"map": {"* **", func(c *call) any {
		var convert func(any) any
		if attribute, ok := c.named.Get("attribute"); ok && len(c.rest) == 0 {
			fallback, hasFallback := c.named.Get("default")
			if c.named.Len() > 2 || c.named.Len() == 2 && !hasFallback {
				panic(c.failf("supports only 'default' beside 'attribute'"))
			}
			convert = c.getter(attribute, fallback)
		} else if len(c.rest) > 0 {
			convert = c.partial(findFilter(c.asText(c.rest[0])))
		} else {
			panic(c.failf("needs a filter's name or 'attribute'"))
		}
		return c.newList(mapItems(c.itemsOrNone(), convert))
	}},
	"select":     selectFilter("* **", true),
	"reject":     selectFilter("* **", false),
	"selectattr": selectFilter("attribute * **", true),
	"rejectattr": selectFilter("attribute * **", false),
}

func selectFilter(signature string, wanted bool) builtin {
	return builtin{signature, func(c *call) any {
		get, test := c.getter(c.get("attribute"), nil), func(v any) any { return v }
		if len(c.rest) > 0 {
			test = c.partial(findTest(c.asText(c.rest[0])))
		}
		return c.newList(keepItems(c.itemsOrNone(), func(item any) bool { return truthy(test(get(item))) == wanted }))
	}}
}

// partial gives f the arguments that follow its name.
func (c *call) partial(f *function) func(any) any {
	return func(item any) any { return c.apply(f, item, arguments{slices.Clip(c.rest[1:]), c.named}) }
}

func (c *call) itemsOrNone() []any {
	if !truthy(c.in) {
		return nil
	}
	return c.inItems()
}

func (c *call) positive(name string) int {
	n := c.integer(name, 0)
	if n < 1 {
		panic(c.failf("needs '%s' to be at least 1", name))
	}
	return n
}

// onlyNamed reads the one named argument that may follow any number of positional ones.
func (c *call) onlyNamed(name string, unset any) any {
	for key, v := range c.named.All() {
		if key != name {
			panic(c.failf("does not support the argument %s", c.show(key)))
		}
		unset = v
	}
	return unset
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

func pathKey(part string) any {
	if n, err := strconv.ParseUint(part, 10, 63); err == nil {
		return int64(n)
	}
	return part
}

// getter follows a dotted path such as "a.0.b". A nil path gives the item itself.
func (s *state) getter(path, fallback any) func(any) any {
	var keys []any
	if text, ok := path.(string); ok {
		for _, part := range s.split(text, ".", -1) {
			keys = append(keys, pathKey(part))
		}
	} else if path != nil {
		keys = []any{path}
	}
	return func(item any) any {
		s.spend(len(keys))
		for _, key := range keys {
			if item = s.item(item, key); fallback != nil && isMissing(item) {
				item = fallback
			}
		}
		return item
	}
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
	keys, order := mapItems(items, key), make([]int, len(items))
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
	out := make([]any, len(items))
	for i, from := range order {
		out[i] = items[from]
	}
	return out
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
		items := keepItems(c.inItems(), left.add)
		items = append(items, keepItems(c.iterate(c.get("b")), func(item any) bool { return right.add(item) && !left.has(item) })...)
		return c.newList(keepItems(items, func(item any) bool { return keep(left.has(item), right.has(item)) }))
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

func (c *call) columns() [][]any {
	columns := [][]any{c.inItems()}
	for _, v := range c.rest {
		columns = append(columns, c.iterate(v))
	}
	return columns
}

func (c *call) zip(pick func([]int) int, fill any) any {
	columns := c.columns()
	var lengths []int
	for _, column := range columns {
		lengths = append(lengths, len(column))
	}
	rows := make([]any, pick(lengths))
	for i := range rows {
		row := c.newTuple(slices.Repeat([]any{fill}, len(columns))...)
		for j, column := range columns {
			if i < len(column) {
				row.items[j] = column[i]
			}
		}
		rows[i] = row
	}
	return c.newList(rows)
}

func product(c *call) any {
	columns, repeat := c.columns(), max(c.asInteger(c.onlyNamed("repeat", int64(1))), 0)
	checkItemCount(times(len(columns), repeat))
	columns = slices.Repeat(columns, repeat)
	count := 1
	for _, column := range columns {
		count = times(count, len(column))
	}
	checkItemCount(count)
	c.spend(times(count+1, len(columns)))
	rows := make([]any, count)
	for i := range rows {
		row, rest := make([]any, len(columns)), i
		for j, column := range slices.Backward(columns) {
			row[j], rest = column[rest%len(column)], rest/len(column)
		}
		rows[i] = c.newTuple(row...)
	}
	return c.newList(rows)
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
