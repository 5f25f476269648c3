package inventory

import (
	"encoding/json"
	"strconv"
	"strings"
)

// The keys by which Ansible's JSON marks an encrypted string, and one that is not to be rendered.
const (
	jsonVaultKey  = "__ansible_vault"
	jsonUnsafeKey = "__ansible_unsafe"
)

func isJSON(text string) bool {
	return strings.HasPrefix(strings.TrimSpace(text), "{") && json.Valid([]byte(text))
}

// jsonReader walks JSON that is known to be valid. encoding/json would lose the lines and the order of keys.
type jsonReader struct {
	*loader
	*file
	rest         string
	line, values int
}

func (l *loader) parseJSON(f *file) entry {
	r := &jsonReader{loader: l, file: f, rest: f.text, line: 1}
	return r.value(0)
}

// peek skips spaces, commas and colons.
func (r *jsonReader) peek() byte {
	for ; ; r.rest = r.rest[1:] {
		switch c := r.rest[0]; c {
		case '\n':
			r.line++
		case ' ', '\t', ',', ':':
		default:
			return c
		}
	}
}

// more reports whether the object or array goes on, and otherwise steps out of it.
func (r *jsonReader) more() bool {
	if r.aborted {
		return false
	}
	if c := r.peek(); c != '}' && c != ']' {
		return true
	}
	r.rest = r.rest[1:]
	return false
}

func (r *jsonReader) value(depth int) entry {
	opening := r.peek()
	e := entry{line: r.line}
	if r.values++; r.values > maxValues {
		r.abort(&Error{r.at(r.line), errTooManyValues})
	}
	if depth > maxNesting {
		r.abort(&Error{r.at(r.line), errTooDeep})
	}
	switch opening {
	case '{':
		e.value = r.object(depth)
	case '[':
		items := []any{}
		for r.rest = r.rest[1:]; r.more(); {
			items = append(items, r.value(depth+1).value)
		}
		e.value = items
	case '"':
		e.text = r.string()
		e.value = textOrTemplate(e.text, r.at(e.line))
	default:
		end := strings.IndexAny(r.rest, ",]} \t\n")
		e.text, r.rest = r.rest[:end], r.rest[end:]
		e.value = r.word(e.text)
	}
	return e
}

func (r *jsonReader) word(text string) any {
	// Behind a byte order mark Ansible reads JSON as YAML, in which 1e3 is text.
	if tag := implicitTag(text); tag != "!!str" || r.marked {
		value, _ := typedScalar(tag, text)
		return value
	}
	f, _ := strconv.ParseFloat(text, 64)
	return f
}

func (r *jsonReader) object(depth int) any {
	m := mapping{}
	for r.rest = r.rest[1:]; r.more(); {
		line, key := r.line, r.string()
		e := r.value(depth + 1)
		e.key, e.line = key, line
		m = append(m, e)
	}
	if r.aborted {
		return nil
	}
	if len(m) == 1 {
		switch text, ok := asText(m[0].value); {
		case ok && m[0].key == jsonVaultKey:
			return &sealed{envelope: text, origin: r.at(m[0].line)}
		case ok && m[0].key == jsonUnsafeKey:
			return unsafeText(text)
		}
	}
	return m.lastWins()
}

func (r *jsonReader) string() string {
	end, escaped := 1, false
	for ; r.rest[end] != '"'; end++ {
		if r.rest[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	quoted, text := r.rest[:end+1], r.rest[1:end]
	r.rest = r.rest[end+1:]
	if r.garbled(text) {
		r.fail(&Error{r.at(r.line), errNotUTF8})
	}
	if escaped {
		text = unquoteJSON(quoted)
	}
	return text
}

func unquoteJSON(valid string) (text string) {
	_ = json.Unmarshal([]byte(valid), &text)
	return text
}
