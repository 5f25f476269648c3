package inventory

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
)

const (
	groupAll       = "all"
	groupUngrouped = "ungrouped"
)

type host struct {
	name   string
	origin Origin
	// source is the absolute path of the file that first names it; empty for a list given to -i.
	source  string
	groups  []*group
	vars    varSet
	profile *profile
}

type group struct {
	name            string
	origin          Origin
	hosts           []*host
	children        []edge
	parents         []*group
	depth, priority int
	// inline comes from hosts files; files holds group_vars, two sets for each folder that has sources: plain, then SOPS.
	inline varSet
	files  []varSet
	// filledBy is the absolute path of the file that first puts a host into the group itself.
	filledBy string
	// used says that the group has a host, directly or through a descendant.
	used bool
}

type edge struct {
	child  *group
	origin Origin
}

// profile is what hosts with the same groups have in common.
type profile struct {
	// groups are in rising precedence.
	groups []*group
	// layers are the groups' variables, the strongest first.
	layers     []*varSet
	groupNames *variable
}

func hostNames(hosts []*host) []string {
	return pick.Map(hosts, func(h *host) string { return h.name })
}

func groupNames(groups []*group) []string {
	return pick.Map(groups, func(g *group) string { return g.name })
}

// allHosts walks breadth first, which is Ansible's order.
func (g *group) allHosts() []*host {
	if len(g.children) == 0 {
		return g.hosts
	}
	var hosts []*host
	seen := map[any]bool{}
	for queue := []*group{g}; len(queue) > 0; queue = queue[1:] {
		for _, h := range queue[0].hosts {
			if !seen[h] {
				seen[h] = true
				hosts = append(hosts, h)
			}
		}
		for _, e := range queue[0].children {
			if !seen[e.child] {
				seen[e.child] = true
				queue = append(queue, e.child)
			}
		}
	}
	return hosts
}

func (l *loader) group(name string, at Origin) *group {
	g := l.inv.groups[name]
	if g == nil {
		if len(l.inv.groups) == maxGroups {
			l.abort(&Error{at, errTooManyGroups})
		}
		g = &group{name: name, origin: at, priority: 1}
		l.inv.groups[name] = g
		l.inv.groupOrder = append(l.inv.groupOrder, g)
	}
	return g
}

// addHost puts a host in a group. As in Ansible, a port counts only where the host first appears.
func (l *loader) addHost(g *group, name string, port any, at Origin) *host {
	h := l.inv.hosts[name]
	if h == nil {
		if len(l.inv.hosts) == maxHosts {
			l.abort(&Error{at, errTooManyHosts})
		}
		h = &host{name: name, origin: at, source: l.source}
		l.inv.hosts[name] = h
		l.inv.hostOrder = append(l.inv.hostOrder, h)
		if !isEmpty(port) {
			h.vars.add(&variable{name: "ansible_port", value: port, text: scalarText(port), origin: at, personal: true})
		}
	}
	if l.joins(h.groups, g, at) {
		h.groups = append(h.groups, g)
		g.hosts, g.filledBy = append(g.hosts, h), cmp.Or(g.filledBy, l.source)
	}
	return h
}

// addHosts adds the hosts of a pattern such as node[1:3]:2222, each with the same variables.
func (l *loader) addHosts(g *group, pattern string, variables []*variable, at Origin) {
	names, port, err := expandHosts(pattern)
	if err != nil {
		l.fail(at.errorf("host %s: %w", quote(pattern), err))
	}
	if err == nil && len(names) == 0 {
		l.warn(at, "%s names no host, because a range runs backwards", quote(pattern))
	}
	for _, name := range names {
		if l.aborted {
			return
		}
		l.setHostVariables(l.addHost(g, name, port, at), variables, at)
	}
}

func (l *loader) setHostVariables(h *host, variables []*variable, at Origin) {
	l.spend(len(variables), at)
	for _, v := range variables {
		v.personal = true
	}
	h.vars.add(variables...)
}

func (l *loader) setGroupVariables(g *group, variables ...*variable) {
	for _, v := range variables {
		l.spend(1, v.origin)
		if v.name != "ansible_group_priority" {
			g.inline.add(v)
			continue
		}
		text := scalarText(v.value)
		if f, ok := v.value.(float64); ok {
			text = strconv.Itoa(int(f))
		}
		var err error
		if g.priority, err = strconv.Atoi(strings.TrimSpace(text)); err != nil {
			l.fail(v.origin.errorf("ansible_group_priority must be a whole number"))
		}
	}
}

func (l *loader) addChild(parent, child *group, at Origin) {
	if l.joins(child.parents, parent, at) {
		child.parents = append(child.parents, parent)
		parent.children = append(parent.children, edge{child, at})
	}
}

// joins counts a membership, and reports whether g is missing from the groups that a host or group is in so far.
func (l *loader) joins(groups []*group, g *group, at Origin) bool {
	if l.spend(1, at); len(groups) >= maxParents && !slices.Contains(groups, g) {
		l.abort(at.errorf("directly in more than 500 groups, which is the limit"))
	}
	return !l.aborted && !slices.Contains(groups, g)
}

