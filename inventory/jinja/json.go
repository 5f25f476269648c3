package jinja

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"
)

// jsonWriter spells JSON as Python's json.dumps does.
type jsonWriter struct {
	textBuilder
	indent, comma, colon       string
	multiline, sorted, isASCII bool
}

func (c *call) toJSON(defaultIndent any, defaultSorted bool) string {
	w := jsonWriter{
		textBuilder: textBuilder{s: c.state}, comma: ", ", colon: ": ",
		sorted: truthy(c.or("sort_keys", defaultSorted)), isASCII: truthy(c.or("ensure_ascii", true)),
	}
	if indent := c.or("indent", defaultIndent); indent != nil {
		var isText bool
		if w.indent, isText = indent.(string); !isText {
			w.indent = c.repeatText(" ", c.asInteger(indent))
		}
		w.multiline, w.comma = true, ","
	}
	if c.get("separators") != nil {
		pair := c.iterate(c.get("separators"))
		if len(pair) != 2 {
			panic(c.failf("needs two separators"))
		}
		w.comma, w.colon = c.asText(pair[0]), c.asText(pair[1])
	}
	w.value(c.in, 0)
	return w.String()
}

var jsonWords = map[string]string{"None": "null", "True": "true", "False": "false", "nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}

func (w *jsonWriter) scalar(v any) string {
	if !isScalar(defined(v)) {
		panic(failf("a %s cannot be written as JSON", typeName(v)))
	}
	text := w.s.repr(v)
	if word, ok := jsonWords[text]; ok {
		return word
	}
	return text
}

func (w *jsonWriter) value(v any, level int) {
	defer w.s.descend().ascend()
	switch v := v.(type) {
	case string:
		w.text(v)
	case *list:
		w.collection("[", "]", v.all(), level, func(item any) { w.value(item, level+1) })
	case *dict:
		w.collection("{", "}", v.keysInOrder(w.sorted), level, func(key any) {
			name, ok := key.(string)
			if !ok {
				name = w.scalar(key)
			}
			w.text(name)
			w.add(w.colon)
			w.value(v.at(key), level+1)
		})
	default:
		w.add(w.scalar(v))
	}
}

func (d *dict) keysInOrder(sorted bool) []any {
	if sorted {
		return d.s.sorted(d.keys(), func(key any) any { return key }, false)
	}
	return d.keys()
}

func (w *jsonWriter) collection(opener, closer string, items []any, level int, write func(any)) {
	newline := func(level int) {
		if w.multiline && len(items) > 0 {
			w.add("\n", w.s.repeatText(w.indent, level))
		}
	}
	w.add(opener)
	for i, item := range items {
		w.separate(i, w.comma)
		newline(level + 1)
		write(item)
	}
	newline(level)
	w.add(closer)
}

var jsonEscapes = map[rune]string{'"': `\"`, '\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`, '\b': `\b`, '\f': `\f`}

func (w *jsonWriter) text(text string) {
	w.s.scan(text)
	w.add(`"`)
	w.escaped(text, func(r rune) (escape string) {
		if r >= ' ' && r != '"' && r != '\\' && (r <= '~' || !w.isASCII) {
			return ""
		}
		if escape, ok := jsonEscapes[r]; ok {
			return escape
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escape += fmt.Sprintf(`\u%04x`, unit)
		}
		return escape
	})
	w.add(`"`)
}

func fromJSON(c *call) any {
	decoder := json.NewDecoder(strings.NewReader(c.inText()))
	decoder.UseNumber()
	v := c.readJSON(decoder)
	if _, err := decoder.Token(); err != io.EOF {
		panic(c.failf("needs JSON: there is text after the value"))
	}
	return v
}

// readJSON reads tokens, because decoding into a map would lose the order of keys.
func (c *call) readJSON(decoder *json.Decoder) any {
	defer c.descend().ascend()
	next := func() json.Token {
		c.spend(8)
		t, err := decoder.Token()
		if err != nil {
			panic(c.failf("needs JSON: %s", c.cause(err)))
		}
		return t
	}
	t := next()
	switch t {
	case json.Delim('['):
		var items []any
		for decoder.More() {
			items = append(items, c.readJSON(decoder))
		}
		next()
		return c.newList(items)
	case json.Delim('{'):
		d := c.newDict()
		for decoder.More() {
			d.set(next(), c.readJSON(decoder))
		}
		next()
		return d
	}
	if number, ok := t.(json.Number); ok {
		c.spend(len(number))
		return numberLiteral(string(number))
	}
	if !isScalar(t) {
		panic(c.failf("needs JSON: a value is missing"))
	}
	return t
}
