package contract

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/inventory"
)

// typedValue identifies a value that several hosts may share.
type typedValue struct {
	variable *table.Variable
	raw      *inventory.Value
}

// read evaluates a variable on the reader's own host.
func (r *reader) read(variable *table.Variable) value {
	raw, err := r.t.source.Get(r.host, variable.Name)
	if err != nil {
		return r.failed(variable, err)
	}
	v, known := r.t.values[typedValue{variable, raw}]
	if !known {
		if v = r.convert(variable, raw); !v.bad {
			r.t.values[typedValue{variable, raw}] = v
		}
	}
	if r.t.alter != nil {
		return r.t.alter(r.host, variable, v)
	}
	return v
}

func (r *reader) failed(variable *table.Variable, err error) value {
	fault, isFault := errors.AsType[*inventory.Error](err)
	if !isFault {
		return value{}
	}
	v := value{origin: fault.Origin.String(), set: fault.Origin != inventory.Origin{}}
	reason := strings.TrimPrefix(fault.Err.Error(), variable.Name+": ")
	switch {
	case !v.set && variable.Name == "kube_version": // its default is for templates only
		return value{}
	case errors.Is(err, inventory.ErrNeedsFacts) && !r.t.hasFacts(r.host):
		v.unknown = true
		r.t.unknown[r.host] = appendNew(r.t.unknown[r.host], variable.Name)
		return v
	case errors.Is(err, inventory.ErrNeedsFacts):
		// Going on without the value would rewrite this host's files for as long as the other host is away.
		return r.reject(variable, v, "draws on the facts of a host that was not reached", "Bring that host back, or use its variables instead.")
	case !v.set && r.t.refusedAny():
		v.bad = true // a default fails only through a variable that it draws on, which has been refused
		return v
	}
	return r.reject(variable, v, reason, "")
}

func (r *reader) convert(variable *table.Variable, raw *inventory.Value) value {
	v := value{set: !raw.Default, secret: variable.Secret || raw.Secret}
	if v.set {
		v.origin = raw.Origin.String()
	}
	r.t.keepSecretsOf(raw)
	data := raw.Data
	if _, isFloat := data.(float64); isFloat && (variable.Type == table.Version || variable.Type == table.Text) {
		data = raw.Text // 1.30 is not 1.3
	}
	if _, isNumber := data.(int64); isNumber && variable.Name == clusterIDVariable {
		data = raw.Text // 01234567 is not octal
	}
	// An unset environment variable renders so, and must not pass for the choice of the default.
	if text, isText := data.(string); isText && v.set && strings.TrimSpace(text) == "" && variable.Protects() != "" &&
		(variable.Own || variable.Type == table.Bool || variable.Type == table.Int) {
		return r.reject(variable, v, "is an empty text, and it protects the cluster", "Give it a value, or remove it.")
	}
	if variable.Secret {
		r.t.keepSecret(leaves(data)...)
	}
	var err error
	if v.data, err = coerce(variable.Type, data); err != nil {
		return r.reject(variable, v, err.Error()+quoted(data, v.secret, "; it is "), "")
	}
	if variable.Handling != table.Translate || len(variable.Choices) == 0 || v.data == nil {
		return v
	}
	chosen, isList := v.data.([]string)
	if !isList {
		chosen = []string{flagText(v.data)}
	}
	for i, word := range chosen {
		// Kubespray has RETURN where Calico's objects take only Return.
		choice := slices.IndexFunc(variable.Choices, func(choice string) bool { return strings.EqualFold(choice, word) })
		if choice < 0 {
			return r.reject(variable, v, "must be one of "+strings.Join(variable.Choices, ", ")+quoted(word, v.secret, "; it is "), variable.Instead)
		}
		chosen[i] = variable.Choices[choice]
	}
	if !isList {
		v.data = chosen[0]
	}
	return v
}

func (r *reader) reject(variable *table.Variable, v value, reason, instead string) value {
	r.t.findings.add(Finding{
		Severity: Refusal, Variable: variable.Name, Origin: cmp.Or(v.origin, r.originOfDefault(variable)), Hosts: r.hostsFor(variable.Name),
		Reason: reason, Instead: instead, access: variable.Access,
	})
	v.data, v.bad = nil, true
	return v
}

var identifier = regexp.MustCompile(`[a-z][a-z0-9_]*`)

