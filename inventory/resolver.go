package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/drover-rke2/drover/inventory/jinja"
	"github.com/drover-rke2/drover/inventory/secrecy"
)

var (
	// ErrNotSet is what Get returns, unwrapped, for a variable that the host does not have or that is omit.
	ErrNotSet = errors.New("the variable is not set")
	// ErrNeedsFacts is wrapped by the error of a value that rests on the facts of a host that has none yet.
	ErrNeedsFacts = errors.New("known after connecting")
)

// Context is what a Resolver knows beside the inventory. Its values are nil, booleans, numbers and strings,
// and slices and string-keyed maps of them.
type Context struct {
	// Defaults rank as role defaults do, below everything else. Their strings may be templates.
	Defaults map[string]any
	// Facts holds, for each host that has been observed, facts such as "ansible_default_ipv4".
	// They rank below -e only. "ansible_facts" is made from them.
	Facts map[string]map[string]any
}

// Resolver gives variables their values, on demand. It is safe for concurrent use.
type Resolver struct {
	inv      *Inventory
	facts    map[string]map[string]any
	defaults map[string]*variable
	globals  map[string]*variable

	mu    sync.Mutex
	views map[string]*hostView
	// shared holds, for each *variable and *template, outcomes that other hosts may be able to use.
	shared map[any][]*outcome
	// constants holds the values of variables without templates or Vault, in Jinja's types.
	constants map[*variable]any
	templates map[string]*variable
	// parts says which parts of a text are secret. A marked text that it lacks is secret as a whole.
	parts map[string][]secrecy.Span
	// inTheClear holds the secrets that only their place or form made so.
	inTheClear map[string]bool
	// asked holds the names that templates have looked up.
	asked map[string]bool
	// active are the templates being rendered, the outermost first.
	active []rendering
}

// Resolver returns a new Resolver, with a cache of its own.
func (inv *Inventory) Resolver(context Context) *Resolver {
	r := &Resolver{
		inv: inv, facts: context.Facts, defaults: map[string]*variable{}, views: map[string]*hostView{},
		shared: map[any][]*outcome{}, constants: map[*variable]any{}, templates: map[string]*variable{},
		parts: map[string][]secrecy.Span{}, inTheClear: map[string]bool{}, asked: map[string]bool{},
	}
	for name, value := range context.Defaults {
		r.defaults[name] = &variable{name: name, value: rawFromGo(value, true), isDefault: true}
	}
	r.globals = map[string]*variable{
		"groups":       {name: "groups", value: &groupHosts{inv, map[string][]any{}}},
		"hostvars":     {name: "hostvars", value: allHostVars{}},
		"playbook_dir": {name: "playbook_dir", value: absolute(".")},
	}
	return r
}

// Get returns a host's variable, decrypted and rendered. Hosts whose value rests on the same definitions get the
// same pointer, so a caller can key a cache by it; the Value must not be changed.
// Errors other than ErrNotSet are an *Error, and do not name the host.
func (r *Resolver) Get(host, name string) (*Value, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	view, err := r.view(host)
	if err != nil {
		return nil, err
	}
	v := r.find(view, name)
	if v == nil {
		return nil, ErrNotSet
	}
	return r.resolve(view, v)
}

// Render returns the value that a variable with this text would have on a host.
func (r *Resolver) Render(host, template string) (*Value, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	view, err := r.view(host)
	if err != nil {
		return nil, err
	}
	v := r.templates[template]
	if v == nil {
		v = &variable{value: textOrTemplate(template, Origin{})}
		r.templates[template] = v
	}
	return r.resolve(view, v)
}

// outcome is a computed value, with all that it rests on.
type outcome struct {
	// data is in Jinja's types, with jinja.Secret around what is secret.
	data any
	// value is set for a variable, but not for a template inside one.
	value *Value
	err   error
	// reads are the names that were looked up on the host, here or further down. Any host on which they all
	// lead to the same definitions has the same outcome.
	reads   []read
	secrets []string
}

type read struct {
	name  string
	found *variable
}

func (r *Resolver) resolve(view *hostView, v *variable) (*Value, error) {
	o := r.recall(view, v)
	if o == nil {
		s := r.newScope(view)
		o = &outcome{}
		if o.data, o.err = s.force(v); o.err == nil {
			o.value, o.err = s.newValue(v, o.data)
		}
		if errors.Is(o.err, jinja.ErrOmitted) {
			o.err = ErrNotSet
		} else if o.err != nil {
			o.err = explain(v, o.err, s.secrets)
		}
		o.reads = s.reads
		r.remember(view, v, o, v.personal)
	}
	return o.value, o.err
}

