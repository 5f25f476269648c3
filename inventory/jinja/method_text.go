package jinja

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/drover-rke2/drover/internal/pick"
)

var textMethods = table{
	"lower":      textMethod(lower),
	"upper":      textMethod(upper),
	"capitalize": textMethod(capitalize),
	"title":      textMethod(func(text string) string { return titleCase(text, func(r rune) bool { return !isCased(r) }) }),
	"swapcase": textMethod(func(text string) string {
		return strings.Map(func(r rune) rune {
			if unicode.IsUpper(r) {
				return unicode.ToLower(r)
			}
			return unicode.ToUpper(r)
		}, text)
	}),
	"strip":        stripMethod(strings.TrimFunc),
	"lstrip":       stripMethod(strings.TrimLeftFunc),
	"rstrip":       stripMethod(strings.TrimRightFunc),
	"removeprefix": {"prefix", func(c *call) any { return strings.TrimPrefix(c.inText(), c.text("prefix", "")) }},
	"removesuffix": {"suffix", func(c *call) any { return strings.TrimSuffix(c.inText(), c.text("suffix", "")) }},
	"startswith":   affixMethod(strings.HasPrefix),
	"endswith":     affixMethod(strings.HasSuffix),
	"find index":   findMethodOf(strings.Index),
	"rfind rindex": findMethodOf(strings.LastIndex),
	"count": {"sub start? end?", func(c *call) any {
		text, _ := c.window()
		return int64(strings.Count(text, c.text("sub", "")))
	}},
	"replace": {"old new count?", func(c *call) any {
		return c.replace(c.inText(), c.text("old", ""), c.text("new", ""), c.integer("count", -1))
	}},
	"split": splitBuiltin,
	"rsplit": {"sep? maxsplit?", func(c *call) any {
		separator := c.get("sep")
		if text, ok := separator.(string); ok {
			separator = c.reverseText(text)
		}
		parts := c.pythonSplit(c.reverseText(c.inText()), separator)
		slices.Reverse(parts)
		for i, part := range parts {
			parts[i] = c.reverseText(part)
		}
		return c.textList(parts)
	}},
	"splitlines": {"keepends?", func(c *call) any { return c.textList(c.lines(c.inText(), c.flag("keepends"))) }},
	"partition rpartition": {"sep", func(c *call) any {
		text, separator := c.inText(), c.separator(c.get("sep"))
		at, whole := strings.Index(text, separator), []any{text, "", ""}
		if c.function.name == "rpartition" {
			at, whole = strings.LastIndex(text, separator), []any{"", "", text}
		}
		if at < 0 {
			return c.newTuple(whole...)
		}
		return c.newTuple(text[:at], separator, text[at+len(separator):])
	}},
	"join": {"iterable", func(c *call) any {
		return c.join(pick.Map(c.iterate(c.get("iterable")), func(v any) any { return c.asText(v) }), c.inText())
	}},
	"format": {"* **", func(c *call) any { return (&braceFormatter{call: c}).format(c.inText()) }},
	"zfill": {"width", func(c *call) any {
		text, sign := c.inText(), ""
		if strings.HasPrefix(text, "-") || strings.HasPrefix(text, "+") {
			sign, text = text[:1], text[1:]
		}
		return c.pad(sign, text, formatSpec{fill: "0", align: "=", width: c.integer("width", 0)})
	}},
	"ljust":  {"width fillchar?", func(c *call) any { return c.justify(c.inText(), "<") }},
	"rjust":  {"width fillchar?", func(c *call) any { return c.justify(c.inText(), ">") }},
	"center": {"width fillchar?", func(c *call) any { return c.justify(c.inText(), "^") }},

	"isdigit isdecimal": classMethod(unicode.IsDigit),
	"isnumeric":         classMethod(unicode.IsNumber),
	"isalpha":           classMethod(unicode.IsLetter),
	"isalnum":           classMethod(func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }),
	"isspace":           classMethod(isSpace),
	"isascii":           {"", func(c *call) any { return isASCII(c.inText()) }},
	"islower":           {"", func(c *call) any { return hasOnlyCase(c.inText(), unicode.IsLower) }},
	"isupper":           {"", func(c *call) any { return hasOnlyCase(c.inText(), unicode.IsUpper) }},
}

var splitBuiltin = builtin{"sep? maxsplit?", func(c *call) any { return c.textList(c.pythonSplit(c.inText(), c.get("sep"))) }}

func textMethod(convert func(string) string) builtin {
	return builtin{"", func(c *call) any { return convert(c.scanRunes(c.inText())) }}
}

func stripMethod(trim func(string, func(rune) bool) string) builtin {
	return builtin{"chars?", func(c *call) any {
		if c.get("chars") == nil {
			return trim(c.str(c.in), isSpace)
		}
		chars := c.text("chars", "")
		return trim(c.str(c.in), func(r rune) bool {
			c.scan(chars)
			return strings.ContainsRune(chars, r)
		})
	}}
}

