package inventory

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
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

// scalarText spells a scalar as Python's JSON does, but leaves a string unquoted.
func scalarText(scalar any) string {
	switch scalar := scalar.(type) {
	case nil:
		return "null"
	case string:
		return scalar
	case float64:
		return floatText(scalar)
	}
	return fmt.Sprint(scalar)
}

func floatText(f float64) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size >= 1e16 || size != 0 && size < 1e-4:
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

// maxDigits is Python's own limit for an integer. Parsing one takes quadratic time.
const maxDigits = 4300

// parseInteger reads an optional sign and digits in the given base; base 0 goes by the prefix.
func parseInteger(text string, base int) (any, bool) {
	if n, err := strconv.ParseInt(text, base, 64); err == nil {
		return n, true
	}
	if len(text) > maxDigits {
		return nil, false
	}
	return new(big.Int).SetString(text, base)
}

// variable is one definition. Hosts share it by pointer, which is how the Resolver knows that they share its value.
type variable struct {
	name   string
	value  any
	text   string
	origin Origin
	// secret says that it comes from an encrypted file.
	secret bool
	// locked says why its file, which SOPS has encrypted, did not open.
	locked error
	// personal says that it is a host's own, so that what is computed from it is not worth offering to other hosts.
	personal  bool
	isDefault bool
}

// varSet is a sequence of definitions in which the last of a name wins.
type varSet struct {
	list []*variable
	// index exists only for a long list: most sets are a host's two or three variables.
	index map[string]*variable
}

func (s *varSet) add(variables ...*variable) {
	const short = 8
	s.list = append(s.list, variables...)
	if len(s.list) <= short {
		return
	}
	if s.index == nil {
		s.index, variables = make(map[string]*variable, len(s.list)), s.list
	}
	for _, v := range variables {
		s.index[v.name] = v
	}
}

func (s *varSet) get(name string) *variable {
	if s.index != nil {
		return s.index[name]
	}
	for _, v := range slices.Backward(s.list) {
		if v.name == name {
			return v
		}
	}
	return nil
}
