package jinja

import (
	"slices"

	"github.com/drover-rke2/drover/internal/pick"
)

// rowFilters arrange items into rows.
var rowFilters = table{
	"zip":          {"*", func(c *call) any { return c.zip(slices.Min, nil) }},
	"zip_longest":  {"* **", func(c *call) any { return c.zip(slices.Max, c.onlyNamed("fillvalue", nil)) }},
	"product":      {"* **", product},
	"permutations": {"r?", func(c *call) any { return c.selections(c.integer("r", len(c.inItems())), true) }},
	"combinations": {"r", func(c *call) any { return c.selections(c.integer("r", 0), false) }},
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

func (c *call) columns() [][]any {
	return append([][]any{c.inItems()}, pick.Map(c.rest, c.iterate)...)
}

func (c *call) zip(choose func([]int) int, fill any) any {
	columns := c.columns()
	rows := make([]any, choose(pick.Map(columns, func(column []any) int { return len(column) })))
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

// selections lists the ways to pick size items of the input, in every order or in theirs.
func (c *call) selections(size int, everyOrder bool) any {
	if size < 0 {
		panic(c.failf("needs a size that is not negative"))
	}
	items := c.inItems()
	var (
		rows   []any
		extend func(chosen []any, from int)
	)
	used := make([]bool, len(items))
	extend = func(chosen []any, from int) {
		defer c.descend().ascend()
		if len(chosen) == size {
			rows = append(rows, c.newTuple(slices.Clone(chosen)...))
			return
		}
		if c.spend(len(items)); everyOrder {
			from = 0
		}
		for i := from; i < len(items); i++ {
			if !used[i] {
				used[i] = true
				extend(append(chosen, items[i]), i+1)
				used[i] = false
			}
		}
	}
	extend(nil, 0)
	return c.newList(rows)
}
