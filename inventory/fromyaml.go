package inventory

import "github.com/drover-rke2/drover/inventory/jinja"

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
	return s.exposeAsData(raw), nil
}

func (s *scope) exposeAsData(raw any) any {
	switch raw := raw.(type) {
	case []any:
		items := make([]any, len(raw))
		for i, item := range raw {
			items[i] = s.exposeAsData(item)
		}
		return items
	case mapping:
		dict := &jinja.Dict{}
		for _, e := range raw {
			dict.Set(e.key, s.exposeAsData(e.value))
		}
		return dict
	case *template:
		text, _ := asText(raw)
		return text
	}
	return s.expose(nil, raw, new(bool))
}
