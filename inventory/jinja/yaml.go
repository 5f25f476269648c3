package jinja

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/drover-rke2/drover/internal/pick"
)

var yamlFilters = table{
	"to_yaml":      {yamlSignature, func(c *call) any { return c.toYAML(2, nil) }},
	"to_nice_yaml": {yamlSignature, func(c *call) any { return c.toYAML(4, false) }},
	"from_yaml": {"", func(c *call) any {
		text, ok := c.in.(string)
		if !ok {
			return c.in
		}
		if c.env.ParseYAML == nil {
			panic(c.failf("is not available here"))
		}
		c.spend(100 + 4*len(text))
		v, err := c.env.ParseYAML(text)
		if err != nil {
			panic(c.failf("needs YAML: %s", c.cause(err)))
		}
		return c.adopt(v)
	}},
}

const yamlSignature = "indent? width? sort_keys? default_flow_style? explicit_start?"

// yamlWriter lays YAML out as PyYAML does, which no Go encoder can: lists are
// not indented under their key, and long lines are folded.
type yamlWriter struct {
	textBuilder
	step, width, column int
	sorted              bool
	flowStyle           any // nil: collections of scalars only
}

func (c *call) toYAML(step int, flowStyle any) string {
	w := yamlWriter{
		textBuilder: textBuilder{s: c.state}, step: c.integer("indent", step), width: c.integer("width", 80),
		sorted: truthy(c.or("sort_keys", true)), flowStyle: c.or("default_flow_style", flowStyle),
	}
	if w.step < 2 || w.step > 9 {
		w.step = 2
	}
	if w.width < 0 {
		w.width = maxTextBytes
	} else if w.width <= 2*w.step {
		w.width = 80
	}
	if c.flag("explicit_start") {
		w.write("---")
	}
	w.node(c.in, yamlPlace{indent: -1, afterIndicator: w.column > 0})
	return w.String() + "\n"
}

// yamlPlace says where a node goes.
type yamlPlace struct {
	indent         int // of the enclosing collection; -1 at the top
	inFlow, isKey  bool
	afterIndicator bool // a ':' or '---' comes before it on the line
}

func (w *yamlWriter) write(text string) {
	w.add(text)
	w.column += utf8.RuneCountInString(text)
}

func (w *yamlWriter) newline(indent int) {
	w.add("\n", w.s.repeatText(" ", indent))
	w.column = indent
}

func (w *yamlWriter) node(v any, at yamlPlace) {
	defer w.s.descend().ascend()
	var keys, values []any
	brackets := ""
	switch v := defined(v).(type) {
	case *list:
		values, brackets = v.all(), "[]"
	case *dict:
		keys, brackets = v.keysInOrder(w.sorted), "{}"
		values = pick.Map(keys, v.at)
	}
	flow := brackets == "" || len(values) == 0 || at.inFlow || truthy(w.flowStyle) ||
		w.flowStyle == nil && !slices.ContainsFunc(values, func(v any) bool { return !isScalar(v) })
	if !flow {
		w.block(keys, values, at)
		return
	}
	if at.afterIndicator {
		w.write(" ")
	}
	at.indent = max(at.indent, 0) + w.step
	if brackets == "" {
		w.scalar(v, at)
		return
	}
	w.write(brackets[:1])
	for i := range values {
		if i > 0 {
			w.write(",")
		}
		if w.column > w.width {
			w.newline(at.indent)
		} else if i > 0 {
			w.write(" ")
		}
		w.entry(keys, values, i, yamlPlace{indent: at.indent, inFlow: true})
	}
	w.write(brackets[1:])
}

func (w *yamlWriter) block(keys, values []any, at yamlPlace) {
	indent := at.indent + w.step
	if at.indent < 0 || keys == nil && at.afterIndicator {
		indent = max(at.indent, 0)
	}
	for i := range values {
		if i > 0 || at.afterIndicator {
			w.newline(indent)
		}
		w.write(strings.Repeat(" ", max(indent-w.column, 0)))
		if keys == nil {
			w.write("- ")
		}
		w.entry(keys, values, i, yamlPlace{indent: indent})
	}
}

