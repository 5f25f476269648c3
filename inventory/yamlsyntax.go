package inventory

import (
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// parseYAML returns nil for an empty file, and after a failure.
func (l *loader) parseYAML(f *file) *yaml.Node {
	if !l.fitsParser(f, yamlItemMarks) {
		return nil
	}
	root, second, err := decodeYAML(f.text)
	if err != nil && strings.Contains(f.text, "\t") {
		if root, second, err = decodeYAML(withoutLayoutTabs(f.text)); err == nil {
			l.warn(f.at(0), "laid out with tabs, which Ansible refuses in YAML; use spaces")
		}
	}
	switch {
	case err != nil:
		l.fail(yamlSyntaxError(f, err, func(text string) error { _, _, err := decodeYAML(text); return err }))
	case second != nil:
		l.fail(f.at(second.Line).errorf("a second YAML document starts here, but only one is allowed\nRemove this '---'."))
	default:
		return root
	}
	return nil
}

// yaml.v3 ends a plain scalar inside brackets at a '?', as in [https://host/path?query]. Ansible does not.
// So such a mark passes through the parser as a character for private use.
const hiddenQuestionMark = "\ue03f"

var questionMarkInWord = regexp.MustCompile(`([^\s\[{,])\?`)

func restoreQuestionMarks(n *yaml.Node) {
	n.Value = strings.ReplaceAll(n.Value, hiddenQuestionMark, "?")
	for _, child := range n.Content {
		restoreQuestionMarks(child)
	}
}

func decodeYAML(text string) (root, second *yaml.Node, err error) {
	root, second, err = decodeDocuments(text)
	if err == nil || !strings.Contains(text, "?") || strings.Contains(text, hiddenQuestionMark) {
		return root, second, err
	}
	if root, second, err = decodeDocuments(questionMarkInWord.ReplaceAllString(text, "${1}"+hiddenQuestionMark)); root != nil {
		restoreQuestionMarks(root)
	}
	return root, second, err
}

func decodeDocuments(text string) (root, second *yaml.Node, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var first, next yaml.Node
	if err = decoder.Decode(&first); err == nil {
		root = first.Content[0]
		if err = decoder.Decode(&next); err == nil {
			second = &next
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return root, second, err
}

var (
	tabsBeforeNothing = regexp.MustCompile(`(?m)^ *\t[ \t]*(#|$)`)
	tabsAfterDash     = regexp.MustCompile(`(?m)^([ \t]*-)\t+`)
	tabIndent         = regexp.MustCompile(`(?m)^\t+`)
	spaceIndent       = regexp.MustCompile(`(?m)^\t* +[^\s#]`)
)

// withoutLayoutTabs removes the tabs whose meaning is beyond doubt. Indentation that mixes tabs and spaces stays.
func withoutLayoutTabs(text string) string {
	text = tabsAfterDash.ReplaceAllString(tabsBeforeNothing.ReplaceAllString(text, "$1"), "$1 ")
	if spaceIndent.MatchString(text) {
		return text
	}
	return tabIndent.ReplaceAllStringFunc(text, func(tabs string) string { return strings.Repeat("  ", len(tabs)) })
}

var (
	yamlMessage   = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced$`)
)

// yamlSyntaxError finds the faulty line. yaml.v3 often names the start of the enclosing block, or no line at all.
func yamlSyntaxError(f *file, err error, decode func(text string) error) error {
	problem := func(err error) (line int, message string) {
		m := yamlMessage.FindStringSubmatch(err.Error())
		if m == nil {
			return 0, err.Error()
		}
		line, _ = strconv.Atoi(m[1])
		return line, m[2]
	}
	line, message := problem(err)
	if strings.HasPrefix(message, "exceeded max depth") {
		return &Error{f.at(max(line, 1)), errTooDeep}
	}
	lines := strings.SplitAfter(f.text, "\n")
	const smallEnough = 256 << 10
	if len(f.text) < smallEnough {
		// The shortest start of the file that fails in the same way ends with the fault.
		low, high := max(line, 1), len(lines)
		for low < high {
			middle := (low + high) / 2
			if cut := decode(strings.Join(lines[:middle], "")); cut != nil && cut.Error() == err.Error() {
				high = middle
			} else {
				low = middle + 1
			}
		}
		line = high
	}
	line = min(max(line, 1), len(lines))
	text := lines[line-1]
	switch indent := text[:len(text)-len(strings.TrimLeft(text, " \t"))]; {
	case unknownAnchor.MatchString(message):
		message = "a value that starts with '*' is an alias, and this one has no anchor; quote it to keep it as text"
	case strings.HasPrefix(text, "```"):
		message = "this is a Markdown fence; remove the lines with ```"
	case strings.Contains(indent, "\t"):
		message = "the line is indented with a tab; use spaces"
	case strings.Contains(strings.Join(lines[max(line-2, 0):line], ""), "\u00a0"):
		message += "\nThis line or the one above holds a no-break space (U+00A0). Replace it with a plain one."
	case strings.Contains(text, ": {{") || strings.Contains(text, "- {{") || strings.Contains(text, ": {%"):
		message += "\n" + quoteTemplateHint
	}
	return f.at(line).errorf("invalid YAML: %s", message)
}

const quoteTemplateHint = `A value that starts with a template must be quoted: "{{ name }}".`