func (r *Resolver) recall(view *hostView, key any) *outcome {
	for _, o := range r.shared[key] {
		if !slices.ContainsFunc(o.reads, func(read read) bool { return r.find(view, read.name) != read.found }) {
			return o
		}
	}
	return view.outcomes[key]
}

func (r *Resolver) remember(view *hostView, key any, o *outcome, personal bool) {
	if errors.Is(o.err, errLoop) || errors.Is(o.err, errChainTooLong) {
		// These depend on where the rendering began.
		return
	}
	const mostShared = 16
	personal = personal || slices.ContainsFunc(o.reads, func(read read) bool { return read.found != nil && read.found.personal })
	if !personal && len(r.shared[key]) < mostShared {
		r.shared[key] = append(r.shared[key], o)
		return
	}
	if view.outcomes == nil {
		view.outcomes = map[any]*outcome{}
	}
	view.outcomes[key] = o
}

// explain says which variable failed, where, and if the fault lies in another variable, in which.
func explain(v *variable, err error, secrets []string) error {
	at, message := v.origin, err.Error()
	if inner, ok := errors.AsType[*templateError](err); ok {
		message = inner.err.Error()
		switch {
		case inner.name != v.name && inner.origin.File == "":
			message = fmt.Sprintf("%s (in the default of %s)", message, inner.name)
		case inner.name != v.name:
			message = fmt.Sprintf("%s (in %s, %s)", message, inner.name, inner.origin)
		case inner.origin.Line > 0 && v.origin.Line > 0:
			at = inner.origin
		}
	} else if inner, ok := errors.AsType[*Error](err); ok && inner.Origin.File == at.File && holds(v, inner.Origin) {
		at, message = inner.Origin, inner.Err.Error()
	}
	for _, secret := range slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) }) {
		if !secrecy.Common(secret) { // the evaluator quotes no secret, so a common word here is one of its own
			message = strings.ReplaceAll(message, secret, Mask)
		}
	}
	if v.name != "" {
		message = v.name + ": " + message
	}
	return &Error{at, &rewordedError{message, err}}
}

// holds reports whether the encrypted value at a place is part of v.
func holds(v *variable, at Origin) (found bool) {
	mapLeaves(spot{}, v.value, func(_ spot, leaf any) any {
		if s, ok := leaf.(*sealed); ok && s.origin == at {
			found = true
		}
		return nil
	})
	return found
}

type rewordedError struct {
	message string
	cause   error
}

func (e *rewordedError) Error() string { return e.message }
func (e *rewordedError) Unwrap() error { return e.cause }

// hostView is a host with what only a Resolver knows of it.
type hostView struct {
	*host
	// facts is nil until the host has been observed.
	facts map[string]*variable
	// identity holds inventory_hostname and its like, once they have been read.
	identity map[string]*variable
	outcomes map[any]*outcome
}

func (r *Resolver) view(name string) (*hostView, error) {
	if view := r.views[name]; view != nil {
		return view, nil
	}
	h := r.inv.hosts[name]
	if h == nil {
		return nil, Origin{}.errorf("the inventory has no host %s%s", quote(name), suggestion(name, hostNames(r.inv.hostOrder)))
	}
	view := &hostView{host: h}
	if facts := r.facts[name]; facts != nil {
		view.facts = make(map[string]*variable, len(facts)+1)
		all := make(mapping, 0, len(facts))
		for _, name := range slices.Sorted(maps.Keys(facts)) {
			view.facts[name] = &variable{name: name, value: rawFromGo(facts[name], false), personal: true}
			all = append(all, entry{key: strings.TrimPrefix(name, factPrefix), value: view.facts[name].value})
		}
		if view.facts[allFacts] == nil {
			view.facts[allFacts] = &variable{name: allFacts, value: all, personal: true}
		}
	}
	r.views[name] = view
	return view, nil
}

// find applies Ansible's precedence. It returns nil for a name that is not set.
func (r *Resolver) find(view *hostView, name string) *variable {
	if v := cmp.Or(r.globals[name], r.inv.extra.get(name), view.facts[name], view.vars.get(name)); v != nil {
		return v
	}
	if v := r.magic(view, name); v != nil {
		return v
	}
	for _, layer := range view.profile.layers {
		if v := layer.get(name); v != nil {
			return v
		}
	}
	if v := r.defaults[name]; v != nil || view.facts != nil || !isFact(name) {
		return v
	}
	return awaitedFact
}
