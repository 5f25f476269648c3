package inventory

import (
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/internal/pick"
)

// parseDocument reads a file as Ansible does: as JSON if it is that, and otherwise as YAML.
func (l *loader) parseDocument(f *file) (document entry, ok bool) {
	before := len(l.errs)
	if isJSON(f.text) {
		document = l.parseJSON(f)
	} else if root := l.parseYAML(f); root != nil {
		if f.layout != nil {
			copyLines(root, f.layout)
		}
		r := &yamlReader{loader: l, file: f, anchors: map[anchorUse]*anchored{}}
		document = entry{value: r.value(root, false), line: root.Line}
	}
	return document, len(l.errs) == before && !l.aborted
}

// yamlReader turns nodes into raw values.
type yamlReader struct {
	*loader
	*file
	anchors       map[anchorUse]*anchored
	depth, values int
	// deepest is the greatest depth reached since the enclosing anchor began.
	deepest int
}

type anchorUse struct {
	node   *yaml.Node
	unsafe bool
}

// anchored is a value that aliases share. Each alias still counts in full against the limits.
type anchored struct {
	value          any
	values, height int
	complete       bool
}

func (r *yamlReader) value(n *yaml.Node, unsafe bool) any {
	at := r.at(n.Line)
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if n.Anchor == "" {
		return r.convert(n, unsafe)
	}
	a := r.anchors[anchorUse{n, unsafe}]
	switch {
	case a == nil:
		a = &anchored{}
		r.anchors[anchorUse{n, unsafe}] = a
		values, deepest := r.values, r.deepest
		r.deepest = r.depth
		a.value = r.convert(n, unsafe)
		a.values, a.height, a.complete = r.values-values, r.deepest-r.depth, true
		r.deepest = max(r.deepest, deepest)
	case a.complete:
		r.count(a.values, a.height, at)
	default:
		r.fail(at.errorf("the alias *%s is inside its own anchor", n.Anchor))
	}
	return a.value
}

func (r *yamlReader) count(values, height int, at Origin) {
	if r.values += values; r.values > maxValues {
		r.abort(at.errorf("with its aliases expanded, %w", errTooManyValues))
	}
	if r.deepest = max(r.deepest, r.depth+height); r.deepest > maxNesting {
		r.abort(&Error{at, errTooDeep})
	}
}

func (r *yamlReader) convert(n *yaml.Node, unsafe bool) any {
	at := r.at(n.Line)
	if r.count(1+len(n.Value)/valueBytes, 0, at); r.aborted {
		return nil
	}
	tag := ""
	if n.Style&yaml.TaggedStyle != 0 {
		tag = n.Tag
	}
	if n.Kind == yaml.ScalarNode {
		return r.scalar(n, tag, unsafe)
	}
	if tag != "" && tag != "!unsafe" && tag != "!!map" && tag != "!!seq" {
		r.fail(&Error{at, unsupportedTag(tag)})
	}
	unsafe = unsafe || tag == "!unsafe"
	r.depth++
	defer func() { r.depth-- }()
	if n.Kind == yaml.MappingNode {
		return r.mapping(n, unsafe)
	}
	return pick.Map(n.Content, func(item *yaml.Node) any { return r.value(item, unsafe) })
}

func (r *yamlReader) scalar(n *yaml.Node, tag string, unsafe bool) any {
	at := r.at(n.Line)
	if r.garbled(n.Value) {
		r.fail(&Error{at, errNotUTF8})
	}
	switch {
	case tag == "!vault" || tag == "!vault-encrypted":
		return &sealed{envelope: n.Value, origin: at}
	case tag == "!unsafe":
		// Ansible types such a scalar anew, and overlooks its quotes.
		tag, unsafe = implicitTag(n.Value), true
	case tag == "" && n.Style == 0:
		tag = implicitTag(n.Value)
	case tag == "":
		tag = "!!str"
	}
	switch {
	case tag == "!!str" && unsafe:
		return unsafeText(n.Value)
	case tag == "!!str":
		return textOrTemplate(n.Value, at)
	}
	value, err := typedScalar(tag, n.Value)
	if err != nil {
		r.fail(&Error{at, err})
	}
	return value
}

// mapping puts merged entries first, so that the map's own keys win wherever they stand.
func (r *yamlReader) mapping(n *yaml.Node, unsafe bool) mapping {
	var merged mapping
	own := make(mapping, 0, len(n.Content)/2)
	for pair := range slices.Chunk(n.Content, 2) {
		keyNode, valueNode := pair[0], pair[1]
		value := r.value(valueNode, unsafe)
		if r.aborted {
			return nil
		}
		if keyNode.Tag == "!!merge" {
			merged = append(merged, r.merge(value, r.at(keyNode.Line))...)
			continue
		}
		e := entry{key: r.value(keyNode, false), value: value, text: valueNode.Value, line: keyNode.Line}
		if valueNode.Kind == yaml.AliasNode {
			e.text = valueNode.Alias.Value
		}
		switch key := e.key.(type) {
		case []any, mapping, *sealed:
			r.fail(r.at(e.line).errorf("invalid YAML: a key must be a plain value\n%s", quoteTemplateHint))
			continue
		case *template, unsafeText:
			e.key, _ = asText(key)
		}
		own = append(own, e)
	}
	r.warnOfDuplicates(own)
	if merged != nil {
		own = append(merged, own...)
	}
	return own.lastWins()
}

func (r *yamlReader) merge(value any, at Origin) (merged mapping) {
	sources, ok := value.([]any)
	if !ok {
		sources = []any{value}
	}
	for _, source := range slices.Backward(sources) {
		m, ok := source.(mapping)
		if !ok {
			r.fail(at.errorf("'<<' merges a map or a list of maps, but this is %s", kindOf(source)))
		}
		merged = append(merged, m...)
	}
	return merged
}

func (r *yamlReader) warnOfDuplicates(m mapping) {
	lines := make(map[any]int, len(m))
	for _, e := range m {
		if earlier, ok := lines[e.key]; ok {
			r.warn(r.at(e.line), "%s is set again, so line %d has no effect", quote(scalarText(e.key)), earlier)
		}
		lines[e.key] = e.line
	}
}

// fromYAML serves the from_yaml filter. What looks like a template in the text stays text.
func (s *scope) fromYAML(text string) (any, error) {
	l, f := &loader{inv: &Inventory{}}, &file{path: "the text", text: text}
	var raw any
	if root := l.parseYAML(f); root != nil {
		raw = (&yamlReader{loader: l, file: f, anchors: map[anchorUse]*anchored{}}).value(root, false)
	}
	if len(l.errs) > 0 {
		return nil, l.errs[0]
	}
	return mapLeaves(spot{}, raw, func(_ spot, leaf any) any {
		if value, ok := leaf.(*sealed); ok {
			return s.unseal(value)
		}
		if text, ok := asText(leaf); ok {
			return text
		}
		return leaf
	}), nil
}
