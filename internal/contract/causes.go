package contract

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
)

// Cause is a variable behind a change.
type Cause struct {
	// Variable is empty for the part of a change that no variable explains.
	Variable string `json:"variable,omitempty"`
	// Origin is file:line or -e. It is empty for a variable that is not set.
	Origin string `json:"origin,omitempty"`
	// Keys name the settings concerned. They are not masked.
	Keys []string `json:"keys,omitempty"`
}

// Causes tells which variables a change comes from. It knows no variable: it translates the inventory again with one
// value altered, and sees which settings follow.
type Causes struct {
	t *translator
	// profiles holds the hosts that were asked for, and all servers. standIns gives each one that has the same values.
	profiles []profile
	standIns map[string]string
	base     *spec.Cluster
	wanted   outcome
	trials   []*experiment
}

// profile is how a host is set up. Its form leaves out the texts that tend to differ from host to host.
type profile struct {
	host, form string
	values     map[string]string
}

// Causes prepares the answers for those hosts, and for the cluster, whose name is empty.
func (t *Translation) Causes(hosts []string) *Causes {
	c := t.untried(hosts)
	c.runTrials()
	return c
}

func (t *Translation) untried(hosts []string) *Causes {
	c, asked := &Causes{t: t.translator}, map[string]bool{}
	for _, host := range hosts {
		asked[host] = true
	}
	c.profiles = pick.Map(pick.Where(t.Cluster.Nodes, func(n *spec.Node) bool { return asked[n.Host] || n.Role.Server() }), c.profileOf)
	c.standIns = c.alike(func(p profile) string { return fmt.Sprint(p.values) })
	c.planTrials()
	return c
}

func (c *Causes) profileOf(node *spec.Node) profile {
	p := profile{host: node.Host, form: node.Host, values: map[string]string{}}
	if node.Role.Server() {
		return p
	}
	facts := c.t.observed.Facts[node.Host]
	form := fmt.Appendln(nil, facts.OSID, facts.SELinuxEnforced)
	for _, line := range c.t.source.Definitions(node.Host) {
		variable := table.Lookup(line.Name)
		if variable == nil || variable.Handling != table.Translate || variable.Scope == table.ClusterWide {
			continue
		}
		form = fmt.Appendln(form, line.Name)
		if raw, err := c.t.source.Get(node.Host, line.Name); err == nil && !variable.Access && variable.Type != table.Address {
			p.values[line.Name], form = fmt.Sprint(raw.Data), fmt.Appendln(form, formOf(variable, raw.Data))
		}
	}
	p.form = string(form)
	return p
}

// formOf keeps what can switch or override another variable: choices, keys and the names of flags.
func formOf(variable *table.Variable, data any) any {
	switch data := data.(type) {
	case tree:
		return pick.Map(slices.Sorted(maps.Keys(data)), func(key string) any { return []any{key, formOf(variable, data[key])} })
	case []any:
		return pick.Map(data, func(item any) any { return formOf(variable, item) })
	case string:
		if name, _, named := strings.Cut(data, "="); named || len(variable.Choices) > 0 || variable.Type == table.Bool {
			return name
		}
		return data == ""
	}
	return data
}

// alike gives each host the first that has its form and that text.
func (c *Causes) alike(textOf func(profile) string) map[string]string {
	standIns, first := map[string]string{}, map[[2]string]string{}
	for _, p := range c.profiles {
		likeness := [2]string{p.form, textOf(p)}
		first[likeness] = cmp.Or(first[likeness], p.host)
		standIns[p.host] = first[likeness]
	}
	return standIns
}

// Of explains the change of a subject: a file's path, the name of a host's setting or label, or one of the named subjects.
// before and after are a file's content, and nil where there is no file.
func (c *Causes) Of(host, subject string, before, after []byte) []Cause {
	at := place{c.standIns[host], subject}
	changed := changedKeys(keysOf(before), keysOf(after))
	// Each new or lost item changes the order too, so that counts only by itself.
	items := maps.Clone(changed)
	if maps.DeleteFunc(items, func(key string, _ setting) bool { return strings.HasSuffix(key, orderSuffix) }); len(items) > 0 {
		changed = items
	}
	if _, whole := c.wanted[at][wholeKey]; whole || before == nil && after == nil {
		changed = keys{wholeKey: {}}
	} else if c.wanted[at] == nil && strings.HasPrefix(subject, addonPrefix) && len(changed) > 0 {
		return c.sources(host, table.Lookup(addonsVariable), true) // trials leave out the add-ons that are read from files
	}
	var causes []Cause
	explained := map[string]bool{}
	for _, trial := range c.trials {
		followed := trial.explains(host, subject, changed)
		if len(followed) == 0 {
			continue
		}
		for _, source := range c.sources(host, trial.variable, trial.collection) {
			causes = addCause(causes, source, followed...)
			for _, name := range followed {
				explained[name] = true
			}
		}
	}
	if before == nil {
		return causes // the rest of a new file is drover's own
	}
	for _, key := range slices.Sorted(maps.Keys(changed)) {
		if name := changed[key].name; !explained[name] {
			causes = addCause(causes, Cause{Variable: c.unsetBehind(at, key)}, name)
		}
	}
	return causes
}

func addCause(causes []Cause, cause Cause, names ...string) []Cause {
	i := slices.IndexFunc(causes, func(other Cause) bool { return other.Variable == cause.Variable })
	if i < 0 {
		i, causes = len(causes), append(causes, cause)
	}
	causes[i].Keys = appendNew(causes[i].Keys, names...)
	return causes
}

// sources follows a single value through its templates. Of a collection it cannot tell which item read what.
func (c *Causes) sources(host string, variable *table.Variable, collection bool) (causes []Cause) {
	if host == "" || variable.Scope == table.ClusterWide {
		host = c.t.shared.host
	}
	lines := c.t.source.Sources(host, variable.Name)
	if len(lines) == 0 && c.t.inheritance[variable.Name].set && c.t.cluster.Node(host).Role.Etcd {
		lines = c.t.source.Sources(c.t.shared.host, variable.Name)
	}
	if collection && len(lines) > 0 && lines[0].Name == variable.Name {
		lines = lines[:1]
	}
	for _, line := range lines {
		causes = append(causes, Cause{Variable: line.Name, Origin: line.Origin.String()})
	}
	return causes
}

// unsetBehind names the variable whose row has that key as its target, if the inventory leaves it unset.
func (c *Causes) unsetBehind(at place, key string) string {
	aims := func(target table.Target) bool {
		switch {
		case target.Sink == table.Config || target.Sink == table.Kubelet:
			return key == target.Key
		case target.Sink.IsTree():
			return strings.Contains(at.subject, string(target.Sink)) && strings.HasSuffix(key, ".valuesContent."+target.Key)
		}
		return key == string(target.Sink)+"."+target.Key
	}
	for _, row := range table.Rows() {
		if slices.ContainsFunc(row.Targets, aims) && c.sources(at.host, table.Lookup(row.Names[0]), false) == nil {
			return row.Names[0]
		}
	}
	return ""
}
