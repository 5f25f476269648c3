package inventory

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
