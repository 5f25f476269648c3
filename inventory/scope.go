package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/inventory/jinja"
	"github.com/drover-rke2/drover/inventory/secrecy"
)

var (
	errLoop         = errors.New("variables refer to one another in a loop")
	errChainTooLong = errors.New("templates refer to one another more than 100 deep, which is the limit")
)

// trace collects what one computation rests on.
type trace struct {
	reads    []read
	secrets  []string
	isSecret map[string]bool
}

func (t *trace) addSecrets(secrets ...string) {
	for _, secret := range secrets {
		if t.isSecret == nil {
			t.isSecret = map[string]bool{"": true}
		}
		if !t.isSecret[secret] {
			t.isSecret[secret], t.secrets = true, append(t.secrets, secret)
		}
	}
}

// scope is a host's variables as one template sees them.
type scope struct {
	*Resolver
	*trace
	host *hostView
	// foreign says that the host was reached through hostvars, where its values are the same for every reader.
	foreign bool
}

func (r *Resolver) newScope(view *hostView) *scope {
	return &scope{Resolver: r, trace: &trace{}, host: view}
}

func (s *scope) addReads(reads ...read) {
	for _, read := range reads {
		if !s.foreign && !slices.Contains(s.reads, read) {
			s.reads = append(s.reads, read)
		}
	}
}

func (s *scope) lookUp(name string) *variable {
	v := s.find(s.host, name)
	s.addReads(read{name, v})
	return v
}

// Lookup gives a template a variable. The templates and encrypted values inside it wait until they are read.
func (s *scope) Lookup(name string) (any, bool, error) {
	v := s.lookUp(name)
	s.asked[name] = true
	switch {
	case v == nil && name == "ansible_host" && !s.foreign:
		return s.Lookup("inventory_hostname")
	case v == nil && name == "vars" && !s.foreign:
		return s, true, nil
	case v == nil, s.foreign && v.isDefault:
		// Role defaults are not part of hostvars.
		return nil, false, nil
	case v == awaitedFact:
		return nil, false, fmt.Errorf("%s is %w", name, ErrNeedsFacts)
	}
	value, ok := s.constants[v]
	if !ok {
		constant := true
		if value = s.expose(v, &constant); constant && !v.personal {
			s.constants[v] = value
		}
	}
	if v.secret {
		s.addSecrets(secretsIn(value)...)
		return jinja.Secret{Value: value}, true, nil
	}
	return value, true, nil
}

// expose turns a variable's raw value into Jinja's types, and clears constant if the result belongs to this scope.
func (s *scope) expose(v *variable, constant *bool) any {
	return mapLeaves(v.spot(), v.value, func(at spot, raw any) any {
		var lazy jinja.Lazy
		text, isText := asText(raw)
		switch leaf := raw.(type) {
		case *template:
			lazy = func() (any, error) { return s.render(v, at, leaf) }
		case *sealed:
			lazy = s.unseal(leaf)
		case allHostVars:
			*constant = false
			return allHostVars{s}
		default:
			if isText {
				raw = text
			}
			if secrecy.IsSOPS(text) {
				lazy = func() (any, error) { return nil, &templateError{v.name, v.origin, cmp.Or(v.locked, secrecy.ErrSOPS)} }
			} else if _, spans := secretParts(at, raw); len(spans) > 0 && v.marksByRule() {
				lazy = func() (any, error) { return s.markByRule(at, raw), nil }
			} else {
				return raw
			}
		}
		*constant = false
		return lazy
	})
}

// marksByRule is false where all is secret anyway, and for the text of a file: what a Secret object in it holds is not secret elsewhere.
func (v *variable) marksByRule() bool { return !v.secret && v.name != "" }

func (s *scope) unseal(value *sealed) jinja.Lazy {
	return func() (any, error) {
		plain, err := value.open(s.inv.passwords)
		s.addSecrets(plain)
		return jinja.Secret{Value: plain}, err
	}
}

// force computes the whole of a variable.
func (s *scope) force(v *variable) (any, error) {
	if v == awaitedFact {
		return nil, ErrNeedsFacts
	}
	data, err := forceAll(s.expose(v, new(bool)))
	if v.secret {
		data = s.markAll(data)
	}
	return data, err
}

