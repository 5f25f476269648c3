package jinja

import (
	"cmp"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// formatSpec is what a % conversion and a {} field have in common.
type formatSpec struct {
	fill, align, sign, grouping, verb string
	alternate                         bool
	width, precision                  int // precision is -1 when unset
}

var (
	percentField = regexp.MustCompile(`^(?s)(?:\(([^)]*)\))?([-+ #0]*)(\d*)(\.\d*)?[hlL]?(.?)`)
	braceSpec    = regexp.MustCompile(`^(?s)(?:(.)?([<>^=]))?([-+ ]?)(#?)(0?)(\d*)([,_]?)(\.\d+)?([a-zA-Z%]?)$`)
	braceField   = regexp.MustCompile(`^\{([^{}!:.\[]*)((?:\.\w+|\[[^\]]+\])*)(?:!([sr]))?(?::((?:[^{}]|\{[^{}]*\})*))?\}`)
	braceStep    = regexp.MustCompile(`\.(\w+)|\[([^\]]+)\]`)
)

// fieldCost is the steps that matching one of the patterns above is worth.
const fieldCost = 12

func (s *state) sizedSpec(width, precision string) formatSpec {
	size := func(digits string) int {
		n, _ := strconv.ParseInt(digits, 10, 32) // no digits give 0, too many the largest value
		s.reserveText(int(n))
		return int(n)
	}
	spec := formatSpec{fill: " ", width: size(width), precision: -1}
	if precision != "" {
		spec.precision = size(precision[1:])
	}
	return spec
}

// percentFormat is Python's format % operand.
func (s *state) percentFormat(format string, operand any) string {
	values := []any{operand}
	if l, ok := operand.(*list); ok && l.isTuple() {
		values = l.all()
	}
	b := textBuilder{s: s}
	for {
		literal, rest, found := strings.Cut(format, "%")
		if b.add(literal); !found {
			break
		}
		m := percentField.FindStringSubmatch(rest)
		s.spend(fieldCost + len(m[0]))
		format = rest[len(m[0]):]
		switch {
		case m[0] == "%":
			b.add("%")
		case strings.HasPrefix(rest, "("):
			v, ok := s.member(operand, m[1])
			if !ok {
				panic(failf("the format needs a dict with the key %s", s.show(m[1])))
			}
			b.add(s.percentConversion(m[2:], v))
		case len(values) == 0:
			panic(failf("the format has more fields than values"))
		default:
			b.add(s.percentConversion(m[2:], values[0]))
			values = values[1:]
		}
	}
	if kind := typeName(operand); len(values) > 0 && kind != "dict" && kind != "list" {
		panic(failf("the format has fewer fields than values"))
	}
	return b.String()
}

// percentConversion takes a field's flags, width, precision and verb.
func (s *state) percentConversion(field []string, v any) string {
	flags, spec := field[0], s.sizedSpec(field[1], field[2])
	spec.verb, spec.align, spec.alternate = field[3], ">", strings.Contains(flags, "#")
	if strings.Contains(flags, "-") {
		spec.align = "<"
	}
	switch spec.verb {
	case "s":
		return s.formatText(s.str(v), spec)
	case "r":
		return s.formatText(s.repr(v), spec)
	case "c":
		if code, ok := v.(int64); ok && code >= 0 && code <= utf8.MaxRune {
			v = string(rune(code))
		}
		if text, ok := v.(string); ok && utf8.RuneCountInString(text) == 1 {
			return s.formatText(text, spec)
		}
	case "d", "i", "u":
		if f, ok := v.(float64); ok {
			v = truncate(f)
		}
		spec.verb = "d"
	case "x", "X", "o", "e", "E", "f", "F", "g", "G":
	default:
		panic(failf("the format %s is not supported", s.show("%"+spec.verb)))
	}
	if strings.Contains(flags, "0") && spec.align != "<" {
		spec.fill, spec.align = "0", "="
	}
	for _, sign := range []string{" ", "+"} {
		if strings.Contains(flags, sign) {
			spec.sign = sign
		}
	}
	return s.formatNumber(v, spec)
}

// braceFormatter is Python's str.format.
type braceFormatter struct {
	*call
	nextIndex int
}

func (f *braceFormatter) format(format string) string {
	b := textBuilder{s: f.state}
	for {
		at := strings.IndexAny(format, "{}")
		if at < 0 {
			b.add(format)
			return b.String()
		}
		b.add(format[:at])
		format = format[at:]
		if strings.HasPrefix(format, "{{") || strings.HasPrefix(format, "}}") {
			b.add(format[:1])
			format = format[2:]
			continue
		}
		m := braceField.FindStringSubmatch(format)
		if m == nil {
			panic(f.failf("cannot read the field at %s", f.show(format)))
		}
		f.spend(2*fieldCost + len(m[0]))
		v := f.field(m[1], m[2])
		switch m[3] {
		case "s":
			v = f.str(v)
		case "r":
			v = f.repr(v)
		}
		b.add(f.formatValue(v, f.format(m[4])))
		format = format[len(m[0]):]
	}
}

func (f *braceFormatter) field(name, path string) any {
	if name == "" {
		name = strconv.Itoa(f.nextIndex)
		f.nextIndex++
	}
	v, ok := f.named.Get(name)
	if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(f.rest) {
		v, ok = f.rest[i], true
	}
	if !ok {
		panic(f.failf("has no value for the field %s", f.show(name)))
	}
	for _, step := range braceStep.FindAllStringSubmatch(path, -1) {
		v = f.item(v, pathKey(step[1]+step[2]))
	}
	return v
}

func (s *state) formatValue(v any, text string) string {
	if text == "" {
		return s.str(v)
	}
	m := braceSpec.FindStringSubmatch(text)
	if m == nil {
		panic(failf("the format %s is not supported", s.show(text)))
	}
	spec := s.sizedSpec(m[6], m[8])
	spec.align, spec.sign, spec.alternate, spec.grouping, spec.verb = m[2], strings.Trim(m[3], "-"), m[4] != "", m[7], m[9]
	spec.fill = cmp.Or(m[1], m[5], " ")
	if str, ok := v.(string); ok && cmp.Or(spec.verb, "s") == "s" && m[3]+m[4]+m[7] == "" && spec.align != "=" {
		spec.align = cmp.Or(spec.align, "<")
		return s.formatText(str, spec)
	}
	if m[5] != "" {
		spec.align = cmp.Or(spec.align, "=")
	}
	if spec.grouping != "" && (spec.fill == "0" || strings.ContainsAny(spec.verb, "bxXo")) {
		panic(failf("the format %s is not supported", s.show(text)))
	}
	return s.formatNumber(v, spec)
}

func (s *state) formatText(text string, spec formatSpec) string {
	if spec.precision >= 0 && spec.precision < len(text) {
		runes := s.runes(text)
		text = string(runes[:min(spec.precision, len(runes))])
	}
	return s.pad("", text, spec)
}

func (s *state) pad(sign, text string, spec formatSpec) string {
	missing := spec.width - len(sign) - utf8.RuneCountInString(text)
	switch spec.align {
	case "<":
		return sign + text + s.repeatText(spec.fill, missing)
	case "^":
		return s.repeatText(spec.fill, missing/2) + sign + text + s.repeatText(spec.fill, missing-missing/2)
	case "=":
		return sign + s.repeatText(spec.fill, missing) + text
	}
	return s.repeatText(spec.fill, missing) + sign + text
}

var verbBases = map[string]int{"": 10, "d": 10, "b": 2, "o": 8, "x": 16, "X": 16}

func (s *state) formatNumber(v any, spec formatSpec) string {
	var digits string
	sign := spec.sign
	switch base := verbBases[spec.verb]; {
	case isInteger(v) && base != 0:
		n := toBig(v)
		s.spend(n.BitLen() / bytesPerStep)
		digits = new(big.Int).Abs(n).Text(base)
		digits = s.repeatText("0", spec.precision-len(digits)) + digits
		if n.Sign() < 0 {
			sign = "-"
		}
		if spec.alternate && base != 10 {
			sign += "0" + spec.verb
		}
	case isNumber(defined(v)) && strings.Trim(spec.verb, "eEfFgG%") == "" && !spec.alternate && (spec.verb != "" || spec.precision < 0):
		f := toFloat(v)
		s.spend(max(spec.precision, 0) + fieldCost)
		digits = floatDigits(math.Abs(f), strings.ToLower(spec.verb), spec.precision)
		if math.Signbit(f) {
			sign = "-"
		}
	default:
		panic(failf("the format %s is not supported for %s", s.show(spec.verb), typeName(v)))
	}
	if spec.verb != strings.ToLower(spec.verb) {
		digits = strings.ToUpper(digits)
	}
	if spec.grouping != "" {
		for at := len(digits) - len(strings.TrimLeft(digits, "0123456789")) - 3; at > 0; at -= 3 {
			digits = digits[:at] + spec.grouping + digits[at:]
			s.scan(digits)
		}
	}
	return s.pad(sign, digits, spec)
}

func floatDigits(f float64, verb string, precision int) string {
	if precision < 0 {
		precision = 6
	}
	switch {
	case verb == "%":
		return floatDigits(f*100, "f", precision) + "%"
	case verb == "" || !isFinite(f):
		return floatRepr(f)
	case verb == "g":
		precision = max(precision, 1)
	}
	return strconv.FormatFloat(f, verb[0], precision, 64)
}
