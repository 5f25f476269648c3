package importer

import (
	"cmp"
	"errors"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/inventory/jinja"
)

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

var (
	expression = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	standIn    = regexp.MustCompile(`drovertag(\d+)x`)
)

// hideTags puts a plain word in the place of each expression of a text, so that the text can be split or parsed.
// It fails for what is no text, and for a template with statements.
func hideTags(data any, tags ...string) (text string, all []string, ok bool) {
	switch data := data.(type) {
	case string:
		return data, tags, true
	case inventory.Template:
		text = expression.ReplaceAllStringFunc(string(data), func(tag string) string {
			tags = append(tags, tag)
			return "drovertag" + strconv.Itoa(len(tags)-1) + "x"
		})
		return text, tags, !jinja.IsTemplate(text)
	}
	return "", tags, false
}

// restoreTags undoes hideTags for a part of the text.
func restoreTags(text string, tags []string) any {
	if len(tags) == 0 || !standIn.MatchString(text) {
		return text
	}
	return inventory.Template(standIn.ReplaceAllStringFunc(text, func(word string) string {
		i, _ := strconv.Atoi(standIn.FindStringSubmatch(word)[1]) // the pattern has digits only
		return tags[min(i, len(tags)-1)]
	}))
}

var errTemplateAsKey = errors.New("a key is a template")

// parseYAML reads a text whose expressions hideTags has hidden. As in RKE2, the last of two equal keys counts.
func parseYAML(text string, tags []string) (data any, err error) {
	var convert func(*yaml.Node, int) any
	convert = func(n *yaml.Node, depth int) any {
		const deepest = 32 // an alias may be inside its own anchor
		switch {
		case depth > deepest || n.Kind == 0 || n.Tag == "!!null":
			return nil
		case n.Kind == yaml.DocumentNode:
			return convert(n.Content[0], depth)
		case n.Kind == yaml.AliasNode:
			return convert(n.Alias, depth+1)
		case n.Kind == yaml.SequenceNode:
			return pick.Map(n.Content, func(item *yaml.Node) any { return convert(item, depth+1) })
		case n.Kind == yaml.MappingNode:
			fields := tree{}
			for pair := range slices.Chunk(n.Content, 2) {
				if restoreTags(pair[0].Value, tags) != pair[0].Value {
					err = errTemplateAsKey
				}
				fields[pair[0].Value] = convert(pair[1], depth+1)
			}
			return fields
		}
		return scalarOf(n, tags)
	}
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(text), &root); err != nil {
		return nil, err
	}
	data = convert(&root, 0)
	return data, err
}

// scalarOf types a scalar by YAML 1.1, as RKE2 does.
func scalarOf(n *yaml.Node, tags []string) any {
	if n.Style != 0 {
		return restoreTags(n.Value, tags)
	}
	if whole, err := strconv.ParseInt(n.Value, 0, 64); err == nil {
		return whole
	}
	switch strings.ToLower(n.Value) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	}
	return restoreTags(n.Value, tags)
}

// parseLines reads the YAML that a role makes by pasting texts together, one a line.
func (h *host) parseLines(lines []value) value {
	parse := func(lines []value) (value, error) {
		var texts, tags []string
		for _, line := range lines {
			text, all, ok := hideTags(line.data, tags...)
			if tags = all; !ok && line.data != nil {
				line = h.computed(line)
				text, lines = h.text(line), append(slices.Clip(lines), line)
			}
			texts = append(texts, text)
		}
		data, err := parseYAML(strings.Join(texts, "\n"), tags)
		return join(data, lines...), err
	}
	parsed, err := parse(lines)
	if _, isText := parsed.data.(inventory.Template); err != nil || isText {
		// An expression gives more than a value, such as a whole line.
		parsed, err = parse(pick.Map(lines, func(line value) value {
			if _, isTemplate := line.data.(inventory.Template); isTemplate {
				return h.computed(line)
			}
			return line
		}))
	}
	if err != nil {
		// The parser's words are left out, since they may quote a secret.
		h.fail("%s: %s does not make valid YAML, so RKE2 cannot be running with it\nCorrect it, and import again.", parsed.origin, parsed.name)
	}
	return parsed
}

// newTemplate is a template in the terms of the new inventory, in which nothing is renamed.
type newTemplate string

// nodeOf spells data so that an inventory reads it back as it is.
func nodeOf(data any) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode}
	switch data := data.(type) {
	case *yaml.Node:
		return data
	case []any:
		node.Kind, node.Content = yaml.SequenceNode, pick.Map(data, nodeOf)
	case tree:
		node.Kind = yaml.MappingNode
		// An entry's name reads best at its head.
		for _, key := range slices.SortedFunc(maps.Keys(data), func(a, b string) int { return cmp.Compare(headFirst(a), headFirst(b)) }) {
			node.Content = append(node.Content, plainNode(key), nodeOf(data[key]))
		}
	case inventory.Sealed:
		node.Tag, node.Style, node.Value = "!vault", yaml.LiteralStyle, string(data)
	case inventory.Decimal:
		node.Value = string(data)
	case *big.Int:
		node.Value = data.String()
	case float64:
		if node.Value = strconv.FormatFloat(data, 'f', -1, 64); !strings.Contains(node.Value, ".") {
			node.Value += ".0"
		}
	case inventory.Template:
		node.Style, node.Value = yaml.DoubleQuotedStyle, string(data)
	case newTemplate:
		node.Style, node.Value = yaml.DoubleQuotedStyle, string(data)
	case string:
		if !jinja.IsTemplate(data) {
			return plainNode(data)
		}
		node.Tag, node.Style, node.Value = "!unsafe", yaml.DoubleQuotedStyle, data
	default:
		return plainNode(data)
	}
	return node
}

func headFirst(key string) string {
	if key == "name" || key == "dest" {
		return ""
	}
	return key
}

func plainNode(scalar any) *yaml.Node {
	if text, _ := scalar.(string); strings.ContainsAny(text, "\n\t") || text == "<<" || text == "=" {
		// Blocks lose leading blanks, and YAML 1.1 gives those two words a meaning.
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: text}
	}
	node := &yaml.Node{}
	_ = node.Encode(scalar) // every scalar has a spelling
	return node
}
