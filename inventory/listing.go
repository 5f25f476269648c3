package inventory

import (
	"slices"
)

const listingMeta = "_meta"

// readListing reads the format of scripts and of ansible-inventory --list. Where it has no _meta.hostvars,
// askHost, if there is one, gives each host's variables.
func (l *loader) readListing(f *file, groups mapping, askHost func(name string) []*variable) {
	var hosts []*host
	listed := map[string]*host{}
	for _, e := range groups {
		if e.key == listingMeta {
			continue
		}
		for _, h := range l.readListedGroup(f, e) {
			if listed[h.name] == nil {
				listed[h.name], hosts = h, append(hosts, h)
			}
		}
	}
	meta, _ := groups.get(listingMeta)
	hostvars, ok := l.listedMap(f, meta).get("hostvars")
	if !ok && askHost != nil {
		for _, h := range hosts {
			if !l.aborted {
				l.setHostVariables(h, askHost(h.name), h.origin)
			}
		}
	}
	for _, e := range l.listedMap(f, hostvars) {
		if h := listed[scalarText(e.key)]; h != nil {
			l.setHostVariables(h, f.variables(l.listedMap(f, e)), f.at(e.line))
		}
	}
}

func (l *loader) readListedGroup(f *file, e entry) (hosts []*host) {
	name, at := scalarText(e.key), f.at(e.line)
	g := l.group(name, at)
	sections, ok := e.value.(mapping)
	if !ok {
		sections = mapping{{key: "hosts", value: e.value, line: e.line}}
	} else if !slices.ContainsFunc(sections, func(e entry) bool { return slices.Contains(groupSections, scalarText(e.key)) }) {
		// To Ansible this is one host with its variables, in a group of the same name.
		sections = mapping{{key: "hosts", value: []any{name}, line: e.line}, {key: "vars", value: sections, line: e.line}}
	}
	for _, section := range sections {
		switch section.key {
		case "hosts":
			for _, name := range l.listedNames(f, section) {
				hosts = append(hosts, l.addHost(g, name, nil, f.at(section.line)))
			}
		case "children":
			for _, name := range l.listedNames(f, section) {
				l.addChild(g, l.group(name, at), f.at(section.line))
			}
		case "vars":
			l.setGroupVariables(g, f.variables(l.listedMap(f, section))...)
		}
	}
	return hosts
}

func (l *loader) listedMap(f *file, e entry) mapping {
	m, ok := e.value.(mapping)
	if !ok && e.value != nil {
		l.fail(f.at(e.line).errorf("%q must be a map, but it is %s", e.key, kindOf(e.value)))
	}
	return m
}

func (l *loader) listedNames(f *file, e entry) (names []string) {
	items, ok := e.value.([]any)
	if len(items) > maxHosts {
		l.abort(&Error{f.at(e.line), errTooManyHosts})
	}
	for _, item := range items {
		name, _ := asText(item)
		names, ok = append(names, name), ok && name != ""
	}
	if !ok {
		l.fail(f.at(e.line).errorf("%q must be a list of names", e.key))
	}
	if !ok || l.aborted {
		return nil
	}
	return names
}
