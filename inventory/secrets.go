package inventory

import (
	"math/big"
	"reflect"

	"github.com/drover-rke2/drover/inventory/jinja"
	"github.com/drover-rke2/drover/inventory/secrecy"
)

// spot is where a part of a value stands: under which key, and what the keys above it say of secrecy.
type spot struct {
	key   string
	place secrecy.Place
}

func (v *variable) spot() spot { return spot{v.name, secrecy.Of(v.name)} }

// mapLeaves copies a raw or computed value into Jinja's lists and maps, with all that is neither replaced.
func mapLeaves(at spot, value any, replace func(at spot, leaf any) any) any {
	switch value := value.(type) {
	case []any:
		items, before := make([]any, len(value)), ""
		for i, item := range value {
			items[i] = mapLeaves(spot{at.key, at.place.Item(before)}, item, replace)
			before, _ = asText(item)
		}
		return items
	case mapping:
		dict := &jinja.Dict{}
		for _, e := range value {
			dict.Set(e.key, e.value)
		}
		return mapLeaves(at, dict, replace)
	case *jinja.Dict:
		sibling := func(key string) (string, bool) {
			item, ok := value.Get(key)
			text, _ := asText(item)
			return text, ok
		}
		dict := &jinja.Dict{}
		for key, item := range value.All() {
			name := scalarText(key)
			dict.Set(key, mapLeaves(spot{name, at.place.Field(name, sibling)}, item, replace))
		}
		return dict
	}
	return replace(at, value)
}

// secretParts returns a raw scalar's text, and the parts of it that are secret by their place or form.
func secretParts(at spot, leaf any) (string, []secrecy.Span) {
	text, _ := asText(leaf)
	switch leaf.(type) {
	case *template:
		return text, at.place.FindInTemplate(text)
	case int64, *big.Int, float64:
		text = scalarText(leaf)
	}
	return text, at.place.Find(text)
}

// markAll marks every scalar of a computed value as secret.
func (s *scope) markAll(value any) any {
	s.addSecrets(secretsIn(value)...)
	return mapLeaves(spot{}, value, func(_ spot, leaf any) any {
		if _, marked := leaf.(jinja.Secret); marked {
			return leaf
		}
		return jinja.Secret{Value: leaf}
	})
}

// markParts marks a scalar of which these parts are secret.
func (s *scope) markParts(leaf any, spans []secrecy.Span) any {
	text, isText := leaf.(string)
	switch {
	case len(spans) == 0:
		return leaf
	case !isText:
		return s.markAll(leaf)
	}
	for _, span := range spans {
		s.addSecrets(span.Of(text))
	}
	s.parts[text] = secrecy.Merge(s.parts[text], spans)
	return jinja.Secret{Value: text}
}

// markByRule marks what is secret in a computed value by its place or form, though it is stored in the clear.
func (s *scope) markByRule(at spot, value any) any {
	return mapLeaves(at, value, func(at spot, leaf any) any {
		bare := leaf
		if marked, ok := leaf.(jinja.Secret); ok {
			if text, _ := marked.Value.(string); s.parts[text] == nil {
				return leaf
			}
			bare = marked.Value
		}
		text, spans := secretParts(at, bare)
		if len(spans) == 0 {
			return leaf
		}
		for _, span := range spans {
			if part := span.Of(text); !s.isSecret[part] {
				s.inTheClear[part] = true
			}
		}
		return s.markParts(bare, spans)
	})
}

// markTraces marks what the secrets that a template read have left in its result. To see that, it renders the template again with the
// secrets masked: what comes out the same does not depend on them.
func (s *scope) markTraces(t *template, parsed *jinja.Template, env jinja.Env, result any) any {
	outline := secrecy.Outline(t.text)
	env.Vars = maskedVars{s, s}
	twin, err := parsed.Render(env)
	if err != nil || twin.Secret {
		// A filter needs the real text, or a lookup reads a secret by itself. Then only the template's own text is sure to be none.
		twin.Value = outline
	}
	var mark func(value, twin any) any
	mark = func(value, twin any) any {
		switch value := value.(type) {
		case []any:
			if twins, ok := twin.([]any); ok && len(twins) == len(value) {
				items := make([]any, len(value))
				for i, item := range value {
					items[i] = mark(item, twins[i])
				}
				return items
			}
		case *jinja.Dict:
			if twins, ok := twin.(*jinja.Dict); ok {
				dict := &jinja.Dict{}
				for key, item := range value.All() {
					twin, _ := twins.Get(key)
					dict.Set(key, mark(item, twin))
				}
				return dict
			}
		case string:
			if twin, ok := twin.(string); ok {
				return s.markParts(value, secrecy.Beyond(value, twin, outline))
			}
		default:
			if reflect.DeepEqual(value, twin) {
				return value
			}
		}
		return s.markAll(value)
	}
	return mark(result, twin.Value)
}

// maskedVars are variables with Mask for their secrets.
type maskedVars struct {
	jinja.Mapping
	s *scope
}

func (m maskedVars) Lookup(name string) (any, bool, error) {
	value, ok, err := m.Mapping.Lookup(name)
	return m.masked(value, false), ok, err
}

func (m maskedVars) masked(value any, secret bool) any {
	return mapLeaves(spot{}, value, func(_ spot, leaf any) any {
		switch leaf := leaf.(type) {
		case jinja.Secret:
			return m.masked(leaf.Value, true)
		case jinja.Lazy:
			return jinja.Lazy(func() (any, error) {
				value, err := leaf()
				return m.masked(value, secret), err
			})
		case jinja.Mapping:
			return maskedVars{leaf, m.s}
		case nil, bool:
			return leaf
		}
		if secret && leaf != "" {
			return secrecy.Hide(m.s.markedParts(leaf))
		}
		return leaf
	})
}

// markedParts returns the text of a scalar that is marked, and its secret parts.
func (r *Resolver) markedParts(leaf any) (string, []secrecy.Span) {
	text := scalarText(leaf)
	if spans := r.parts[text]; spans != nil {
		return text, spans
	}
	return text, []secrecy.Span{{To: len(text)}}
}

// secretsIn returns the texts in a value that is secret as a whole. A number counts only if it is long enough to be a password:
// masking every 22 or 6443 would hide nothing, and garble much.
func secretsIn(value any) (secrets []string) {
	mapLeaves(spot{}, value, func(_ spot, leaf any) any {
		switch leaf := leaf.(type) {
		case string:
			secrets = append(secrets, leaf)
		case int64, *big.Int:
			if text := scalarText(leaf); !secrecy.Common(text) {
				secrets = append(secrets, text)
			}
		}
		return nil
	})
	return secrets
}

// noteSecrets fills in what a Value says of its secrets.
func (s *scope) noteSecrets(v *variable, value *Value) {
	value.Secrets = s.secrets
	for _, secret := range s.secrets {
		if s.inTheClear[secret] {
			value.InTheClear = append(value.InTheClear, secret)
		}
	}
	value.masked = mapLeaves(v.spot(), value.marked, func(at spot, leaf any) any {
		marked, _ := leaf.(jinja.Secret)
		if _, isText := marked.Value.(string); !isText || marked.Value == "" {
			return leaf
		}
		text, spans := s.markedParts(marked.Value)
		evident := at.place.Find(text)
		for _, span := range spans {
			if span.Within(evident) {
				continue
			}
			// A common word is searched for only where it stands alone.
			for common := secrecy.Common(span.Of(text)); common && span.Grown(text) != span; {
				span = span.Grown(text)
			}
			value.Inconspicuous = append(value.Inconspicuous, span.Of(text))
		}
		return secrecy.Hide(text, spans)
	})
}