func affixMethod(has func(text, affix string) bool) builtin {
	return builtin{"affix start? end?", func(c *call) any {
		text, _ := c.window()
		affixes := []any{c.get("affix")}
		if l, ok := affixes[0].(*list); ok && l.isTuple() {
			affixes = l.all()
		}
		return slices.ContainsFunc(affixes, func(affix any) bool {
			c.scan(c.asText(affix))
			return has(text, c.asText(affix))
		})
	}}
}

func findMethodOf(index func(text, part string) int) builtin {
	return builtin{"sub start? end?", func(c *call) any {
		text, offset := c.window()
		if at := index(text, c.text("sub", "")); at >= 0 {
			return int64(offset + utf8.RuneCountInString(text[:at]))
		}
		if strings.HasSuffix(c.function.name, "index") {
			panic(c.failf("did not find %s", c.show(c.get("sub"))))
		}
		return int64(-1)
	}}
}

// window returns the part of the input between the arguments start and end, and where it begins.
func (c *call) window() (text string, offset int) {
	if !c.has("start") && !c.has("end") {
		return c.inText(), 0
	}
	runes := c.runes(c.inText())
	return string(sliced(runes, c.get("start"), c.get("end"), nil)), len(runes) - len(sliced(runes, c.get("start"), nil, nil))
}

func classMethod(belongs func(rune) bool) builtin {
	return builtin{"", func(c *call) any { return c.inText() != "" && strings.TrimFunc(c.inText(), belongs) == "" }}
}

func isCased(r rune) bool { return unicode.IsLower(r) || unicode.IsUpper(r) || unicode.IsTitle(r) }

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

func hasOnlyCase(text string, inCase func(rune) bool) bool {
	return strings.ContainsFunc(text, inCase) && !strings.ContainsFunc(text, func(r rune) bool { return isCased(r) && !inCase(r) })
}

func lower(text string) string {
	if isASCII(text) {
		return strings.ToLower(text)
	}
	return cases.Lower(language.Und).String(text)
}

func upper(text string) string {
	if isASCII(text) {
		return strings.ToUpper(text)
	}
	return cases.Upper(language.Und).String(text)
}

func capitalize(text string) string { return titleCase(text, func(rune) bool { return false }) }

// titleCase raises the first rune and each one after a boundary, and lowers the others.
func titleCase(text string, isBoundary func(rune) bool) string {
	starts := true
	return strings.Map(func(r rune) rune {
		mapped := unicode.ToLower(r)
		if starts {
			mapped = unicode.ToTitle(r)
		}
		starts = isBoundary(r)
		return mapped
	}, text)
}

func (s *state) reverseText(text string) string {
	runes := s.runes(text)
	slices.Reverse(runes)
	return string(runes)
}

func (s *state) replace(text, old, replacement string, limit int) string {
	count := strings.Count(text, old)
	if limit >= 0 {
		count = min(count, limit)
	}
	s.spend(count / 4)
	checkTextSize(len(text) - count*len(old) + times(count, len(replacement)))
	return strings.Replace(text, old, replacement, count)
}

// split cuts text at most limit times, or everywhere if limit is negative.
func (s *state) split(text, separator string, limit int) []string {
	if count := strings.Count(text, separator); limit < 0 || limit > count {
		limit = count
	}
	checkItemCount(limit)
	s.spend(limit)
	return strings.SplitN(text, separator, limit+1)
}

func (c *call) separator(v any) string {
	if v == "" {
		panic(c.failf("needs a separator that is not empty"))
	}
	return c.asText(v)
}

func (c *call) pythonSplit(text string, separator any) (parts []string) {
	limit := c.integer("maxsplit", -1)
	if separator != nil {
		return c.split(text, c.separator(separator), limit)
	}
	for text = strings.TrimLeftFunc(text, isSpace); text != ""; text = strings.TrimLeftFunc(text, isSpace) {
		end := strings.IndexFunc(text, isSpace)
		if end < 0 || len(parts) == limit {
			end = len(text)
		}
		parts, text = append(parts, text[:end]), text[end:]
		checkItemCount(len(parts))
	}
	return parts
}

func (s *state) lines(text string, keepEnds bool) (lines []string) {
	for text != "" {
		end := strings.IndexAny(text, "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029")
		if end < 0 {
			return append(lines, text)
		}
		_, size := utf8.DecodeRuneInString(text[end:])
		if strings.HasPrefix(text[end:], "\r\n") {
			size = 2
		}
		next := end + size
		if keepEnds {
			end = next
		}
		s.spend(1 + end/4)
		lines, text = append(lines, text[:end]), text[next:]
		checkItemCount(len(lines))
	}
	return lines
}

func (c *call) justify(text, align string) string {
	const centerFilterWidth = 80
	spec := formatSpec{fill: c.text("fillchar", " "), align: align, width: c.integer("width", centerFilterWidth)}
	if utf8.RuneCountInString(spec.fill) != 1 {
		panic(c.failf("needs one character to fill with"))
	}
	// str.center puts the odd space on the left when the width is odd.
	if missing := spec.width - utf8.RuneCountInString(text); align == "^" && missing%2 == 1 && spec.width%2 == 1 {
		text = spec.fill + text
	}
	return c.pad("", text, spec)
}
