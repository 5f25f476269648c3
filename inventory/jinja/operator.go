package jinja

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"
)

// typeName is Python's name for the type of v.
func typeName(v any) string {
	switch v := v.(type) {
	case nil:
		return "NoneType"
	case bool:
		return "bool"
	case int64, *big.Int:
		return "int"
	case float64:
		return "float"
	case string:
		return "str"
	case *list:
		return [...]string{"list", "tuple", "GroupTuple", "range"}[v.kind]
	case *dict:
		return "dict"
	case *function:
		return v.kind
	case *namespace:
		return "Namespace"
	case *loop:
		return "LoopContext"
	case blank:
		return "Undefined"
	case omitted:
		return "_OmitType"
	}
	return "UndefinedMarker"
}

func truthy(v any) bool {
	switch v := defined(v).(type) {
	case nil, blank:
		return false
	case bool:
		return v
	case int64:
		return v != 0
	case float64:
		return v != 0
	case string:
		return v != ""
	case *list:
		return len(v.items) > 0
	case *dict:
		return v.size() > 0
	}
	return true
}

func (s *state) equal(a, b any) bool {
	s.spend(1)
	if a, b = defined(a), defined(b); isNumber(a) && isNumber(b) {
		order, ordered := compareNumbers(a, b)
		return ordered && order == 0
	}
	switch a := a.(type) {
	case string:
		s.scan(a)
	case *list:
		defer s.descend().ascend()
		b, ok := b.(*list)
		return ok && sameKind(a, b) && len(a.items) == len(b.items) && slices.EqualFunc(a.all(), b.all(), s.equal)
	case *dict:
		defer s.descend().ascend()
		b, ok := b.(*dict)
		return ok && a.size() == b.size() && !slices.ContainsFunc(a.keys(), func(key any) bool {
			return !b.has(key) || !s.equal(a.at(key), b.at(key))
		})
	}
	return a == b
}

func sameKind(a, b *list) bool { return a.kind == b.kind || a.isTuple() && b.isTuple() }

func (s *state) compare(a, b any) int {
	s.spend(1)
	if a, b = defined(a), defined(b); isNumber(a) && isNumber(b) {
		order, _ := compareNumbers(a, b)
		return order
	}
	switch a := a.(type) {
	case string:
		if b, ok := b.(string); ok {
			s.scan(a)
			return strings.Compare(a, b)
		}
	case *list:
		if b, ok := b.(*list); ok && sameKind(a, b) {
			defer s.descend().ascend()
			for i := range min(len(a.items), len(b.items)) {
				if !s.equal(a.at(i), b.at(i)) {
					return s.compare(a.at(i), b.at(i))
				}
			}
			return cmp.Compare(len(a.items), len(b.items))
		}
	}
	panic(failf("%s and %s cannot be put in order", typeName(a), typeName(b)))
}

// holds evaluates a comparison.
func (s *state) holds(a any, operator string, b any) bool {
	switch operator {
	case "==", "!=":
		return s.equal(a, b) == (operator == "==")
	case "in", "not in":
		return s.contains(b, a) == (operator == "in")
	}
	return ordered(s.compare(a, b), operator) && !isNaN(a) && !isNaN(b)
}

func isNaN(v any) bool {
	f, ok := v.(float64)
	return ok && math.IsNaN(f)
}

// ordered reports whether the result of a three-way comparison satisfies operator.
func ordered(order int, operator string) bool {
	switch operator {
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	case ">=":
		return order >= 0
	case "!=":
		return order != 0
	}
	return order == 0
}

func (s *state) contains(container, item any) bool {
	switch container := defined(container).(type) {
	case string:
		part, ok := defined(item).(string)
		if !ok {
			panic(failf("'in' a string needs a string on its left, not %s", typeName(item)))
		}
		s.scan(container)
		return strings.Contains(container, part)
	case *dict:
		return container.has(item)
	case *list:
		return s.indexOf(container, item) >= 0
	}
	panic(failf("'in' cannot search a value of type %s", typeName(container)))
}

func (s *state) indexOf(l *list, item any) int {
	wanted, wantsText := item.(string)
	s.spend(len(l.items) * (1 + len(wanted)/256) / bytesPerStep)
	for i, candidate := range l.items {
		// Host names are looked up in long groups, often inside a loop over hosts.
		if text, ok := candidate.(string); ok && wantsText {
			if text == wanted {
				return i
			}
		} else if s.equal(l.at(i), item) {
			return i
		}
	}
	return -1
}

func (s *state) operate(a any, operator string, b any) any {
	if operator == "~" {
		return s.join([]any{a, b}, "")
	}
	if format, ok := a.(string); ok && operator == "%" {
		return s.percentFormat(format, defined(b))
	}
	a, b = defined(a), defined(b)
	var result any
	switch {
	case isNumber(a) && isNumber(b):
		result = s.arithmetic(a, operator, b)
	case operator == "+":
		result = s.concatenate(a, b)
	case operator == "*" && isNumber(a):
		result = s.repeat(b, a)
	case operator == "*":
		result = s.repeat(a, b)
	}
	if result == nil {
		panic(failf("the operator '%s' cannot combine %s and %s", operator, typeName(a), typeName(b)))
	}
	return result
}

// concatenate and repeat return nil for operands that they cannot take.
func (s *state) concatenate(a, b any) any {
	switch a := a.(type) {
	case string:
		if b, ok := b.(string); ok {
			s.reserveText(len(a) + len(b))
			return a + b
		}
	case *list:
		if b, ok := b.(*list); ok && sameKind(a, b) && a.kind != rangeList {
			return s.listLike(a, slices.Concat(a.items, b.items))
		}
	}
	return nil
}

func (s *state) repeat(v, factor any) any {
	count, ok := smallInteger(factor)
	if !ok {
		return nil
	}
	switch v := v.(type) {
	case string:
		return s.repeatText(v, count)
	case *list:
		if v.kind == rangeList {
			return nil
		}
		checkItemCount(times(len(v.items), count))
		return s.listLike(v, slices.Repeat(v.items, min(max(count, 0), maxItems)))
	}
	return nil
}

func (s *state) listLike(model *list, items []any) *list {
	if model.isTuple() {
		return s.newTuple(items...)
	}
	return s.newList(items)
}

func (s *state) repeatText(text string, count int) string {
	s.reserveText(times(len(text), count))
	return strings.Repeat(text, max(count, 0))
}
