package inventory

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// hiddenSpace matches a line in which a no-break space stands for the indentation, or for the blank after a dash or a key.
var hiddenSpace = regexp.MustCompile(`^[ -]*([\w./-]+:)?\x{a0}`)

// ExplainYAML gives a file that another parser has read the messages of an inventory's files. failure is that parser's
// error. Without one it still finds the no-break spaces that leave a file valid, with another meaning.
func ExplainYAML(path string, content []byte, failure error) error {
	if failure == nil && !strings.Contains(string(content), "\u00a0") {
		return nil
	}
	f := decodeFile(path, content)
	lines := strings.Split(f.text, "\n")
	documents, err := decodeStream(f.text)
	if err != nil && failure != nil {
		return yamlSyntaxError(f, err, func(text string) error { _, err := decodeStream(text); return err })
	}
	var fault error
	walkNodes(documents, func(n *yaml.Node) {
		switch {
		case fault != nil:
		case n.Kind == yaml.ScalarNode && n.Style == 0 && n.Line <= len(lines) && hiddenSpace.MatchString(lines[n.Line-1]):
			fault = f.at(n.Line).errorf("a no-break space (U+00A0) makes this line mean something else; replace it with a plain one")
		case failure != nil && n.Kind == yaml.MappingNode && len(n.Content) > 0 && n.Content[0].Kind == yaml.MappingNode:
			fault = f.at(n.Line).errorf("invalid YAML: a key must be a plain value\nOnly a file whose name ends in .j2 is a template.")
		}
	})
	if fault != nil || failure == nil {
		return fault
	}
	if i := slices.IndexFunc(lines, f.garbled); i >= 0 {
		return &Error{f.at(i + 1), errNotUTF8}
	}
	return fmt.Errorf("%s: %w", path, failure)
}

func decodeStream(text string) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return documents, err
		}
		documents = append(documents, &document)
	}
}

func walkNodes(nodes []*yaml.Node, visit func(*yaml.Node)) {
	for _, n := range nodes {
		visit(n)
		walkNodes(n.Content, visit)
	}
}
