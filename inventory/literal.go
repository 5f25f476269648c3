package inventory

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
)

const (
	pyDigits  = `\d(_?\d)*`
	pyInteger = `0[xX](_?[0-9a-fA-F])+|0[oO](_?[0-7])+|0[bB](_?[01])+|[1-9](_?\d)*|0(_?0)*`
	pyFloat   = `((` + pyDigits + `)?\.` + pyDigits + `|` + pyDigits + `\.)([eE][-+]?` + pyDigits + `)?|` + pyDigits + `[eE][-+]?` + pyDigits
)

var (
	pyIntegerStart = regexp.MustCompile(`^(` + pyInteger + `)`)
	pyFloatStart   = regexp.MustCompile(`^(` + pyFloat + `)`)
	pyConstants    = map[string]any{"True": true, "False": false, "None": nil}

	errNotLiteral = errors.New("not a Python literal")
)

// iniValue types an INI value as Ansible does: it is a Python literal if it parses as one, and otherwise text.
// The second result is the text of a scalar, without quotes or a comment.
func iniValue(text string, at Origin) (any, string, error) {
	p := &literalParser{rest: text, at: at}
	value, err := p.tuple(0)
	if errors.Is(err, errNotLiteral) {
		return textOrTemplate(text, at), text, nil
	}
	switch value.(type) {
	case []any, mapping:
		return value, "", err
	}
	if unquoted, ok := asText(value); ok {
		return value, unquoted, err
	}
	written, _, _ := strings.Cut(text, "#")
	return value, strings.TrimSpace(written), err
}

// literalParser reads what Python's ast.literal_eval reads. Tuples and sets become lists, and bytes become text.
type literalParser struct {
	rest  string
	at    Origin
	depth int
}

// peek skips spaces and a comment, and returns the next byte, or 0 at the end.
func (p *literalParser) peek() byte {
	if p.rest = strings.TrimLeft(p.rest, " \t"); p.rest == "" || p.rest[0] == '#' {
		return 0
	}
	return p.rest[0]
}

func (p *literalParser) take(c byte) bool {
	if p.peek() != c {
		return false
	}
	if c != 0 {
		p.rest = p.rest[1:]
	}
	return true
}

// sequence calls item for each item up to the closing byte, and reports whether there was a comma.
func (p *literalParser) sequence(closing byte, item func() error) (comma bool, err error) {
	if p.depth++; p.depth > maxNesting {
		return false, errTooDeep
	}
	defer func() { p.depth-- }()
	for !p.take(closing) {
		if err := item(); err != nil {
			return false, err
		}
		if p.take(',') {
			comma = true
		} else if p.peek() != closing {
			return false, errNotLiteral
		}
	}
	return comma, nil
}

func (p *literalParser) list(closing byte) (items []any, comma bool, err error) {
	items = []any{}
	comma, err = p.sequence(closing, func() error {
		item, err := p.value()
		items = append(items, item)
		return err
	})
	return items, comma, err
}

func (p *literalParser) tuple(closing byte) (any, error) {
	items, comma, err := p.list(closing)
	switch {
	case err != nil:
		return nil, err
	case len(items) == 0 && closing == 0:
		return nil, errNotLiteral
	case len(items) == 1 && !comma:
		return items[0], nil
	}
	return items, nil
}

func (p *literalParser) dictOrSet() (any, error) {
	entries, members := mapping{}, mapping{}
	_, err := p.sequence('}', func() error {
		key, err := p.value()
		if err != nil {
			return err
		}
		e := entry{key: key, value: key, line: p.at.Line}
		switch key := key.(type) {
		case []any, mapping:
			return errNotLiteral
		case *template:
			e.key = key.text
		}
		if !p.take(':') {
			members = append(members, e)
			return nil
		}
		e.value, err = p.value()
		entries = append(entries, e)
		return err
	})
	if err != nil || len(members) == 0 {
		return entries.lastWins(), err
	}
	if len(entries) > 0 {
		return nil, errNotLiteral
	}
	return pick.Map(members.lastWins(), func(member entry) any { return member.value }), nil
}

