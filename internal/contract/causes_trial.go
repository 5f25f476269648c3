package contract

import (
	"maps"
	"net/netip"
	"reflect"
	"slices"

	"github.com/sourcegraph/conc/iter"
	"github.com/sourcegraph/conc/panics"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
)

// experiment is a translation with one variable altered. It is tried only on the hosts that stand in for others.
type experiment struct {
	variable   *table.Variable
	collection bool
	alter      func(value) value
	standIns   map[string]string
	effects    map[place]effect
}

// effect lists the keys that a trial gives another value, takes away and adds.
type effect struct{ altered, gone, added []string }

// explains names those of the changed keys that follow the trial's variable. A switch takes all that is behind it
// along, so it counts only where most of that has changed.
func (t *experiment) explains(host, subject string, changed keys) (names []string) {
	e := t.effects[place{t.standIns[host], subject}]
	for i, list := range [][]string{e.altered, e.gone, e.added} {
		hits := pick.Where(list, func(key string) bool { _, hit := changed[key]; return hit })
		if i == 0 || t.collection || 2*len(hits) > len(list) {
			names = append(names, pick.Map(hits, func(key string) string { return changed[key].name })...)
		}
	}
	return names
}

// planTrials takes each variable that is read and that rests on the inventory.
func (c *Causes) planTrials() {
	read := map[string]value{}
	c.base = c.translate(c.standIns, func(host string, variable *table.Variable, v value) value {
		if _, known := read[variable.Name]; !known && v.data != nil && len(c.t.source.Sources(host, variable.Name)) > 0 {
			read[variable.Name] = v
		}
		return v
	})
	c.wanted = outcomeOf(c.base, nil)
	for _, name := range slices.Sorted(maps.Keys(read)) {
		c.trials = append(c.trials, trialsOf(table.Lookup(name), read[name].data)...)
	}
}

func (c *Causes) runTrials() {
	iter.ForEach(c.trials, func(t **experiment) {
		// An altered value has passed no check. One that the translation cannot bear explains nothing.
		_ = panics.Try(func() { c.run(*t) })
	})
}

// trialsOf takes a variable away, and gives it other values: it may be set to what would hold without it.
func trialsOf(variable *table.Variable, data any) (trials []*experiment) {
	kind := reflect.TypeOf(data).Kind()
	add := func(alter func(value) value) {
		trials = append(trials, &experiment{variable: variable, collection: kind == reflect.Slice || kind == reflect.Map, alter: alter})
	}
	add(func(value) value { return value{} })
	switch {
	case kind == reflect.Slice:
		for _, choice := range variable.Choices {
			add(func(v value) value { v.data = []string{choice}; return v })
		}
	case len(variable.Choices) > 0:
		for _, choice := range variable.Choices {
			add(func(v value) value { v.data = choice; return v })
		}
	default:
		add(func(v value) value { v.data = another(variable.Type, v.data); return v })
	}
	return trials
}

// another returns a different value, as far as possible of the same form.
func another(kind table.Type, data any) any {
	switch data := data.(type) {
	case bool:
		return !data
	case int:
		return data + 1
	case int64:
		return data + 1
	case float64:
		return data + 1
	case tree:
		fields := tree{}
		for key, field := range data {
			fields[key] = another(table.Any, field)
		}
		return fields
	case string:
		if address, err := netip.ParseAddr(data); err == nil {
			return address.Next().String()
		} else if prefix, err := netip.ParsePrefix(data); err == nil {
			return netip.PrefixFrom(prefix.Addr(), prefix.Bits()+1).String()
		} else if kind == table.Duration || kind == table.Quantity {
			return "1" + data
		}
		return data + "1"
	}
	return data
}

func (c *Causes) run(t *experiment) {
	t.standIns = c.alike(func(p profile) string { return p.values[t.variable.Name] })
	got := outcomeOf(c.translate(t.standIns, func(_ string, variable *table.Variable, v value) value {
		if variable.Name == t.variable.Name {
			return t.alter(v)
		}
		return v
	}), c.base)
	tried := map[string]bool{}
	for at := range got {
		tried[at.host] = true
	}
	places := maps.Clone(got)
	for at := range c.wanted {
		if tried[at.host] {
			places[at] = nil
		}
	}
	t.effects = map[place]effect{}
	for at := range places {
		var e effect
		for _, key := range slices.Sorted(maps.Keys(changedKeys(c.wanted[at], got[at]))) {
			if _, had := c.wanted[at][key]; !had {
				e.added = append(e.added, key)
			} else if _, has := got[at][key]; !has {
				e.gone = append(e.gone, key)
			} else {
				e.altered = append(e.altered, key)
			}
		}
		t.effects[at] = e
	}
}

// translate builds the cluster anew, of the hosts that stand in for others.
func (c *Causes) translate(standIns map[string]string, alter func(string, *table.Variable, value) value) *spec.Cluster {
	t := newTranslator(c.t.source.Inventory, c.t.observed)
	t.source, t.sources = c.t.source, maps.Clone(c.t.sources)
	t.alter = func(host string, variable *table.Variable, v value) value {
		if items, isList := v.data.([]any); isList && variable.Name == addonsVariable {
			v.data = pick.Map(items, offIfFromFiles)
		}
		return alter(host, variable, v)
	}
	readers := pick.Where(t.readGroups(), func(r *reader) bool { return standIns[r.host] == r.host })
	t.cluster.Nodes = pick.Where(t.cluster.Nodes, func(n *spec.Node) bool { return standIns[n.Host] == n.Host })
	t.build(readers)
	return t.cluster
}

// offIfFromFiles spares each trial the reading of an add-on's files.
func offIfFromFiles(item any) any {
	if fields, _ := item.(tree); fields["manifests"] != nil || fields["kustomize"] != nil || fields["chart"] != nil {
		return merged(fields, tree{"enabled": false})
	}
	return item
}
