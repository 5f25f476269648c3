package secrecy

import (
	"regexp"
	"strings"
)

var (
	// lineStart is the indent, a list's dashes, and a key with its separator, in YAML, JSON, INI, TOML or a file of variables.
	lineStart = regexp.MustCompile(`^([ \t]*)((?:- +)*)(?:(?:export +)?("[^"]+"|'[^']+'|[\w./-]+)(:(?:[ \t]+|$)|[ \t]*=[ \t]*))?`)
	// directive is a setting with no separator, as Redis and keepalived have them.
	directive   = regexp.MustCompile(`^(\w[\w.-]*)[ \t]+(\S+?);?$`)
	blockStart  = regexp.MustCompile(`^[|>][-+\d]*$`)
	nextSetting = regexp.MustCompile(`[ ,;&]+-{0,2}[\w.-]+=| --?[a-z]`)
	brackets    = regexp.MustCompile(`^[\[\]{}, ]*$`)
)

// setting is a line of a configuration, or a key with its block of text. The text need not parse, so no parser reads it.
type setting struct {
	parent   *setting
	indent   int
	key      string
	value    Span
	isBlock  bool
	place    Place
	siblings map[string]string
	// before is the item before it in a list.
	before string
	// fields are those of its latest map, and latest is its latest item.
	fields map[string]string
	latest string
}

// settings finds the values that are secret for their place: this one, or that which the text's own keys give them.
func (p Place) settings(text string) (spans []Span) {
	if whole := (Span{0, len(text)}).trimmed(text); p.holds(whole.Of(text)) {
		return []Span{whole}
	}
	if !strings.ContainsAny(text, ":=\n") {
		return nil
	}
	for _, s := range readSettings(text) {
		value := s.value.Of(text)
		if s.place = s.parent.place.Item(s.before); s.key != "" {
			s.place = s.parent.place.Field(s.key, func(key string) (string, bool) { text, ok := s.siblings[key]; return text, ok })
		}
		plain, offsets := unquote(value)
		switch {
		case s.isBlock:
			spans = append(spans, Shift(s.place.settings(value), s.value.From)...)
		case offsets != nil:
			for _, found := range s.place.Find(plain) {
				spans = append(spans, Span{s.value.From + offsets[found.From], s.value.From + offsets[found.To]})
			}
		case s.place == Anywhere && s.key == "":
			if m := directive.FindStringSubmatchIndex(value); m != nil {
				if found := (Span{m[4], m[5]}); !Common(found.Of(value)) && Of(value[:m[3]]).holds(found.Of(value)) {
					spans = append(spans, Shift([]Span{found}, s.value.From)...)
				}
			}
		case !s.place.holds(value), brackets.MatchString(value):
		case s.place == secretData || !strings.HasPrefix(strings.TrimPrefix(value, "["), "{"): // assignments reads a flow map
			spans = append(spans, s.value)
		}
	}
	return spans
}

func readSettings(text string) (settings []*setting) {
	root := &setting{indent: -1}
	open, end := root, 0
	for line := range strings.Lines(text) {
		from := end
		end += len(line)
		line = strings.TrimRight(line, " \t\r\n")
		content := strings.TrimLeft(line, " \t")
		if open.isBlock && (content == "" || len(line)-len(content) > open.indent) {
			open.value.To = end
			continue
		}
		if content == "---" {
			open, root.fields = root, nil
		}
		if content == "" || content == "---" || content[0] == '#' {
			continue
		}
		m := lineStart.FindStringSubmatch(line)
		indent, listed, separator := len(m[1]), m[2] != "", strings.TrimSpace(m[4])
		// A list may stand as far left as its key.
		for open.indent > indent || open.indent == indent && (!listed || open.key == "") {
			open = open.parent
		}
		if listed || open.fields == nil {
			open.fields = map[string]string{}
		}
		value := line[len(m[0]):]
		value = value[:valueLength(value, separator)]
		s := &setting{parent: open, indent: indent, key: strings.Trim(m[3], `"'`), siblings: open.fields, before: open.latest}
		if s.value = (Span{from + len(m[0]), from + len(m[0]) + len(value)}); s.key != "" {
			s.indent += len(m[2])
		}
		if blockStart.MatchString(value) {
			s.isBlock, s.value = true, Span{end, end}
		}
		s.siblings[s.key], open.latest = strings.Trim(value, `"'`), strings.Trim(content[len(m[2]):], `"',`)
		settings, open = append(settings, s), s
	}
	return settings
}

// valueLength leaves out what follows a value on its line: a comment, a comma or further settings.
func valueLength(rest, separator string) int {
	if _, offsets := unquote(rest); offsets != nil {
		if end := offsets[len(offsets)-1] + 1; end == len(rest) || strings.IndexByte(" ,;", rest[end]) >= 0 {
			return end
		}
	}
	if separator != "=" {
		rest, _, _ = strings.Cut(rest, " #")
		return len(strings.TrimRight(rest, ", "))
	}
	if next := nextSetting.FindStringIndex(rest); next != nil && !strings.HasPrefix(rest, sopsValue) {
		return next[0]
	}
	return len(rest)
}

// unquote reads the quoted text that a value starts with. offsets has the place of each byte and of the closing quote, or is nil.
func unquote(value string) (plain string, offsets []int) {
	if value == "" || value[0] != '"' && value[0] != '\'' {
		return "", nil
	}
	var out []byte
	for i := 1; i < len(value); i++ {
		offsets = append(offsets, i)
		c := value[i]
		switch rest := value[i+1:]; {
		case c == '\'' && value[0] == '\'' && strings.HasPrefix(rest, "'"):
			i++
		case c == value[0]:
			return string(out), offsets
		case c == '\\' && value[0] == '"' && rest != "":
			if escape := strings.IndexByte(`nt"\`, rest[0]); escape >= 0 {
				c, i = "\n\t\"\\"[escape], i+1
			}
		}
		out = append(out, c)
	}
	return "", nil
}
