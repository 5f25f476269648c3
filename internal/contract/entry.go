package contract

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
)

// entry is a map inside a variable, read with the same care as a variable. Its values never appear in a finding.
type entry struct {
	r        *reader
	variable string
	// place leads from the variable to the map, such as "item 2: mirrors item 1: ".
	place  string
	fields map[string]any
}

// entryOf reads a variable that is a map with those keys. Without keys, any is allowed.
func (r *reader) entryOf(name string, keys ...string) entry {
	return entry{r: r, variable: name}.child("", r.get(name).data, keys)
}

// entriesOf reads a variable that is a list of maps with those keys.
func (r *reader) entriesOf(name string, keys ...string) []entry {
	return entry{r: r, variable: name}.children("", r.list(name), keys)
}

func (e entry) child(label string, data any, keys []string) entry {
	if label != "" {
		e.place += label + ": "
	}
	fields, err := coerce(table.Map, data)
	if err != nil {
		e.refuse("%v", err)
	}
	e.fields, _ = fields.(map[string]any)
	for _, key := range e.keys() {
		if len(keys) > 0 && !slices.Contains(keys, key) {
			e.refuse("has the unknown key %q", key).instead("The keys are " + strings.Join(keys, ", ") + ".")
		}
	}
	return e
}

func (e entry) children(label string, items []any, keys []string) []entry {
	var entries []entry
	for i, item := range items {
		child := e.child(strings.TrimSpace(fmt.Sprintf("%s item %d", label, i+1)), item, keys)
		if child.fields != nil {
			entries = append(entries, child)
		}
	}
	return entries
}

func (e entry) refuse(format string, args ...any) *Finding {
	return e.r.refuse(e.variable, "%s%s", e.place, fmt.Sprintf(format, args...))
}

func (e entry) keys() []string { return slices.Sorted(maps.Keys(e.fields)) }

func (e entry) has(key string) bool { return !isEmpty(e.fields[key]) }

// require reports whether all the keys have values, and refuses the entry if not.
func (e entry) require(keys ...string) bool {
	i := slices.IndexFunc(keys, func(key string) bool { return !e.has(key) })
	if i >= 0 {
		e.refuse("needs the key %s", keys[i])
	}
	return i < 0
}

func (e entry) get(key string, kind table.Type) any {
	data, err := coerce(kind, e.fields[key])
	if err != nil {
		e.refuse("%s %v", key, err)
	}
	return data
}

func (e entry) text(key string, kind table.Type) string { return flagText(e.get(key, kind)) }

// secret reads a text that must never be shown.
func (e entry) secret(key string) string {
	text := e.text(key, table.Block)
	e.r.t.keepSecret(text)
	return text
}

func (e entry) on(key string) bool { return e.get(key, table.Bool) == true }

func (e entry) words(key string) []string {
	list, _ := e.get(key, table.Words).([]string)
	return list
}

func (e entry) entry(key string, keys ...string) entry { return e.child(key, e.fields[key], keys) }

func (e entry) entries(key string, keys ...string) []entry {
	items, _ := e.get(key, table.List).([]any)
	return e.children(key, items, keys)
}

// texts reads a map whose values are all scalars.
func (e entry) texts() map[string]string {
	if len(e.fields) == 0 {
		return nil
	}
	texts := map[string]string{}
	for _, key := range e.keys() {
		texts[key] = e.text(key, table.Text)
	}
	return texts
}
