package jinja

import (
	"regexp"
	"strings"

	"github.com/dlclark/regexp2/v2"

	"github.com/drover-rke2/drover/internal/pick"
)

var regexFilters = table{
	"regex_replace": {"pattern? replacement? ignorecase? multiline? count? mandatory_count?", regexReplace},
	"regex_findall": {"regex multiline? ignorecase?", func(c *call) any {
		p := c.compile(c.patternSource("regex"))
		var found []any
		c.eachMatch(p, c.subject(), func(m *regexp2.Match) bool {
			if p.groups <= 1 {
				found = append(found, c.group(m, p.groups, ""))
				return true
			}
			groups := make([]any, p.groups)
			for i := range groups {
				groups[i] = c.group(m, i+1, "")
			}
			found = append(found, c.newTuple(groups...))
			return true
		})
		return c.newList(found)
	}},
	"regex_search": {"regex * **", func(c *call) any {
		named := c.named
		named.Set("regex", c.get("regex"))
		named.Set("groups", c.newList(c.rest))
		return c.apply(regexSearch, c.in, arguments{named: named})
	}},
	"regex_escape": {"re_type?", func(c *call) any {
		special := "()[]{}?*+-|^$\\.&~# \t\n\r\v\f"
		if c.choice("re_type", "python", "posix_basic") == "posix_basic" {
			special = `].[^$*\`
		}
		b := textBuilder{s: c.state}
		b.escaped(c.str(c.in), func(r rune) string {
			if strings.ContainsRune(special, r) {
				return `\` + string(r)
			}
			return ""
		})
		return b.String()
	}},
}

var regexTests = table{
	"match":  {"pattern? ignorecase? multiline?", func(c *call) any { return c.matches("match") }},
	"search": {"pattern? ignorecase? multiline?", func(c *call) any { return c.matches("search") }},
	"regex": {"pattern? ignorecase? multiline? match_type?", func(c *call) any {
		return c.matches(c.choice("match_type", "search", "match", "fullmatch"))
	}},
}

func (c *call) patternSource(parameter string) patternSource {
	source := patternSource{text: c.text(parameter, "")}
	if c.flag("ignorecase") {
		source.options |= regexp2.IgnoreCase
	}
	if c.flag("multiline") {
		source.options |= regexp2.Multiline
	}
	return source
}

func (c *call) subject() []rune { return c.runes(c.str(c.in)) }

func (c *call) matches(how string) bool {
	source := c.patternSource("pattern")
	if how != "search" {
		source.before = `\A`
	}
	if how == "fullmatch" {
		source.after = `\z`
	}
	return c.search(c.compile(source), c.subject(), 0) != nil
}

var groupReference = regexp.MustCompile(`^\\(?:g<(\w+)>|(\d+))`)

// regexSearch is regex_search with its group references gathered in a list.
var regexSearch = newFunction("filter", "regex_search", builtin{"regex groups ignorecase? multiline?", func(c *call) any {
	p := c.compile(c.patternSource("regex"))
	m, references := c.search(p, c.subject(), 0), c.iterate(c.get("groups"))
	if m == nil {
		return nil
	}
	if len(references) == 0 {
		return m.String()
	}
	return c.newList(pick.Map(references, func(v any) any {
		reference := groupReference.FindStringSubmatch(c.asText(v))
		if reference == nil {
			panic(c.failf(`needs groups written as \1 or \g<name>, not %s`, c.show(v)))
		}
		return c.group(m, c.groupNumber(p, reference[1]+reference[2]), nil)
	}))
}})

func regexReplace(c *call) any {
	p, text := c.compile(c.patternSource("pattern")), c.subject()
	parts, limit := c.replacementParts(p, c.text("replacement", "")), c.integer("count", 0)
	b := textBuilder{s: c.state}
	done, count := 0, 0
	c.eachMatch(p, text, func(m *regexp2.Match) bool {
		if limit < 0 {
			return false
		}
		c.spend(len(parts))
		b.add(string(text[done:m.RuneIndex]))
		for _, part := range parts {
			if number, ok := part.(int); ok {
				part = c.group(m, number, "")
			}
			b.add(c.asText(part))
		}
		done = m.RuneIndex + m.RuneLength
		count++
		return count != limit
	})
	if wanted := c.integer("mandatory_count", 0); wanted != 0 && wanted != count {
		panic(c.failf("must match %d times, but matched %d times", wanted, count))
	}
	b.add(string(text[done:]))
	return b.String()
}

var replacementEscape = regexp.MustCompile(`^(?s)\\(?:(0[0-7]{0,2}|[0-7]{3})|g<(\w+)>|(\d\d?)|.?)`)

// replacementParts splits a replacement into texts and group numbers.
func (c *call) replacementParts(p *pattern, replacement string) (parts []any) {
	for {
		at := strings.IndexByte(replacement, '\\')
		if at < 0 {
			return append(parts, replacement)
		}
		c.spend(fieldCost)
		m := replacementEscape.FindStringSubmatch(replacement[at:])
		var part any = m[0]
		switch {
		case m[2]+m[3] != "":
			part = c.groupNumber(p, m[2]+m[3])
		case len(m[0]) > 1 && (m[1] != "" || simpleEscapes[m[0][1]] != ""):
			part = unescape(m[0])
		case len(m[0]) == 1 || len(m[0]) == 2 && isCased(rune(m[0][1])):
			panic(c.failf("does not know the escape %s in the replacement", c.show(m[0])))
		}
		parts = append(parts, replacement[:at], part)
		replacement = replacement[at+len(m[0]):]
	}
}
