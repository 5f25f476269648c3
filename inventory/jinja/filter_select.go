package jinja

import (
	"slices"
	"strconv"

	"github.com/drover-rke2/drover/internal/pick"
)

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
		return c.newList(pick.Map(c.itemsOrNone(), convert))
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
		return c.newList(pick.Where(c.itemsOrNone(), func(item any) bool { return truthy(test(get(item))) == wanted }))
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
	return c.iterate(c.in)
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
		keys = pick.Map(s.split(text, ".", -1), pathKey)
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
