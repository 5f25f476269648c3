package jinja

import (
	"slices"
	"strings"
	"unicode"
)

var valueTests = table{
	"defined":             predicate(func(v any) bool { return !isAbsent(v) }),
	"undefined":           predicate(isAbsent),
	"none":                predicate(func(v any) bool { return v == nil }),
	"true":                predicate(func(v any) bool { return v == true }),
	"false":               predicate(func(v any) bool { return v == false }),
	"nan isnan":           predicate(isNaN),
	"number":              predicate(isNumber),
	"boolean":             typeTest("bool"),
	"integer":             typeTest("int"),
	"float":               typeTest("float"),
	"string":              typeTest("str"),
	"mapping":             typeTest("dict"),
	"callable":            typeTest("function", "method", "macro"),
	"sequence iterable":   typeTest("str", "dict", "list", "tuple", "GroupTuple", "range"),
	"eq equalto ==":       comparisonTest("=="),
	"ne !=":               comparisonTest("!="),
	"lt lessthan <":       comparisonTest("<"),
	"le <=":               comparisonTest("<="),
	"gt greaterthan >":    comparisonTest(">"),
	"ge >=":               comparisonTest(">="),
	"in":                  {"seq", func(c *call) any { return c.contains(c.get("seq"), c.in) }},
	"contains":            {"value", func(c *call) any { return c.contains(c.in, c.get("value")) }},
	"subset issubset":     {"b", func(c *call) any { return c.isSubset(c.in, c.get("b")) }},
	"superset issuperset": {"b", func(c *call) any { return c.isSubset(c.get("b"), c.in) }},
	"sameas": {"other", func(c *call) any {
		switch other := c.get("other").(type) {
		case nil, bool:
			return c.in == other
		}
		panic(c.failf("is supported only with true, false and none"))
	}},
	"even":        {"", func(c *call) any { return c.equal(c.operate(c.in, "%", int64(2)), int64(0)) }},
	"odd":         {"", func(c *call) any { return c.equal(c.operate(c.in, "%", int64(2)), int64(1)) }},
	"divisibleby": {"num", func(c *call) any { return c.equal(c.operate(c.in, "%", c.get("num")), int64(0)) }},
	"lower":       {"", func(c *call) any { return hasOnlyCase(c.str(c.in), unicode.IsLower) }},
	"upper":       {"", func(c *call) any { return hasOnlyCase(c.str(c.in), unicode.IsUpper) }},
	"any":         {"", func(c *call) any { return slices.ContainsFunc(c.inItems(), truthy) }},
	"all":         {"", func(c *call) any { return !slices.ContainsFunc(c.inItems(), func(v any) bool { return !truthy(v) }) }},
	"truthy":      {"convert_bool?", func(c *call) any { return c.isTruthy() }},
	"falsy":       {"convert_bool?", func(c *call) any { return !c.isTruthy() }},
}

// isAbsent raises the error of a value that exists but could not be computed.
func isAbsent(v any) bool {
	if isMissing(v) || v == (blank{}) {
		return true
	}
	defined(v)
	return false
}

func predicate(holds func(any) bool) builtin {
	return builtin{"", func(c *call) any { return holds(c.in) }}
}

func typeTest(names ...string) builtin {
	return predicate(func(v any) bool { return slices.Contains(names, typeName(v)) })
}

func comparisonTest(operator string) builtin {
	return builtin{"other", func(c *call) any { return c.holds(c.in, operator, c.get("other")) }}
}

func (s *state) isSubset(part, whole any) bool {
	members := valueSet{s: s}
	for _, item := range s.iterate(whole) {
		members.add(item)
	}
	return !slices.ContainsFunc(s.iterate(part), func(item any) bool { return !members.has(item) })
}

func (c *call) isTruthy() bool {
	if text, ok := c.in.(string); ok && c.flag("convert_bool") &&
		slices.Contains([]string{"n", "no", "off", "0", "false", "f"}, strings.ToLower(strings.TrimSpace(text))) {
		return false
	}
	return truthy(c.in)
}
