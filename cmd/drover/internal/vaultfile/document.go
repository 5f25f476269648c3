package vaultfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// document is YAML whose scalars can be replaced while every other byte stays. Its text has Unix line ends, and ends in one.
type document struct {
	text string
	// leaves are the keys, scalars and aliases, in the text's order.
	leaves []*leaf
	// lineStarts holds the offset of each line.
	lineStarts []int
}

type leaf struct {
	*yaml.Node
	// path says where the leaf stands, and shape does so without the positions in lists.
	path, shape   string
	isKey, inFlow bool
	// within is the indent of its key or dash. A block's lines need more.
	within int
}

// spelling is one way to write a scalar: head ends with the closing quote or the '|', and body holds a block's lines.
type spelling struct {
	head, body string
	// value is what it reads as.
	value string
}

var (
	lineBreak   = regexp.MustCompile("[\n\u0085\u2028\u2029]")
	lineInError = regexp.MustCompile(`^yaml: (line \d+: .*)`)
)

// parseDocument returns errors that quote none of the text.
func parseDocument(text string) (*document, error) {
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	d := &document{text: text, lineStarts: []int{0}}
	for _, at := range lineBreak.FindAllStringIndex(text, -1) {
		d.lineStarts = append(d.lineStarts, at[1])
	}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var root yaml.Node
		err := decoder.Decode(&root)
		switch {
		case errors.Is(err, io.EOF):
			return d, nil
		case err == nil:
			d.collect(leaf{Node: root.Content[0]})
		case lineInError.MatchString(err.Error()):
			return nil, errors.New("invalid YAML near " + strings.TrimPrefix(err.Error(), "yaml: "))
		default:
			return nil, errors.New("invalid YAML; a value that starts with a sign such as * or @ needs quotes")
		}
	}
}

func (d *document) collect(l leaf) {
	if l.Kind == yaml.ScalarNode || l.Kind == yaml.AliasNode || l.Style&yaml.TaggedStyle != 0 {
		d.leaves = append(d.leaves, &l)
	}
	inFlow := l.inFlow || l.Style&yaml.FlowStyle != 0
	for i, child := range l.Content {
		inner := leaf{child, l.path + "[" + strconv.Itoa(i) + "]", l.shape + "[]", false, inFlow, child.Column - len(" - ")}
		if l.Kind == yaml.MappingNode {
			key := l.Content[i-i%2]
			inner = leaf{child, l.path + "." + key.Value, l.shape + "." + key.Value, key == child, inFlow, key.Column - 1}
		}
		d.collect(inner)
	}
}

// extent is where a scalar stands: its head from..headEnd, perhaps a comment, and a block's lines lineEnd..to.
type extent struct{ from, headEnd, lineEnd, to int }

var (
	properties = regexp.MustCompile(`^(?:[&!]\S*\s+)+`)
	heads      = map[yaml.Style]*regexp.Regexp{
		yaml.DoubleQuotedStyle: regexp.MustCompile(`^(?s)"(?:[^"\\]|\\.)*"`),
		yaml.SingleQuotedStyle: regexp.MustCompile(`^'(?:[^']|'')*'`),
		yaml.LiteralStyle:      regexp.MustCompile(`^\|[-+\d]*`),
		yaml.FoldedStyle:       regexp.MustCompile(`^>[-+\d]*`),
	}
)

