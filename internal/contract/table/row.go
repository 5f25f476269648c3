// Package table is the compatibility contract as data: what drover does with each of Kubespray's variables,
// tags, playbooks and roles. Translation, validate, explain and the docs all read it.
package table

import (
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
)

// Class says how well a Kubespray input carries over.
type Class string

const (
	// Supported inputs mean the same.
	Supported Class = "supported"
	// Adapter inputs keep their intent, by other means.
	Adapter Class = "adapter"
	// Conditional inputs hold under a premise.
	Conditional Class = "conditional"
	// Unsupported inputs cannot be honoured.
	Unsupported Class = "unsupported"
)

// Handling says what becomes of a value.
type Handling string

const (
	// Translate makes the value part of the cluster.
	Translate Handling = "translated"
	// Ignore accepts any value and reports that it has no effect.
	Ignore Handling = "no_effect"
	// WarnIfChanged and RefuseIfChanged accept Kubespray's default, and report that it has no effect.
	WarnIfChanged   Handling = "warning_if_changed"
	RefuseIfChanged Handling = "refused_if_changed"
)

// Meaning says what a value leads to. It is empty for one that is translated.
func (h Handling) Meaning() string {
	return map[Handling]string{
		Ignore:          "Any value is accepted, and has no effect.",
		WarnIfChanged:   "A value other than the default draws a warning.",
		RefuseIfChanged: "A value other than the default is refused.",
	}[h]
}

// Scope says whose value of a variable counts.
type Scope string

const (
	// ClusterWide variables are read from the control plane hosts, which must agree.
	ClusterWide Scope = "cluster"
	// PerHost variables are read on each host.
	PerHost Scope = "host"
	// Inherited variables are read on each host. An etcd-only host, which is outside k8s_cluster,
	// takes the control plane's value where it has none.
	Inherited Scope = "host_or_control_plane"
)

// Meaning says where a variable is read.
func (s Scope) Meaning() string {
	return map[Scope]string{
		ClusterWide: "The whole cluster; the control plane hosts must agree.",
		PerHost:     "Each host.",
		Inherited:   "Each host; an etcd-only host without a value takes that of the control plane's groups.",
	}[s]
}

// Type is the shape of a value. Text that spells the wanted type is accepted.
type Type string

const (
	Bool     Type = "boolean"
	Int      Type = "integer"
	Float    Type = "number"
	Text     Type = "text"
	Block    Type = "multi-line text"
	Version  Type = "version"
	Duration Type = "duration"
	Quantity Type = "quantity"
	Address  Type = "IP address"
	CIDR     Type = "CIDR"
	Host     Type = "host name or address"
	URL      Type = "URL"
	Path     Type = "absolute path"
	Words    Type = "list of texts"
	List     Type = "list"
	Map      Type = "map"
	Any      Type = "any"
)

type Row struct {
	// Names are variables, or patterns with a * at one end.
	Names    []string
	Topic    string
	Class    Class
	Handling Handling
	Scope    Scope
	Type     Type
	// When lists the switches that must all hold; otherwise the variable is inactive and never evaluated.
	When []Switch

	// Targets take the value as it is. A row without any is translated by code, as Effect says.
	Targets []Target
	// Always writes Kubespray's default to the targets when the variable is unset, as RKE2's own differs.
	Always bool
	// Choices are the only values allowed or, for a value that cannot be honoured, those accepted beside the default.
	Choices []string
	Secret  bool
	// Access marks what is needed to reach and inspect a host.
	Access bool
	// Own marks drover's own variables.
	Own bool

	// Effect says what drover does, under which premise, or why it cannot. Instead names the alternative.
	Effect, Instead string
}

// Values gives a switch the variables that it looks at.
type Values interface {
	On(name string) bool
	Text(name string) string
	Words(name string) []string
}

// Switch is a condition under which variables are active.
type Switch struct {
	Text  string
	Holds func(Values) bool
}

// section gives its rows a topic, a scope and switches in common.
type section struct {
	topic string
	scope Scope
	when  []Switch
	rows  []Row
}

// direct is a supported variable whose value goes to its targets as it is.
func direct(name string, kind Type, targets ...Target) Row {
	return Row{Names: []string{name}, Class: Supported, Handling: Translate, Type: kind, Targets: targets}
}

func coded(class Class, names string, kind Type, effect string) Row {
	return Row{Names: strings.Fields(names), Class: class, Handling: Translate, Type: kind, Effect: effect}
}

func supported(names string, kind Type, effect string) Row {
	return coded(Supported, names, kind, effect)
}

func adapter(names string, kind Type, effect string) Row { return coded(Adapter, names, kind, effect) }

func conditional(names string, kind Type, effect string) Row {
	return coded(Conditional, names, kind, effect)
}

// met is a variable whose intent RKE2 or drover meets with nothing to write.
func met(names, how string) Row {
	return Row{Names: strings.Fields(names), Class: Adapter, Handling: Ignore, Type: Any, Effect: how}
}

func unsupported(handling Handling, names, why, instead string) Row {
	return Row{Names: strings.Fields(names), Class: Unsupported, Handling: handling, Type: Any, Effect: why, Instead: instead}
}

func refused(names, why, instead string) Row {
	return unsupported(RefuseIfChanged, names, why, instead)
}

func warned(names, why, instead string) Row { return unsupported(WarnIfChanged, names, why, instead) }

func ignored(names, why string) Row { return unsupported(Ignore, names, why, "") }

// goesWith covers the settings of something whose switch already has an answer.
func goesWith(patterns, switchName string) Row {
	return ignored(patterns, "It goes with "+switchName+".").when(on(switchName))
}

func (r Row) always() Row { r.Always = true; return r }

func (r Row) secret() Row { r.Secret = true; return r }

func (r Row) access() Row { r.Access = true; return r }

func (r Row) in(scope Scope) Row { r.Scope = scope; return r }

func (r Row) when(switches ...Switch) Row { r.When = switches; return r }

func (r Row) choices(words string) Row { r.Choices = strings.Fields(words); return r }

func (r Row) instead(text string) Row { r.Instead = text; return r }

func (r Row) as(class Class, effect string) Row { r.Class, r.Effect = class, effect; return r }

// Condition says when the row's variables are active. It is empty for always.
func (r *Row) Condition() string {
	return strings.Join(pick.Map(r.When, func(s Switch) string { return s.Text }), ", and ")
}

// Description says where a value goes, and what else drover does with it.
func (r *Row) Description() string {
	if len(r.Targets) == 0 {
		return r.Effect
	}
	return strings.TrimSuffix(strings.Join(pick.Map(r.Targets, Target.String), "; ")+". "+r.Effect, ". ")
}
