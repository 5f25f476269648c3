package inventory

const saveListingHint = "Save the output of 'ansible-inventory -i FILE --list' as hosts.json, and give that to -i."

var groupSections = []string{"hosts", "children", "vars"}

// readStructuredSource reads a YAML or JSON hosts file, or the saved output of ansible-inventory --list.
func (l *loader) readStructuredSource(f *file) {
	document, ok := l.parseDocument(f)
	if !ok || document.value == nil {
		return
	}
	groups, ok := document.value.(mapping)
	if !ok {
		l.fail(f.at(document.line).errorf("a YAML hosts file must be a map of groups, such as 'all:', but this is %s", kindOf(document.value)))
		return
	}
	if plugin, _ := groups.get("plugin"); !isEmpty(plugin.value) {
		l.fail(f.at(plugin.line).errorf("this configures the inventory plugin %s, and plugins are not supported\n%s",
			quote(plugin.text), saveListingHint))
		return
	}
	if _, ok := groups.get(listingMeta); ok {
		l.readListing(f, groups, nil)
		return
	}
	for _, e := range groups {
		l.readYAMLGroup(f, e)
	}
}

// readYAMLGroup returns nil where the entry is no group.
func (l *loader) readYAMLGroup(f *file, e entry) *group {
	at := f.at(e.line)
	name, ok := e.key.(string)
	if !ok || name == "" {
		l.fail(at.errorf("a group's name must be text that is not empty; quote it"))
		return nil
	}
	sections, ok := e.value.(mapping)
	if !ok && e.value != nil {
		l.warn(at, "skipped %s: a group must be a map of hosts, children and vars, but this is %s", quote(name), kindOf(e.value))
		return l.inv.groups[name]
	}
	g := l.group(name, at)
	for _, section := range sections {
		switch key := scalarText(section.key); key {
		case "vars":
			l.setGroupVariables(g, f.variables(l.yamlSection(f, g, section))...)
		case "children":
			for _, e := range l.yamlSection(f, g, section) {
				if child := l.readYAMLGroup(f, e); child != nil {
					l.addChild(g, child, f.at(e.line))
				} else if kindOf(e.key) == "text" && e.key != "" {
					l.fail(f.at(e.line).errorf("the child group %s must be empty or a map of hosts, children and vars, but it is %s",
						quote(scalarText(e.key)), kindOf(e.value)))
				}
			}
		case "hosts":
			for _, e := range l.yamlSection(f, g, section) {
				l.readYAMLHost(f, g, e)
			}
		default:
			l.warn(f.at(section.line), "skipped %s in group %s: only hosts, children and vars belong here%s",
				quote(key), quote(name), suggestion(key, groupSections))
		}
	}
	return g
}

// yamlSection returns the entries under hosts, children or vars. A lone name stands for a map with that key.
func (l *loader) yamlSection(f *file, g *group, section entry) mapping {
	if name, ok := asText(section.value); ok {
		return mapping{{key: name, line: section.line}}
	}
	m, ok := section.value.(mapping)
	if !ok && section.value != nil {
		l.fail(f.at(section.line).errorf("%q of group %s must be a map, but it is %s\nWrite each name as 'name:', without a dash.",
			section.key, quote(g.name), kindOf(section.value)))
	}
	if l.aborted {
		return nil
	}
	return m
}

func (l *loader) readYAMLHost(f *file, g *group, e entry) {
	at := f.at(e.line)
	pattern, ok := e.key.(string)
	if !ok {
		l.fail(at.errorf("a host's name must be text, but this is %s; quote it", kindOf(e.key)))
		return
	}
	variables, ok := e.value.(mapping)
	if !ok && !isEmpty(e.value) {
		l.fail(at.errorf("the variables of host %s must be a map of lines such as 'name: value', but this is %s",
			quote(pattern), kindOf(e.value)))
	}
	l.addHosts(g, pattern, f.variables(variables), at)
}
