package inventory

import (
	"bufio"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/inventory/jinja"
)

// formatted is JSON that is written as it is.
type formatted []byte

// deferred is built only when it is written, so that one host's variables are in memory at a time.
type deferred func() any

// jsonFormat writes raw and rendered values as Python's json module does, with sorted keys.
type jsonFormat struct {
	showSecrets, masking bool
	indent               string
	// spill takes the text so far before each deferred value.
	spill *bufio.Writer
}

func (f jsonFormat) append(out []byte, value any, depth int) []byte {
	switch value := value.(type) {
	case formatted:
		return append(out, value...)
	case deferred:
		_, _ = f.spill.Write(out)
		return f.append(out[:0], value(), depth)
	case jinja.Secret:
		f.masking = !f.showSecrets
		return f.append(out, value.Value, depth)
	case []any:
		return f.appendItems(out, "[]", len(value), depth, func(out []byte, i int) []byte { return f.append(out, value[i], depth+1) })
	case *jinja.Dict:
		var m mapping
		for key, item := range value.All() {
			m = append(m, entry{key: key, value: item})
		}
		return f.append(out, m, depth)
	case mapping:
		sorted := value
		if !slices.IsSortedFunc(value, byJSONKey) {
			sorted = slices.SortedFunc(slices.Values(value), byJSONKey)
		}
		return f.appendItems(out, "{}", len(sorted), depth, func(out []byte, i int) []byte {
			return f.append(append(appendJSONString(out, scalarText(sorted[i].key)), ": "...), sorted[i].value, depth+1)
		})
	}
	if f.masking {
		return appendJSONString(out, Mask)
	}
	switch value := value.(type) {
	case *sealed:
		return f.append(out, mapping{{key: jsonVaultKey, value: value.envelope}}, depth)
	case unsafeText:
		return f.append(out, mapping{{key: jsonUnsafeKey, value: string(value)}}, depth)
	case *template:
		return appendJSONString(out, value.text)
	case string:
		return appendJSONString(out, value)
	case float64:
		if math.IsNaN(value) || math.IsInf(value, 0) {
			// Python writes these bare, which is not JSON.
			return appendJSONString(out, floatText(value))
		}
	}
	return append(out, scalarText(value)...)
}

func byJSONKey(a, b entry) int {
	first, firstIsNumber := a.key.(int64)
	second, secondIsNumber := b.key.(int64)
	if firstIsNumber && secondIsNumber {
		return cmp.Compare(first, second)
	}
	return byKey(a, b)
}

func (f jsonFormat) appendItems(out []byte, brackets string, count, depth int, item func(out []byte, i int) []byte) []byte {
	out = append(out, brackets[0])
	for i := range count {
		if i > 0 {
			out = append(out, ',')
		}
		if i > 0 && f.indent == "" {
			out = append(out, ' ')
		}
		out = item(f.appendBreak(out, depth+1), i)
	}
	if count > 0 {
		out = f.appendBreak(out, depth)
	}
	return append(out, brackets[1])
}

func (f jsonFormat) appendBreak(out []byte, depth int) []byte {
	if f.indent == "" {
		return out
	}
	out = append(out, '\n')
	for range depth {
		out = append(out, f.indent...)
	}
	return out
}

func appendJSONString(out []byte, text string) []byte {
	out = append(out, '"')
	for _, c := range []byte(strings.ToValidUTF8(text, "\ufffd")) {
		if c >= ' ' && c != '"' && c != '\\' {
			out = append(out, c)
		} else if i := strings.IndexByte("\"\\\b\f\n\r\t", c); i >= 0 {
			out = append(out, '\\', `"\bfnrt`[i])
		} else {
			out = fmt.Appendf(out, `\u%04x`, c)
		}
	}
	return append(out, '"')
}
