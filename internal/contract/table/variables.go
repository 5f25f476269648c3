package table

import (
	"cmp"
	_ "embed"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"
)

// Variable is one name with the row that answers for it.
type Variable struct {
	Name string
	*Row
	// Default is nil where there is none. Text may be a template.
	Default any
	// Until is the last Kubespray release that had a retired variable.
	Until string
}

// The rows of Kubespray's names that no other row covers.
var (
	otherRow    = inOthers(refused("*", "RKE2 has no counterpart.", "Remove the variable."))
	retiredRow  = inOthers(warned("*", "Kubespray has retired it, and RKE2 has no counterpart.", "Remove the variable."))
	internalRow = inOthers(ignored("*", "It is a constant of Kubespray's, or belongs to its test harness."))
)

func inOthers(row Row) *Row {
	row.Topic, row.Scope = "Every other name", PerHost
	return &row
}

// Rows returns the table, in the order in which it is applied and documented.
var Rows = sync.OnceValue(func() []*Row {
	var rows []*Row
	for _, s := range slices.Concat(hostSections, clusterSections, cniSections, []section{ciliumSection}, dnsSections,
		apiServerSections, nodeSections, addonSections, catalogueSections, []section{operationSection}, ownSections,
		rke2RoleSections()) {
		for _, row := range s.rows {
			row.Topic, row.Own = s.topic, s.topic == OwnTopic
			row.Scope = cmp.Or(row.Scope, s.scope, ClusterWide)
			row.When = slices.Concat(s.when, row.When)
			rows = append(rows, &row)
		}
	}
	return append(rows, otherRow, retiredRow, internalRow)
})

//go:embed kubespray.tsv
var kubesprayTSV string

type family struct {
	affix string
	row   *Row
}

type index struct {
	variables          map[string]*Variable
	prefixes, suffixes []family
}

var load = sync.OnceValue(func() *index {
	x := &index{variables: map[string]*Variable{}}
	for _, row := range Rows() {
		for _, name := range row.Names {
			if prefix, ok := strings.CutSuffix(name, "*"); !ok && name[0] == '*' {
				x.suffixes = append(x.suffixes, family{name[1:], row})
			} else if !ok {
				x.variables[name] = &Variable{Name: name, Row: row}
			} else if prefix != "" {
				x.prefixes = append(x.prefixes, family{prefix, row})
			}
		}
	}
	slices.SortStableFunc(x.prefixes, func(a, b family) int { return len(b.affix) - len(a.affix) })
	for line := range strings.Lines(kubesprayTSV) {
		if !strings.HasPrefix(line, "#") {
			field := append(strings.Split(strings.TrimSuffix(line, "\n"), "\t"), "", "")
			x.add(field[0], field[1], field[2])
		}
	}
	for name, value := range computedDefaults {
		x.variables[name].Default = value
	}
	return x
})

// add records one of Kubespray's names, under its own row if it has one.
func (x *index) add(name, literal, mark string) {
	variable := x.variables[name]
	until, retired := strings.CutPrefix(mark, "until ")
	if variable == nil {
		variable = &Variable{Name: name, Row: x.familyRow(name)}
		switch {
		case mark != "" && !retired:
			variable.Row = internalRow
		case variable.Row == nil && retired:
			variable.Row = retiredRow
		case variable.Row == nil:
			variable.Row = otherRow
		}
		x.variables[name] = variable
	}
	if retired {
		variable.Until = until
	}
	if literal != "" {
		variable.Default = parseLiteral(literal)
	}
}

// parseLiteral reads JSON into the types that an inventory's values have. Every run reads a thousand, so the
// plain ones are spared the parser.
func parseLiteral(literal string) (value any) {
	if text, err := strconv.Unquote(literal); err == nil {
		return text
	}
	if number, err := strconv.Atoi(literal); err == nil {
		return number
	}
	if literal == "true" || literal == "false" {
		return literal == "true"
	}
	_ = yaml.Unmarshal([]byte(literal), &value) // a test reads every literal
	return value
}

// familyRow finds the rule for a name without a row. The longest prefix says when the name is active. A suffix
// then says what it is, unless the whole family has no effect.
func (x *index) familyRow(name string) *Row {
	var byPrefix *Row
	if i := slices.IndexFunc(x.prefixes, func(f family) bool { return strings.HasPrefix(name, f.affix) }); i >= 0 {
		byPrefix = x.prefixes[i].row
	}
	i := slices.IndexFunc(x.suffixes, func(f family) bool { return strings.HasSuffix(name, f.affix) })
	if i < 0 || byPrefix != nil && byPrefix.Handling == Ignore {
		return byPrefix
	}
	row := *x.suffixes[i].row
	if byPrefix != nil {
		row.When = byPrefix.When
	}
	return &row
}

// Lookup answers for a variable. It returns nil for a name that is the user's own.
func Lookup(name string) *Variable {
	x := load()
	if variable := x.variables[name]; variable != nil || !strings.HasPrefix(name, "ansible_") {
		return variable
	}
	return &Variable{Name: name, Row: x.familyRow(name)}
}

// Variables lists every known variable, sorted by name.
var Variables = sync.OnceValue(func() []*Variable {
	return slices.SortedFunc(maps.Values(load().variables), func(a, b *Variable) int { return strings.Compare(a.Name, b.Name) })
})

// Defaults returns what templates see of the variables that an inventory leaves unset.
func Defaults() map[string]any {
	defaults := map[string]any{}
	for name, variable := range load().variables {
		if variable.Default != nil && variable.Until == "" {
			defaults[name] = variable.Default
		}
	}
	return defaults
}
