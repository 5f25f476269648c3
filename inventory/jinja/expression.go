package jinja

import (
	"strings"
	"unicode/utf8"

	"github.com/drover-rke2/drover/internal/pick"
)

func constant(v any) expression { return func(*state) any { return v } }

// eval counts a step. It also bounds the stack, which long chains of
// operators deepen without any nesting that the parser sees.
func (s *state) eval(e expression) any {
	const maxChain = 20_000
	s.spend(1)
	if s.chain++; s.chain > maxChain {
		panic(limitf("the template chains more than %d operations", maxChain))
	}
	v := e(s)
	s.chain--
	return v
}

func variable(name string) expression {
	var key any = name
	return func(s *state) any {
		for f := s.frame; f != nil; f = f.parent {
			if s.spend(1); f.names.Len() > 0 {
				if v, ok := f.names.Get(key); ok {
					return v
				}
			}
		}
		if v, ok := s.vars.get(key); ok {
			return v
		}
		if f, ok := globals[name]; ok {
			return f
		}
		if name == "omit" {
			return omit
		}
		return undefined{&UndefinedError{Name: name, Reason: "'" + name + "' is undefined"}}
	}
}

func listLiteral(kind listKind, items []expression) expression {
	return func(s *state) any {
		l := s.newList(pick.Map(items, s.eval))
		l.kind = kind
		return l
	}
}

func dictLiteral(keys, values []expression) expression {
	return func(s *state) any {
		d := s.newDict()
		for i, key := range keys {
			d.set(s.eval(key), s.eval(values[i]))
		}
		return d
	}
}

func conditional(condition, then, otherwise expression) expression {
	return func(s *state) any {
		if truthy(s.eval(condition)) {
			return s.eval(then)
		}
		return s.eval(otherwise)
	}
}

// shortCircuit is 'or' when it stops on true, and 'and' when it stops on false.
func shortCircuit(stopOn bool, left, right expression) expression {
	return func(s *state) any {
		if v := s.eval(left); truthy(v) == stopOn {
			return v
		}
		return s.eval(right)
	}
}

func negation(value expression) expression {
	return func(s *state) any { return !truthy(s.eval(value)) }
}

func comparisonChain(operators []string, operands []expression) expression {
	return func(s *state) any {
		left := s.eval(operands[0])
		for i, operator := range operators {
			right := s.eval(operands[i+1])
			if !s.holds(left, operator, right) {
				return false
			}
			left = right
		}
		return true
	}
}

func binaryOperation(operator string, left, right expression) expression {
	return func(s *state) any { return s.operate(s.eval(left), operator, s.eval(right)) }
}

func signed(sign string, value expression) expression {
	factor := int64(1)
	if sign == "-" {
		factor = -1
	}
	return func(s *state) any {
		v := defined(s.eval(value))
		if !isNumber(v) {
			panic(failf("the sign '%s' needs a number, not %s", sign, typeName(v)))
		}
		return s.operate(v, "*", factor)
	}
}

func attribute(owner expression, name string) expression {
	return func(s *state) any { return s.attribute(s.eval(owner), name) }
}

func subscript(owner, key expression) expression {
	return func(s *state) any { return s.item(s.eval(owner), s.eval(key)) }
}

// attribute is a.b: a method wins over a key of the same name.
func (s *state) attribute(owner any, name string) any {
	if method := findMethod(owner, name); method != nil {
		return method
	}
	return s.item(owner, name)
}

// item is a[b]: a key wins over a method of the same name.
func (s *state) item(owner, key any) any {
	if isUndefined(owner) {
		return owner
	}
	if v, ok := s.member(owner, defined(key)); ok {
		return v
	}
	const messageCost = 8
	s.spend(messageCost)
	if name, ok := key.(string); ok {
		if method := findMethod(owner, name); method != nil {
			return method
		}
		return undefinedf("a value of type %s has no attribute %s", typeName(owner), s.show(key))
	}
	return undefinedf("a value of type %s has no element %s", typeName(owner), s.show(key))
}