// spend counts memberships and variables against maxLinks.
func (l *loader) spend(links int, at Origin) {
	if l.links += links; l.links > maxLinks {
		l.abort(at.errorf("more than 1,000,000 group memberships and variables in hosts files, which is the limit"))
	}
}

// arrangeGroups hangs groups without a parent under "all", refuses cycles and sets each group's depth.
func (l *loader) arrangeGroups() {
	all := l.inv.groups[groupAll]
	for _, g := range l.inv.groupOrder {
		if g != all && len(g.parents) == 0 {
			l.addChild(all, g, g.origin)
		}
	}
	var path, childrenFirst []*group
	done := map[*group]bool{}
	var visit func(g *group)
	visit = func(g *group) {
		path = append(path, g)
		for _, e := range g.children {
			if done[e.child] || l.aborted {
				continue
			}
			if start := slices.Index(path, e.child); start >= 0 {
				names := groupNames(path[start:])
				l.fail(cmp.Or(e.origin, g.origin).errorf("groups are children of one another, in a loop: %s > %s",
					strings.Join(names, " > "), e.child.name))
				continue
			}
			visit(e.child)
		}
		path, done[g], childrenFirst = path[:len(path)-1], true, append(childrenFirst, g)
	}
	for _, g := range l.inv.groupOrder {
		if !done[g] {
			visit(g)
		}
	}
	for _, g := range slices.Backward(childrenFirst) {
		for _, e := range g.children {
			if e.child.depth = max(e.child.depth, g.depth+1); e.child.depth > maxNesting {
				l.abort(e.origin.errorf("group %s is %w", quote(e.child.name), errTooDeep))
			}
		}
	}
}

// settleUngrouped leaves in "ungrouped" exactly the hosts that have no group of their own.
func (l *loader) settleUngrouped() {
	all, ungrouped := l.inv.groups[groupAll], l.inv.groups[groupUngrouped]
	grouped := func(h *host) bool {
		return slices.ContainsFunc(h.groups, func(g *group) bool { return g != all && g != ungrouped })
	}
	ungrouped.hosts = slices.DeleteFunc(ungrouped.hosts, grouped)
	for _, h := range l.inv.hostOrder {
		if grouped(h) {
			h.groups = slices.DeleteFunc(h.groups, func(g *group) bool { return g == ungrouped })
		} else {
			l.addHost(ungrouped, h.name, nil, h.origin)
		}
	}
}

func (l *loader) derive(derived DerivedGroup) {
	for _, name := range derived.Children {
		feeder := l.inv.groups[name]
		if feeder == nil {
			continue
		}
		for _, h := range feeder.allHosts() {
			g := l.group(derived.Name, feeder.origin)
			if len(g.parents) == 0 {
				g.depth = 1
				l.addChild(l.inv.groups[groupAll], g, feeder.origin)
			}
			l.addHost(g, h.name, nil, h.origin)
		}
	}
}

// assignProfiles gives hosts with the same groups one profile, and returns the profiles.
func (l *loader) assignProfiles() []*profile {
	var profiles []*profile
	byGroups := map[string]*profile{}
	var key []byte
	for _, h := range l.inv.hostOrder {
		key = key[:0]
		for _, g := range h.groups {
			key = append(append(key, g.name...), 0)
		}
		if h.profile = byGroups[string(key)]; h.profile == nil && !l.aborted {
			h.profile = l.newProfile(h)
			byGroups[string(key)] = h.profile
			profiles = append(profiles, h.profile)
		}
	}
	return profiles
}

func (l *loader) newProfile(h *host) *profile {
	p := &profile{}
	seen := map[*group]bool{}
	for queue := slices.Clone(h.groups); len(queue) > 0; queue = queue[1:] {
		if g := queue[0]; !seen[g] {
			l.spend(len(g.parents), h.origin)
			seen[g], g.used = true, true
			p.groups = append(p.groups, g)
			queue = append(queue, g.parents...)
		}
	}
	var names []any
	slices.SortFunc(p.groups, func(a, b *group) int { return cmp.Compare(a.name, b.name) })
	for _, g := range p.groups {
		if g.name != groupAll {
			names = append(names, g.name)
		}
	}
	p.groupNames = &variable{name: "group_names", value: names}
	slices.SortStableFunc(p.groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.depth, b.depth), cmp.Compare(a.priority, b.priority))
	})
	return p
}

// stack orders the groups' variables as Ansible does: those in hosts files, then group_vars/all of each
// folder, then the other group_vars folder by folder. Its plugin for SOPS goes through a folder after the one for plain files.
func (p *profile) stack() {
	push := func(set *varSet) {
		if len(set.list) > 0 {
			p.layers = append(p.layers, set)
		}
	}
	for _, g := range p.groups {
		push(&g.inline)
	}
	for _, groups := range [][]*group{p.groups[:1], p.groups[1:]} {
		for set := range p.groups[0].files {
			for _, g := range groups {
				push(&g.files[set])
			}
		}
	}
	slices.Reverse(p.layers)
}
