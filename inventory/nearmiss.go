package inventory

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/drover-rke2/drover/internal/words"
)

// warnOfNames looks for groups and hosts that Ansible accepts, but that were hardly meant.
func (l *loader) warnOfNames(knownGroups []string) {
	for _, g := range l.inv.groupOrder {
		near := nearest(g.name, knownGroups)
		if near == "" || slices.Contains(knownGroups, g.name) {
			continue
		}
		// A group such as kube_node1 is no mistake if its hosts are in the group that it resembles.
		inPlace := func(h *host) bool { return slices.Contains(h.profile.groups, l.inv.groups[near]) }
		if slices.ContainsFunc(g.allHosts(), func(h *host) bool { return !inPlace(h) }) {
			l.warn(g.origin, "group %s has no meaning of its own; did you mean %s?", quote(g.name), quote(near))
		}
	}
	for _, h := range l.inv.hostOrder {
		if namesake := l.inv.groups[h.name]; namesake != nil && !slices.Contains(h.groups, namesake) {
			l.warn(h.origin, "%s is listed as a host, but a group has the same name; groups are listed under 'children'", quote(h.name))
		}
		if strings.Contains(h.name, "=") {
			l.warn(h.origin, "a host's name holds '='; variables belong after the host's name, or in a [group:vars] section")
		} else if strings.ContainsFunc(h.name, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
			l.warn(h.origin, "the host name %s holds a space or an invisible character", quote(h.name))
		}
	}
}

func (l *loader) warnOfMisspeltFolders(folder string) {
	// A folder that cannot be listed may still be entered, and this is only advice.
	entries, _ := os.ReadDir(folder)
	for _, e := range entries {
		if near := nearest(e.Name(), []string{"group_vars", "host_vars"}); e.IsDir() && near != "" && near != e.Name() {
			l.warnUnread(Origin{File: filepath.Join(folder, e.Name())}, " as variables; did you mean %s?", quote(near))
		}
	}
}

// suggestion returns the end of a message that offers the nearest name, if one is near.
func suggestion(name string, names []string) string {
	// People mix up short and fully qualified host names.
	short := func(name string) string { first, _, _ := strings.Cut(name, "."); return first }
	var near string
	if i := slices.IndexFunc(names, func(other string) bool { return short(other) == name || other == short(name) }); i >= 0 {
		near = names[i]
	} else if near = nearest(name, names); near == "" {
		return ""
	}
	return "; did you mean " + quote(near) + "?"
}

// nearest gives short names less leeway.
func nearest(name string, names []string) string {
	return words.Nearest(name, names, min(len(name)/4, 2))
}
