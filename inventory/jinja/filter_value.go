package jinja

import (
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

var valueFilters = table{
	"default d": {"default_value? boolean?", func(c *call) any {
		onFalse := as[bool](c, "true or false as its second argument", c.or("boolean", false))
		if isMissing(c.in) || onFalse && !truthy(c.in) {
			return c.or("default_value", "")
		}
		return c.in
	}},
	"mandatory": {"msg?", func(c *call) any {
		if !isMissing(c.in) {
			return c.in
		}
		if c.get("msg") != nil && !c.secret {
			panic(failf("%s", c.str(c.get("msg"))))
		}
		panic(failf("a mandatory value is missing: %s", c.in.(undefined).err.Error()))
	}},
	"ternary": {"true_val false_val none_val?", func(c *call) any {
		switch {
		case c.in == nil && c.get("none_val") != nil:
			return c.get("none_val")
		case truthy(c.in):
			return c.get("true_val")
		}
		return c.get("false_val")
	}},
	"bool": {"", func(c *call) any {
		if text, ok := c.in.(string); ok {
			return slices.Contains([]string{"yes", "on", "true", "1"}, strings.ToLower(text))
		}
		return c.equal(c.in, true)
	}},
	"string":     {"", func(c *call) any { return c.str(c.in) }},
	"type_debug": {"", func(c *call) any { return typeName(c.in) }},
	"length count": {"", func(c *call) any {
		switch v := c.in.(type) {
		case string:
			return int64(utf8.RuneCountInString(v))
		case *dict:
			return int64(v.size())
		case blank:
			return int64(0)
		}
		return int64(len(c.asList(c.in).items))
	}},
}

var numberFilters = table{
	"int": {"default? base?", func(c *call) any {
		if isInteger(c.in) {
			return fromBig(toBig(c.in))
		}
		if text, ok := c.in.(string); ok {
			c.spend(len(text))
			if n, ok := parseInteger(text, c.integer("base", 10)); ok {
				return n
			}
		}
		if f, ok := c.readFloat(c.in); ok && isFinite(f) {
			return truncate(f)
		}
		return c.or("default", int64(0))
	}},
	"float": {"default?", func(c *call) any {
		if f, ok := c.readFloat(c.in); ok {
			return f
		}
		return c.or("default", 0.0)
	}},
	"abs": {"", func(c *call) any {
		if isInteger(c.in) {
			return fromBig(new(big.Int).Abs(toBig(c.in)))
		}
		return math.Abs(c.asFloat(c.in))
	}},
	"round": {"precision? method?", round},
	"pow":   {"y", func(c *call) any { return realResult(math.Pow(c.asFloat(c.in), c.asFloat(c.get("y")))) }},
	"root": {"base?", func(c *call) any {
		if c.asFloat(c.or("base", 2.0)) != 2 { // Go's Pow makes the cube root of 27 less than 3
			panic(c.failf("supports only square roots"))
		}
		return realResult(math.Sqrt(c.asFloat(c.in)))
	}},
	"log": {"base?", func(c *call) any {
		x, base := c.asFloat(c.in), c.asFloat(c.or("base", math.E))
		if base != 10 {
			return realResult(math.Log(x) / math.Log(base))
		}
		if whole := math.Round(realResult(math.Log10(x))); math.Pow10(int(whole)) == x {
			return whole
		}
		return math.Log10(x)
	}},
	"human_readable": {"isbits? unit?", humanReadable},
	"human_to_bytes": {"default_unit? isbits?", humanToBytes},
}

func (s *state) readFloat(v any) (float64, bool) {
	if text, ok := v.(string); ok {
		s.spend(len(text))
		return parseFloat(text)
	}
	if !isNumber(v) {
		return 0, false
	}
	return toFloat(v), true
}

func round(c *call) any {
	const mostDigits = 300
	f, precision := c.asFloat(c.in), min(max(c.integer("precision", 0), -mostDigits), mostDigits)
	scale := math.Pow10(precision)
	switch c.choice("method", "common", "ceil", "floor") {
	case "ceil":
		return toFloat(truncate(math.Ceil(f*scale))) / scale
	case "floor":
		return toFloat(truncate(math.Floor(f*scale))) / scale
	}
	switch {
	case precision < 0:
		f = math.RoundToEven(f/math.Pow10(-precision)) * math.Pow10(-precision)
	case isInteger(c.in):
		return fromBig(toBig(c.in))
	default:
		c.spend(fieldCost + precision)
		f, _ = strconv.ParseFloat(strconv.FormatFloat(f, 'f', precision, 64), 64)
	}
	if isInteger(c.in) {
		return truncate(f)
	}
	return f
}

// sizeUnits are the powers of 1024.
const sizeUnits = "BKMGTPEZY"

func humanReadable(c *call) any {
	size, power := c.asFloat(c.in), len(sizeUnits)-1
	for ; power > 0; power-- {
		if unit := c.get("unit"); unit == nil && size >= math.Ldexp(1, 10*power) ||
			unit != nil && strings.HasPrefix(strings.ToUpper(c.asText(unit)), sizeUnits[power:power+1]) {
			break
		}
	}
	suffix := "Bytes"
	if c.flag("isbits") {
		suffix = "bits"
	}
	if power > 0 {
		suffix = sizeUnits[power:power+1] + suffix[:1]
	}
	return floatDigits(math.Ldexp(size, -10*power), "f", 2) + " " + suffix
}

var (
	sizeSyntax   = regexp.MustCompile(`^([0-9]*\.?[0-9]+)\s*([A-Za-z]*)\s*$`)
	sizePrefixes = []string{"", "kilo", "mega", "giga", "tera", "peta", "exa", "zetta", "yotta"}
)

func humanToBytes(c *call) any {
	c.spend(fieldCost + len(c.str(c.in)))
	m := sizeSyntax.FindStringSubmatch(c.str(c.in))
	if m == nil {
		panic(c.failf("cannot read %s as a size", c.show(c.in)))
	}
	size, _ := parseFloat(m[1])
	unit := m[2]
	if unit == "" && c.flag("default_unit") {
		unit = c.text("default_unit", "")
	}
	if unit != "" {
		letter, word := "B", "byte"
		if c.flag("isbits") {
			letter, word = "b", "bit"
		}
		power := strings.Index(sizeUnits, strings.ToUpper(unit[:1]))
		if power < 0 || len(unit) > 1 && unit != sizeUnits[power:power+1]+letter && strings.ToLower(unit) != sizePrefixes[power]+word {
			panic(c.failf("does not know the unit %s", c.show(unit)))
		}
		size = math.Ldexp(size, 10*power)
	}
	return truncate(math.RoundToEven(size))
}
