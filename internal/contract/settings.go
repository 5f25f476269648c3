package contract

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
)

// settings holds what has been decided for each sink: config keys, flags by name, or a tree of values.
type settings map[table.Sink]map[string]any

func (s settings) of(sink table.Sink) map[string]any {
	if s[sink] == nil {
		s[sink] = map[string]any{}
	}
	return s[sink]
}

// set gives a key its value. In a tree, dots in the key separate the levels.
func (s settings) set(sink table.Sink, key string, data any) {
	level := s.of(sink)
	if sink.IsTree() {
		for {
			name, rest, nested := strings.Cut(key, ".")
			if !nested {
				break
			}
			// A copy, as the level may be a variable's own map.
			before, _ := level[name].(map[string]any)
			next := merged(before, nil)
			level[name], level, key = next, next, rest
		}
	}
	level[key] = data
}

// setAny is set for a value that may be empty, which then leaves the key alone.
func (s settings) setAny(sink table.Sink, key string, data any) {
	if list, isWords := data.([]string); !isEmpty(data) && (!isWords || len(list) > 0) {
		s.set(sink, key, data)
	}
}

// add appends to a list of config.yaml what it does not hold yet.
func (s settings) add(key string, items ...string) {
	list, _ := s[table.Config][key].([]string)
	if list = appendNew(slices.Clip(list), items...); len(list) > 0 {
		s.set(table.Config, key, list)
	}
}

func appendNew(list []string, items ...string) []string {
	return pick.Add(list, pick.Where(items, func(item string) bool { return item != "" })...)
}

// merged lays one tree over another, as Helm does, and changes neither.
func merged(base, over map[string]any) map[string]any {
	result := make(map[string]any, len(base)+len(over))
	maps.Copy(result, base)
	for key, data := range over {
		below, wasMap := result[key].(map[string]any)
		if above, isMap := data.(map[string]any); isMap && wasMap {
			data = merged(below, above)
		}
		result[key] = data
	}
	return result
}

// directRows holds the rows with targets: those of the whole cluster under true, those of each host under false.
var directRows = sync.OnceValue(func() map[bool][]*table.Row {
	rows := map[bool][]*table.Row{}
	for _, row := range table.Rows() {
		if len(row.Targets) > 0 {
			rows[row.Scope == table.ClusterWide] = append(rows[row.Scope == table.ClusterWide], row)
		}
	}
	return rows
})

// direct copies variables to their targets, for the rows that need no code.
func (s settings) direct(r *reader, clusterWide bool, wanted func(table.Sink) bool) {
	for _, row := range directRows()[clusterWide] {
		if !wanted(row.Targets[0].Sink) {
			continue
		}
		if v := r.get(row.Names[0]); v.data != nil && (v.set || row.Always) {
			for _, target := range row.Targets {
				s.set(target.Sink, target.Key, v.data)
			}
		}
	}
}

// flagList spells a component's flags as name=value, sorted.
func flagList(flags map[string]any) []string {
	list := make([]string, 0, len(flags))
	for name, data := range flags {
		list = append(list, name+"="+flagText(data))
	}
	slices.Sort(list)
	return list
}