func (p *literalParser) value() (any, error) {
	switch {
	case p.take('('):
		return p.tuple(')')
	case p.take('['):
		items, _, err := p.list(']')
		return items, err
	case p.take('{'):
		return p.dictOrSet()
	case p.take('-'):
		return p.number("-")
	case p.take('+'):
		return p.number("")
	case p.quoteOffset() >= 0:
		return p.text()
	}
	for word, constant := range pyConstants {
		if rest, ok := strings.CutPrefix(p.rest, word); ok {
			p.rest = rest
			return constant, nil
		}
	}
	return p.number("")
}

func (p *literalParser) number(sign string) (any, error) {
	if c := p.peek(); c != '.' && (c < '0' || c > '9') {
		return nil, errNotLiteral
	}
	head := p.rest[:min(len(p.rest), maxDigits)]
	if digits := pyFloatStart.FindString(head); digits != "" {
		p.rest = p.rest[len(digits):]
		// Beyond a float's range the result is infinite, as in Python.
		f, _ := strconv.ParseFloat(sign+strings.ReplaceAll(digits, "_", ""), 64)
		return f, nil
	}
	digits := pyIntegerStart.FindString(head)
	p.rest = p.rest[len(digits):]
	if n, ok := parseInteger(sign+strings.ReplaceAll(digits, "_", ""), 0); ok {
		return n, nil
	}
	return nil, errNotLiteral
}

// quoteOffset returns the length of the prefix, such as r or b, of a string that starts here, or -1.
func (p *literalParser) quoteOffset() int {
	p.peek()
	if i := strings.IndexAny(p.rest[:min(len(p.rest), 3)], `"'`); i >= 0 {
		switch strings.ToLower(p.rest[:i]) {
		case "", "r", "u", "b", "br", "rb":
			return i
		}
	}
	return -1
}

// text reads adjacent strings as one.
func (p *literalParser) text() (any, error) {
	var joined strings.Builder
	isBytes := func() bool { return strings.ContainsAny(p.rest[:p.quoteOffset()], "bB") }
	for offset, bytes := p.quoteOffset(), isBytes(); offset >= 0; offset = p.quoteOffset() {
		if isBytes() != bytes {
			return nil, errNotLiteral
		}
		raw, rest := strings.ContainsAny(p.rest[:offset], "rR"), p.rest[offset:]
		mark := rest[:1]
		if triple := strings.Repeat(mark, 3); strings.HasPrefix(rest, triple) {
			mark = triple
		}
		end := len(mark)
		for ; end < len(rest) && !strings.HasPrefix(rest[end:], mark); end++ {
			if rest[end] == '\\' {
				end++
			}
		}
		if end >= len(rest) {
			return nil, errNotLiteral
		}
		body, ok := rest[len(mark):end], true
		if !raw {
			body, ok = unescape(body)
		}
		if !ok {
			return nil, errNotLiteral
		}
		joined.WriteString(body)
		p.rest = rest[end+len(mark):]
	}
	return textOrTemplate(joined.String(), p.at), nil
}

var pyEscape = regexp.MustCompile(`\\([0-7]{1,3}|x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|.)`)

// unescape applies Python's backslash escapes. Unknown ones stay; so do malformed ones, which are not ok.
func unescape(text string) (plain string, ok bool) {
	ok = true
	plain = pyEscape.ReplaceAllStringFunc(text, func(escape string) string {
		if i := strings.IndexByte(`\'"abfnrtv`, escape[1]); i >= 0 {
			return "\\'\"\a\b\f\n\r\t\v"[i : i+1]
		}
		digits, base := escape[1:], 8
		if strings.IndexByte("xuU", escape[1]) >= 0 {
			digits, base = escape[2:], 16
		}
		code, err := strconv.ParseInt(digits, base, 32)
		if err != nil {
			ok = ok && base == 8
			return escape
		}
		return string(rune(code))
	})
	return plain, ok
}