func (w *yamlWriter) entry(keys, values []any, i int, at yamlPlace) {
	if keys != nil {
		w.scalar(keys[i], yamlPlace{inFlow: at.inFlow, isKey: true})
		w.write(":")
		at.afterIndicator = true
	}
	w.node(values[i], at)
}

var (
	yamlWords = map[string]string{"None": "null", "True": "true", "False": "false", "nan": ".nan", "inf": ".inf", "-inf": "-.inf"}
	// yamlTyped matches the texts that YAML 1.1 reads as something other than a string.
	yamlTyped = regexp.MustCompile(`^(?:|~|=|<<|null|Null|NULL|yes|Yes|YES|no|No|NO|true|True|TRUE|false|False|FALSE|on|On|ON|off|Off|OFF|` +
		`[-+]?(?:0b[01_]+|0x[\da-fA-F_]+|0[0-7_]*|[1-9][\d_]*(?::[0-5]?\d)*)|` +
		`(?:[-+]?\d[\d_]*\.|\.\d)[\d_]*(?:[eE][-+]\d+)?|[-+]?\d[\d_]*(?::[0-5]?\d)+\.[\d_]*|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)|` +
		`\d{4}-\d\d-\d\d|\d{4}-\d\d?-\d\d?(?:[Tt]|[ \t]+)\d\d?:\d\d:\d\d(?:\.\d*)?(?:[ \t]*(?:Z|[-+]\d\d?(?::\d\d)?))?)$`)
	yamlNotPlain  = regexp.MustCompile("^[ #,\\[\\]{}&*!|>'\"%@`]|^[-?]( |$)|^---|^\\.\\.\\.|:( |$)| #| $|\n")
	yamlNotSingle = regexp.MustCompile(`[^\n\x20-\x7e\xa0-\x{2027}\x{202a}-\x{d7ff}\x{e000}-\x{fefe}\x{ff00}-\x{fffd}]| \n|\n `)
	yamlEscapes   = map[rune]string{
		0: "0", '\a': "a", '\b': "b", '\t': "t", '\n': "n", '\v': "v", '\f': "f", '\r': "r", 0x1b: "e", '"': `"`, '\\': `\`,
		0x85: "N", 0x2028: "L", 0x2029: "P",
	}
)

func (w *yamlWriter) scalar(v any, at yamlPlace) {
	const longestKey = 128
	text, isText := v.(string)
	w.s.spend(fieldCost + 2*len(text))
	switch {
	case !isScalar(v):
		panic(failf("a %s cannot be written as YAML", typeName(v)))
	case !isText:
		text = w.s.repr(v)
		if word, ok := yamlWords[text]; ok {
			text = word
		} else if !strings.Contains(text, ".") {
			text = strings.Replace(text, "e", ".0e", 1)
		}
		w.write(text)
	case at.isKey && (len(text) > longestKey || strings.Contains(text, "\n")):
		panic(failf("a key with a line break, or of more than %d bytes, cannot be written as YAML", longestKey))
	case yamlNotSingle.MatchString(text):
		w.folded(text, `"`, at)
	case yamlTyped.MatchString(text) || yamlNotPlain.MatchString(text) || at.inFlow && strings.ContainsAny(text, ",?[]{}:"):
		w.folded(text, "'", at)
	default:
		w.folded(text, "", at)
	}
}

// folded writes text between quotes, breaking long lines at spaces.
func (w *yamlWriter) folded(text, quote string, at yamlPlace) {
	w.write(quote)
	for i, r := range text {
		doubleSpace := strings.HasPrefix(text[i:], "  ")
		switch {
		case r == ' ' && !at.isKey && w.column > w.width && i > 0 && i < len(text)-1 && text[i-1] != ' ' && (!doubleSpace || quote == `"`):
			if w.newline(at.indent); doubleSpace {
				w.write(`\`)
			}
		case quote == `"` && yamlEscapes[r] != "":
			w.write(`\` + yamlEscapes[r])
		case quote == `"` && yamlNotSingle.MatchString(string(r)):
			w.write(hexEscape(r, "X"))
		case r == '\n':
			if w.add("\n"); !strings.HasPrefix(text[i+1:], "\n") {
				w.newline(at.indent)
			}
		case r == '\'' && quote == "'":
			w.write("''")
		default:
			w.write(string(r))
		}
	}
	w.write(quote)
}
