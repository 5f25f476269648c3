package jinja

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode"
)

// textBuilder is a strings.Builder under the limits of a render.
type textBuilder struct {
	s *state
	strings.Builder
}

func (b *textBuilder) add(parts ...string) {
	for _, part := range parts {
		checkTextSize(b.Len() + len(part))
		b.s.build(len(part))
		b.WriteString(part)
	}
}

func (s *state) join(items []any, separator string) string {
	b := textBuilder{s: s}
	for i, item := range items {
		b.separate(i, separator)
		b.add(s.str(item))
	}
	return b.String()
}

// str is Python's str().
func (s *state) str(v any) string {
	if text, ok := v.(string); ok {
		return text
	}
	return s.repr(v)
}

// repr is Python's repr().
func (s *state) repr(v any) string {
	b := textBuilder{s: s}
	b.repr(v)
	return b.String()
}

func (b *textBuilder) repr(v any) {
	defer b.s.descend().ascend()
	switch v := defined(v).(type) {
	case nil:
		b.add("None")
	case bool:
		if v {
			b.add("True")
		} else {
			b.add("False")
		}
	case int64:
		b.add(strconv.FormatInt(v, 10))
	case *big.Int:
		b.s.spend(v.BitLen() / bytesPerStep)
		b.add(v.String())
	case float64:
		b.add(floatRepr(v))
	case string:
		b.s.scan(v)
		b.quoted(v)
	case *list:
		b.listRepr(v)
	case *dict:
		b.add("{")
		for i, key := range v.keys() {
			b.separate(i, ", ")
			b.repr(key)
			b.add(": ")
			b.repr(v.at(key))
		}
		b.add("}")
	case blank:
	case omitted:
		panic(failf("'omit' cannot be part of a text"))
	default:
		panic(failf("a %s cannot be part of a text", typeName(v)))
	}
}

func (b *textBuilder) separate(index int, separator string) {
	if index > 0 {
		b.add(separator)
	}
}

func (b *textBuilder) listRepr(l *list) {
	opener, closer := "[", "]"
	switch {
	case l.kind == rangeList:
		panic(failf("a range cannot be part of a text: add '| list'"))
	case l.isTuple() && len(l.items) == 1:
		opener, closer = "(", ",)"
	case l.isTuple():
		opener, closer = "(", ")"
	}
	b.add(opener)
	for i, item := range l.all() {
		b.separate(i, ", ")
		b.repr(item)
	}
	b.add(closer)
}

var reprEscapes = map[rune]string{'\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`}

func (b *textBuilder) quoted(text string) {
	quote := '\''
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		quote = '"'
	}
	b.add(string(quote))
	b.escaped(text, func(r rune) string {
		switch {
		case r == quote:
			return `\` + string(r)
		case r != '\\' && unicode.IsPrint(r):
			return ""
		case reprEscapes[r] != "":
			return reprEscapes[r]
		}
		return hexEscape(r, "x")
	})
	b.add(string(quote))
}

// escaped adds text, with each rune for which escape has an answer replaced by it.
func (b *textBuilder) escaped(text string, escape func(rune) string) {
	for _, r := range text {
		if e := escape(r); e != "" {
			b.s.spend(1)
			b.add(e)
		} else {
			b.add(string(r))
		}
	}
}

// hexEscape spells r as Python and YAML do. verb is "x" or "X".
func hexEscape(r rune, verb string) string {
	switch {
	case r <= 0xff:
		return fmt.Sprintf(`\x%02`+verb, r)
	case r <= 0xffff:
		return fmt.Sprintf(`\u%04`+verb, r)
	}
	return fmt.Sprintf(`\U%08`+verb, r)
}

func floatRepr(f float64) string {
	switch size := math.Abs(f); {
	case !isFinite(f):
		return strings.ToLower(strings.TrimPrefix(fmt.Sprint(f), "+"))
	case size >= 1e16 || size < 1e-4 && size > 0:
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

// isSpace is Python's str.isspace, which also counts the ASCII separators.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f }
