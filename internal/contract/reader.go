package contract

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

// value is a variable as one host has it.
type value struct {
	// data has the Go type that coerce gives. It is nil where the variable is unset, empty, inactive, bad or unknown.
	data   any
	origin string
	// set says that the inventory gives the value, not a default.
	set    bool
	secret bool
	// unknown says that only a host's facts can tell, and bad that the value was refused.
	unknown, bad bool
}

// reader gives typed access to one host's variables, following the table's types, scopes and switches.
// A bad value is reported and then reads as unset, so one run finds every mistake.
type reader struct {
	t    *translator
	host string
	// etcdOnly hosts fall back on the control plane's value of an inherited variable.
	etcdOnly bool
	// cache and peers are set on the reader of the whole cluster, whose host is a control plane host.
	cache map[string]value
	peers []string
}

func (r *reader) get(name string) value {
	variable := table.Lookup(name)
	if variable.Scope == table.ClusterWide && r != r.t.shared {
		return r.t.shared.get(name)
	}
	if v, known := r.cache[name]; known {
		return v
	}
	var v value
	if r.active(variable.Row) {
		v = r.read(variable)
	}
	if r.etcdOnly && !v.set && variable.Scope == table.Inherited {
		if inherited := r.t.inherited(name); inherited.set {
			return inherited
		}
	}
	if r.cache != nil {
		r.cache[name] = v
		if variable.Scope == table.ClusterWide && !v.bad && r.active(variable.Row) {
			r.checkPeersAgree(variable, v)
		}
	}
	return v
}

func (r *reader) active(row *table.Row) bool {
	return !slices.ContainsFunc(row.When, func(s table.Switch) bool { return !s.Holds(r) })
}

func (r *reader) hostsFor(name string) []string {
	if r == r.t.shared || name != "" && table.Lookup(name).Scope == table.ClusterWide {
		return nil
	}
	return []string{r.host}
}

// report records a finding about a variable or, without a name, about the host or the cluster.
func (r *reader) report(severity Severity, name, format string, args ...any) *Finding {
	f := Finding{Severity: severity, Variable: name, Hosts: r.hostsFor(name), Reason: fmt.Sprintf(format, args...)}
	if name != "" {
		v := r.get(name)
		if v.bad {
			return &f // the bad value is the cause, and has been reported
		}
		f.Origin = cmp.Or(v.origin, r.originOfDefault(table.Lookup(name)))
	} else if r != r.t.shared {
		f.Origin = r.t.source.HostOrigin(r.host).String()
	}
	return r.t.findings.add(f)
}

func (r *reader) refuse(name, format string, args ...any) *Finding {
	return r.report(Refusal, name, format, args...)
}

func (r *reader) warn(name, format string, args ...any) *Finding {
	return r.report(Warning, name, format, args...)
}

// assert is refuse for one of Kubespray's own assertions, which ignore_assert_errors turns into a warning.
func (r *reader) assert(name, format string, args ...any) *Finding {
	if r.On("ignore_assert_errors") {
		return r.warn(name, format, args...)
	}
	return r.refuse(name, format, args...)
}

// require refuses a switch that is on while variables that it needs are empty. It reports whether all have values.
func (r *reader) require(switchName string, names ...string) bool {
	complete := true
	var missing []string
	for _, name := range names {
		v := r.get(name)
		complete = complete && v.data != nil
		if v.data == nil && !v.unknown && !v.bad {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		r.refuse(switchName, "needs %s", words.List(missing))
	}
	return complete
}

// needed refuses variables that the inventory has emptied, and that drover cannot do without. It reports whether all have values.
func (r *reader) needed(names ...string) bool {
	complete := true
	for _, name := range names {
		v := r.get(name)
		if complete = complete && v.data != nil; v.data == nil && v.set && !v.unknown {
			r.refuse(name, "cannot be empty").instead("Give it a value, or remove it.")
		}
	}
	return complete
}

// given reports whether the inventory gives the variable a value that is not empty.
func (r *reader) given(name string) bool {
	v := r.get(name)
	return v.set && v.data != nil
}

// firstGiven picks the first of several spellings that the inventory uses, or else the last.
func (r *reader) firstGiven(names ...string) string {
	if i := slices.IndexFunc(names, r.given); i >= 0 {
		return names[i]
	}
	return names[len(names)-1]
}

func (r *reader) On(name string) bool {
	on, _ := parseBool(r.Text(name))
	return on
}

// Text reads any scalar as text.
func (r *reader) Text(name string) string { return flagText(r.get(name).data) }

// Words reads a list of texts. The caller must not change it.
func (r *reader) Words(name string) []string {
	list, _ := r.get(name).data.([]string)
	return slices.Clip(list)
}

func (r *reader) number(name string) int {
	n, _ := r.get(name).data.(int)
	return n
}

// count reads a number that cannot be negative.
func (r *reader) count(name string) int {
	if r.number(name) < 0 {
		r.refuse(name, "cannot be negative")
	}
	return max(0, r.number(name))
}

func (r *reader) seconds(name string) time.Duration {
	return time.Duration(r.count(name)) * time.Second
}

func (r *reader) duration(name string) time.Duration {
	d, _ := time.ParseDuration(r.Text(name)) // coerce has checked it
	return d
}

func (r *reader) address(name string) netip.Addr {
	address, _ := netip.ParseAddr(r.Text(name)) // coerce has checked it
	return address
}

func (r *reader) prefix(name string) netip.Prefix {
	prefix, _ := netip.ParsePrefix(r.Text(name)) // coerce has checked it
	return prefix
}

func (r *reader) list(name string) []any {
	list, _ := r.get(name).data.([]any)
	return slices.Clip(list)
}

// mapping reads a map. The caller must not change it.
func (r *reader) mapping(name string) map[string]any {
	fields, _ := r.get(name).data.(map[string]any)
	return fields
}

// leaves returns the texts inside a value, at any depth.
func leaves(data any) []string {
	switch data := data.(type) {
	case []any:
		return slices.Concat(pick.Map(data, leaves)...)
	case map[string]any:
		return leaves(slices.Collect(maps.Values(data)))
	case nil, bool:
		return nil
	}
	return []string{flagText(data)}
}