// locate finds a tagged scalar's end, which the parser does not tell.
func (d *document) locate(l *leaf) (e extent, err error) {
	e.from = d.lineStarts[l.Line-1]
	for range l.Column - 1 {
		_, size := utf8.DecodeRuneInString(d.text[e.from:])
		e.from += size
	}
	start, head := e.from+len(properties.FindString(d.text[e.from:])), l.Value
	if pattern := heads[l.Style&^yaml.TaggedStyle]; pattern != nil {
		head = pattern.FindString(d.text[start:])
	}
	if head == "" || !strings.HasPrefix(d.text[start:], head) {
		return e, l.errorf("!vault needs a value after it, in quotes or as a block with '|'")
	}
	e.headEnd = start + len(head)
	e.lineEnd = e.headEnd + strings.Index(d.text[e.headEnd:], "\n")
	e.to = e.lineEnd
	if l.Style&(yaml.LiteralStyle|yaml.FoldedStyle) == 0 || strings.TrimSpace(l.Value) == "" {
		return e, nil
	}
	end, indent := e.lineEnd, indentOf(d.text[e.lineEnd:])-indentOf(l.Value)
	for line := range strings.Lines(d.text[e.lineEnd+1:]) {
		if end += len(line); strings.TrimSpace(line) == "" {
			continue
		} else if indentOf(line) < indent {
			break
		}
		e.to = end
	}
	return e, nil
}

// indentOf measures the first line that is not blank.
func indentOf(text string) int {
	lead := text[:len(text)-len(strings.TrimLeft(text, " \n"))]
	return len(lead) - 1 - strings.LastIndex(lead, "\n")
}

func (l *leaf) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %w", l.Line, fmt.Errorf(format, args...))
}

// spellingOf returns a scalar as it is written.
func (d *document) spellingOf(l *leaf) (spelling, error) {
	e, err := d.locate(l)
	if err != nil {
		return spelling{}, err
	}
	return spelling{d.text[e.from:e.headEnd], d.text[e.lineEnd:e.to], l.Value}, nil
}

// spell writes a value for a leaf's place: as a block of the given indent where that can be, and else in quotes. 0 means quotes.
func (l *leaf) spell(tag, value string, indent int) spelling {
	if l.Anchor != "" {
		tag = "&" + l.Anchor + " " + tag
	}
	hasLines, lines := strings.Contains(strings.TrimSpace(value), "\n"), strings.TrimSuffix(value, "\n")
	switch printable := !strings.ContainsFunc(value, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }); {
	case printable && !strings.Contains(value, "\n"):
		return spelling{head: tag + " '" + strings.ReplaceAll(value, "'", "''") + "'", value: value}
	case !printable || !hasLines || indent == 0 || l.inFlow || strings.TrimSpace(lines) != lines:
		// Go's escapes are all YAML's too.
		return spelling{head: tag + " " + strconv.Quote(value), value: value}
	case lines == value:
		tag += " |-"
	default:
		tag += " |"
	}
	if indent <= l.within {
		indent = l.within + 2
	}
	return spelling{tag, indented(lines, indent), value}
}

// rewrite gives leaves other spellings, and proves that the result reads as intended. Where it does not, as when a block would swallow
// the comment below it, the values are put in quotes.
func (d *document) rewrite(spellings map[*leaf]spelling) (string, error) {
	for _, quoted := range []bool{false, true} {
		text, err := d.splice(spellings, quoted)
		if err != nil {
			return "", err
		}
		result, err := parseDocument(text)
		if err == nil && slices.EqualFunc(d.leaves, result.leaves, func(before, after *leaf) bool {
			want, changed := spellings[before]
			return before.path == after.path && (changed && after.Value == want.value || !changed && after.Value == before.Value)
		}) {
			return text, nil
		}
	}
	return "", errors.New("a !vault value is laid out in a way that cannot be kept; write it on the line of its name")
}

func (d *document) splice(spellings map[*leaf]spelling, quoted bool) (string, error) {
	var out strings.Builder
	done := 0
	for _, l := range d.leaves {
		s, changed := spellings[l]
		if !changed {
			continue
		}
		e, err := d.locate(l)
		if err != nil {
			return "", err
		}
		if quoted && s.body != "" {
			s = spelling{head: properties.FindString(s.head) + strconv.Quote(s.value)}
		}
		out.WriteString(d.text[done:e.from] + s.head)
		if done = e.headEnd; s.body != "" || e.to > e.lineEnd {
			out.WriteString(d.text[e.headEnd:e.lineEnd] + s.body)
			done = e.to
		}
	}
	return out.String() + d.text[done:], nil
}