func (s *state) member(owner, key any) (any, bool) {
	name, _ := key.(string)
	switch owner := owner.(type) {
	case *dict:
		if isScalar(key) {
			return owner.get(key)
		}
	case *namespace:
		return owner.names.get(name)
	case *loop:
		return owner.attribute(name)
	case *list:
		if field, ok := groupFields[name]; ok && owner.kind == groupList {
			return owner.at(field), true
		}
		if i, ok := position(key, len(owner.items)); ok {
			return owner.at(i), true
		}
	case string:
		s.scan(owner)
		if i, ok := position(key, utf8.RuneCountInString(owner)); ok {
			return string(s.runes(owner)[i]), true
		}
	}
	return nil, false
}

var groupFields = map[string]int{"grouper": 0, "list": 1}

// position resolves an index that may count from the end.
func position(index any, length int) (int, bool) {
	i, ok := smallInteger(index)
	if i < 0 {
		i += length
	}
	return i, ok && i >= 0 && i < length
}

func (s *state) runes(text string) []rune {
	s.build(len(text) * 4)
	return []rune(text)
}

func sliceOf(owner expression, bounds [3]expression) expression {
	return func(s *state) any {
		v := s.eval(owner)
		if isUndefined(v) {
			return v
		}
		return s.slice(v, s.eval(bounds[0]), s.eval(bounds[1]), s.eval(bounds[2]))
	}
}

func (s *state) slice(v, start, stop, step any) any {
	switch v := v.(type) {
	case string:
		s.scan(v)
		return string(sliced(s.runes(v), start, stop, step))
	case *list:
		out := s.newList(sliced(v.items, start, stop, step))
		out.kind = v.kind
		if v.kind == groupList {
			out.kind = tupleList
		}
		return out
	}
	panic(failf("a value of type %s cannot be sliced", typeName(v)))
}

func sliced[T any](items []T, start, stop, step any) []T {
	length, by := len(items), sliceBound(step, 1)
	if by == 0 {
		panic(failf("the step of a slice cannot be zero"))
	}
	low, high := 0, length
	from, to := 0, length
	if by < 0 {
		low, high = -1, length-1
		from, to = length, -length-1
	}
	clamp := func(i int) int {
		if i < 0 {
			i += length
		}
		return min(max(i, low), high)
	}
	from, to = clamp(sliceBound(start, from)), clamp(sliceBound(stop, to))
	out := make([]T, 0, max((to-from)/by+1, 0))
	for i := from; by > 0 && i < to || by < 0 && i > to; i += by {
		out = append(out, items[i])
	}
	return out
}

func sliceBound(v any, unset int) int {
	if defined(v) == nil {
		return unset
	}
	i, ok := smallInteger(v)
	if !ok {
		panic(failf("the bounds of a slice must be integers, not %s", typeName(v)))
	}
	return i
}

func findMethod(owner any, name string) *function {
	var (
		methods     map[string]*function
		unsupported string
	)
	switch owner := owner.(type) {
	case string:
		methods, unsupported = methodsOfText, " encode casefold expandtabs format_map isidentifier isprintable istitle maketrans translate "
	case *dict:
		methods, unsupported = methodsOfDict, " fromkeys popitem "
	case *list:
		if methods = methodsOfList; owner.kind != plainList && name != "index" && name != "count" {
			return nil
		}
	case *loop:
		methods = methodsOfLoop
	case bool, int64, float64:
		unsupported = " real imag numerator denominator conjugate bit_length bit_count to_bytes is_integer as_integer_ratio hex" +
			" __and__ __or__ __xor__ __lshift__ __rshift__ "
	}
	if method, ok := methods[name]; ok {
		bound := *method
		bound.receiver = owner
		return &bound
	}
	if !strings.Contains(name, " ") && strings.Contains(unsupported, " "+name+" ") {
		return unsupportedFunction("method", name)
	}
	return nil
}