// forceAll computes what is lazy, and drops the keys and items that are omit.
func forceAll(value any) (any, error) {
	switch value := value.(type) {
	case jinja.Lazy:
		// What a template returns holds nothing lazy.
		return value()
	case []any:
		items := make([]any, 0, len(value))
		for _, item := range value {
			if item, err := forceAll(item); err == nil {
				items = append(items, item)
			} else if !errors.Is(err, jinja.ErrOmitted) {
				return nil, err
			}
		}
		return items, nil
	case *jinja.Dict:
		dict := &jinja.Dict{}
		for key, item := range value.All() {
			if item, err := forceAll(item); err == nil {
				dict.Set(key, item)
			} else if !errors.Is(err, jinja.ErrOmitted) {
				return nil, err
			}
		}
		return dict, nil
	case jinja.Mapping:
		dict := &jinja.Dict{}
		for _, key := range value.Keys() {
			item, _, err := value.Lookup(key)
			if err != nil {
				return nil, err
			}
			dict.Set(key, item)
		}
		return forceAll(dict)
	}
	return value, nil
}

// rendering is a template in progress.
type rendering struct {
	host     *hostView
	template *template
	name     string
}

// templateError is the innermost failure in a chain of templates.
type templateError struct {
	name   string
	origin Origin
	err    error
}

func (e *templateError) Error() string { return e.err.Error() }
func (e *templateError) Unwrap() error { return e.err }

// render computes one template inside v, or recalls it.
func (s *scope) render(v *variable, at spot, t *template) (any, error) {
	o := s.recall(s.host, t)
	if o == nil {
		if err := s.checkChain(v, t); err != nil {
			return nil, err
		}
		inner := s.newScope(s.host)
		s.active = append(s.active, rendering{s.host, t, v.name})
		data, err := inner.evaluate(v, at, t)
		s.active = s.active[:len(s.active)-1]
		o = &outcome{data: data, err: err, reads: inner.reads, secrets: inner.secrets}
		s.remember(s.host, t, o, v.personal)
	}
	s.addReads(o.reads...)
	s.addSecrets(o.secrets...)
	return o.data, o.err
}

func (s *scope) checkChain(v *variable, t *template) error {
	if len(s.active) >= maxTemplateDepth {
		return errChainTooLong
	}
	start := slices.IndexFunc(s.active, func(a rendering) bool { return a.host == s.host && a.template == t })
	if start < 0 {
		return nil
	}
	names := pick.Map(s.active[start:], func(a rendering) string { return a.name })
	return fmt.Errorf("%w: %s > %s", errLoop, strings.Join(names, " > "), v.name)
}

func (s *scope) evaluate(v *variable, at spot, t *template) (any, error) {
	var result jinja.Result
	env := jinja.Env{Vars: s, DirOf: s.lookupDir(t), DecryptFile: s.decryptFile, ParseYAML: s.fromYAML}
	parsed, err := t.parse()
	if err == nil {
		result, err = parsed.Render(env)
	} else if v.secret || v.marksByRule() && len(at.place.FindInTemplate(t.text)) > 0 {
		// The parser's message may quote the text, which is most likely a password with "{{" in it.
		err = errors.New("the value is not a valid template; mark it !unsafe to keep it as text, or under SOPS put it in a raw block")
	}
	if text, _ := result.Value.(string); secrecy.IsSOPS(text) {
		err = secrecy.ErrSOPS
	} else if remaining(maxValues, result.Value) < 0 {
		err = errTooManyValues
	}
	if _, known := errors.AsType[*templateError](err); err != nil && !known {
		err = &templateError{v.name, t.origin, err}
	}
	switch {
	case err != nil:
		return nil, err
	case v.secret:
		return s.markAll(result.Value), nil
	case result.Secret:
		result.Value = s.markTraces(t, parsed, env, result.Value)
	}
	if v.marksByRule() {
		return s.markByRule(at, result.Value), nil
	}
	return result.Value, nil
}

func (s *scope) decryptFile(path string, content []byte) ([]byte, bool, error) {
	plain, encrypted, err := s.inv.DecryptFile(path, content)
	if encrypted {
		s.addSecrets(strings.TrimSpace(string(plain)))
	}
	return plain, encrypted, err
}