// originOfDefault finds the line behind a default that follows another variable, as dns_domain follows cluster_name.
func (r *reader) originOfDefault(variable *table.Variable) string {
	if template, _ := variable.Default.(string); strings.Contains(template, "{{") {
		for _, name := range identifier.FindAllString(template, -1) {
			if raw, err := r.t.source.Get(r.host, name); err == nil && raw.Origin.File != "" {
				return raw.Origin.String()
			}
		}
	}
	return ""
}

// quoted shows a short scalar after a lead-in, and nothing of a secret.
func quoted(data any, secret bool, leadIn string) string {
	const longest = 80
	if text, isScalar := scalarText(data); isScalar && !secret && len(text) <= longest {
		return fmt.Sprintf("%s%q", leadIn, text)
	}
	return ""
}

func (r *reader) checkPeersAgree(variable *table.Variable, mine value) {
	for _, host := range r.peers {
		theirs := (&reader{t: r.t, host: host}).read(variable)
		if mine.unknown || theirs.unknown || theirs.bad || reflect.DeepEqual(mine.data, theirs.data) {
			continue
		}
		if template, _ := variable.Default.(string); !mine.set && !theirs.set && strings.Contains(template, "inventory_dir") {
			r.t.findings.add(Finding{
				Severity: Refusal, Variable: variable.Name,
				Reason:  "it follows the inventory's folder, and the servers " + r.host + " and " + host + " come from different ones",
				Instead: "Name only one cluster's hosts with -i. If these are one cluster, set it in group_vars/k8s_cluster.",
			})
			return
		}
		describe := func(host string, v value) string {
			if !v.set {
				return host + " leaves it unset"
			}
			text := flagText(v.data)
			return host + " has " + cmp.Or(quoted(text, v.secret || text == "", ""), "a value") + " from " + v.origin
		}
		origin := theirs.origin
		if !theirs.set {
			origin = mine.origin
		}
		r.t.findings.add(Finding{
			Severity: Refusal, Variable: variable.Name, Origin: origin,
			Reason:  "the servers must agree on it, but " + describe(r.host, mine) + " and " + describe(host, theirs),
			Instead: "Set it once, in group_vars/k8s_cluster.",
		})
		return
	}
}

// inherited is what the control plane's groups say of a variable, for the hosts that run only etcd.
// One host's own value is never passed on, nor one that follows each host, such as a URL with its address.
func (t *translator) inherited(name string) value {
	if v, known := t.inheritance[name]; known {
		return v
	}
	var first value
	for _, node := range t.cluster.Nodes {
		if node.Role.Etcd && !node.Role.ControlPlane {
			continue
		}
		v := (&reader{t: t, host: node.Host}).get(name)
		if !first.set && !node.Role.ControlPlane || first.set && v.origin != first.origin && !node.Role.ControlPlane {
			break
		}
		if !first.set && v.set && t.source.ofGroup(node.Host, name) {
			first = v
		} else if first.set && v.origin == first.origin {
			if v.unknown || first.unknown || !reflect.DeepEqual(v.data, first.data) {
				t.findings.add(Finding{
					Severity: Warning, Variable: name, Origin: first.origin,
					Reason:  "differs from host to host, so the hosts that run only etcd do not get it",
					Instead: "Set it in group_vars/all, or also for the group etcd.",
				})
				first = value{}
			}
			break
		}
	}
	t.inheritance[name] = first
	return first
}

// source is the inventory as the translator asks it.
type source struct {
	*inventory.Inventory
	*inventory.Resolver
}

// definition is one line that sets a variable.
type definition struct {
	name   string
	origin inventory.Origin
}

// overrides reports whether a line applies to a host, and loses there to another.
func (s source) overrides(host string, line definition) bool {
	return slices.ContainsFunc(s.Definitions(host), func(d inventory.Definition) bool {
		return d.Name == line.name && slices.Contains(d.Overridden, line.origin)
	})
}

// ofGroup reports whether a host has a variable from one of its groups.
func (s source) ofGroup(host, name string) bool {
	return slices.ContainsFunc(s.Definitions(host), func(d inventory.Definition) bool { return d.Name == name && !d.OfHost })
}

// usual returns Kubespray's default as a host would have it, or nil where that cannot be had.
func (s source) usual(host string, variable *table.Variable) any {
	template, isText := variable.Default.(string)
	if !isText {
		return variable.Default
	}
	if v, err := s.Render(host, template); err == nil {
		return v.Data
	}
	return nil
}
