package inventory

import (
	"math/big"
	"sync"

	"github.com/drover-rke2/drover/inventory/jinja"
	"github.com/drover-rke2/drover/inventory/vault"
)

// A raw value, as read from a file, is nil, bool, int64, *big.Int, float64, string, []any or one of these types.
type (
	// mapping is a map in file order, without duplicate keys.
	mapping []entry
	// unsafeText is a string that is never rendered.
	unsafeText string
	// template is a string that holds Jinja.
	template struct {
		text   string
		origin Origin
		parse  func() (*jinja.Template, error)
	}
	// sealed is an inline !vault value. It is decrypted when first used.
	sealed struct {
		envelope string
		origin   Origin
		once     sync.Once
		plain    string
		err      error
	}
)

type entry struct {
	key, value any
	// text is a scalar value as it was written.
	text string
	line int
}

func (m mapping) get(key string) (entry, bool) {
	for _, e := range m {
		if e.key == key {
			return e, true
		}
	}
	return entry{}, false
}

// lastWins drops duplicate keys as Python does: the first gives the place and the last the value.
func (m mapping) lastWins() mapping {
	position := make(map[any]int, len(m))
	unique := m[:0]
	for _, e := range m {
		if i, ok := position[e.key]; ok {
			unique[i] = e
			continue
		}
		position[e.key] = len(unique)
		unique = append(unique, e)
	}
	return unique
}

func textOrTemplate(text string, at Origin) any {
	if !jinja.IsTemplate(text) {
		return text
	}
	return newTemplate(text, at)
}

func newTemplate(text string, at Origin) *template {
	return &template{text, at, sync.OnceValues(func() (*jinja.Template, error) { return jinja.Parse(text) })}
}

// asText returns a raw string of any kind as it was written.
func asText(raw any) (string, bool) {
	switch raw := raw.(type) {
	case string:
		return raw, true
	case unsafeText:
		return string(raw), true
	case *template:
		return raw.text, true
	}
	return "", false
}

func (s *sealed) open(passwords []vault.Password) (string, error) {
	s.once.Do(func() {
		plain, err := vault.Decrypt([]byte(s.envelope), passwords)
		if s.plain = string(plain); err != nil {
			s.err = &Error{s.origin, withVaultHint(err)}
		}
	})
	return s.plain, s.err
}

// isEmpty is Python's "not value".
func isEmpty(raw any) bool {
	switch raw := raw.(type) {
	case []any:
		return len(raw) == 0
	case mapping:
		return len(raw) == 0
	}
	return raw == nil || raw == false || raw == "" || raw == int64(0) || raw == 0.0
}

// kindOf names a raw value's type for messages.
func kindOf(raw any) string {
	switch raw.(type) {
	case nil:
		return "null"
	case []any:
		return "a list"
	case mapping:
		return "a map"
	case bool:
		return "a boolean"
	case int64, *big.Int, float64:
		return "a number"
	}
	return "text"
}
