package jinja

import (
	"strings"
	"unicode"
)

var textFilters = table{
	"lower":      textFilter(lower),
	"upper":      textFilter(upper),
	"capitalize": textFilter(capitalize),
	"title": textFilter(func(text string) string {
		return titleCase(text, func(r rune) bool { return isSpace(r) || strings.ContainsRune("-({[<", r) })
	}),
	"safe":   textFilter(func(text string) string { return text }),
	"trim":   stripMethod(strings.TrimFunc),
	"split":  splitBuiltin,
	"center": {"width?", func(c *call) any { return c.justify(c.str(c.in), "^") }},
	"replace": {"old new count?", func(c *call) any {
		limit := -1
		if c.get("count") != nil {
			limit = c.integer("count", 0)
		}
		return c.replace(c.str(c.in), c.str(c.get("old")), c.str(c.get("new")), limit)
	}},
	"format": {"* **", func(c *call) any {
		if c.named.Len() == 0 {
			return c.percentFormat(c.str(c.in), c.newTuple(c.rest...))
		}
		if len(c.rest) > 0 {
			panic(c.failf("takes positional or named arguments, not both"))
		}
		return c.percentFormat(c.str(c.in), c.dictOfArguments())
	}},
	"indent":   {"width? first? blank?", indent},
	"truncate": {"length? killwords? end? leeway?", truncateText},
	"wordcount": {"", func(c *call) any {
		var count int64
		for range strings.FieldsFuncSeq(c.str(c.in), func(r rune) bool { return !isNameRune(r) }) {
			count++
		}
		return count
	}},
	"quote": {"", func(c *call) any {
		if c.in == nil {
			return "''"
		}
		text := c.str(c.in)
		if text != "" && strings.TrimFunc(text, isShellSafe) == "" {
			return text
		}
		return "'" + c.replace(text, "'", `'"'"'`, -1) + "'"
	}},
	"comment": {"style? decoration?", comment},
}

func isShellSafe(r rune) bool {
	return r <= unicode.MaxASCII && isNameRune(r) || strings.ContainsRune("@%+=:,./-", r)
}

func textFilter(convert func(string) string) builtin {
	return builtin{"", func(c *call) any { return convert(c.scanRunes(c.str(c.in))) }}
}

func indent(c *call) any {
	margin, ok := c.get("width").(string)
	if !ok {
		margin = c.repeatText(" ", c.integer("width", 4))
	}
	b := textBuilder{s: c.state}
	first, blank := c.flag("first"), c.flag("blank")
	for i, line := range c.lines(c.inText()+"\n", false) {
		b.separate(i, "\n")
		if i == 0 && first || i > 0 && (line != "" || blank) {
			b.add(margin)
		}
		b.add(line)
	}
	return b.String()
}

func truncateText(c *call) any {
	text, end := c.runes(c.inText()), c.text("end", "...")
	length, leeway := c.integer("length", 255), c.integer("leeway", 5)
	keep := length - len(c.runes(end))
	if keep < 0 || leeway < 0 {
		panic(c.failf("needs a length that holds the ending, and no negative leeway"))
	}
	if len(text) <= length+leeway {
		return c.in
	}
	kept := string(text[:keep])
	if at := strings.LastIndex(kept, " "); at >= 0 && !c.flag("killwords") {
		kept = kept[:at]
	}
	return kept + end
}

var commentStyles = map[string]struct{ opener, margin, closer string }{
	"plain":  {margin: "# "},
	"erlang": {margin: "% "},
	"c":      {margin: "// "},
	"cblock": {"/*\n", " * ", "\n */"},
	"xml":    {"<!--\n", " - ", "\n-->"},
}

func comment(c *call) any {
	style := commentStyles[c.choice("style", "plain", "erlang", "c", "cblock", "xml")]
	margin := c.text("decoration", style.margin)
	rule := strings.TrimRightFunc(margin, isSpace)
	body := c.replace(margin+c.replace(c.inText(), "\n", "\n"+margin, -1), margin+"\n", rule+"\n", -1)
	if rule != "" {
		body = rule + "\n" + body
	}
	return style.opener + body + "\n" + rule + style.closer
}
