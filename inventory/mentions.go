package inventory

import (
	"maps"
	"regexp"
	"slices"
)

var (
	jinjaCode  = regexp.MustCompile(`(?s)\{#.*?#\}|\{\{(?:'[^']*'|"[^"]*"|.)*?\}\}|\{%.*?%\}`)
	identifier = regexp.MustCompile(`[\pL_][\pL\pN_]*`)
)

// Mentioned returns, sorted, the names that templates may read: the words in the inventory's templates and in those given
// to Render, whichever branch they stand in, and the names that a template has computed and looked up so far.
func (r *Resolver) Mentioned() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	names := maps.Clone(r.asked)
	for _, v := range slices.AppendSeq(slices.Collect(r.inv.variables), maps.Values(r.templates)) {
		mapLeaves(spot{}, v.value, func(_ spot, leaf any) any {
			t, isTemplate := leaf.(*template)
			if !isTemplate {
				return nil
			}
			for _, code := range jinjaCode.FindAllString(t.text, -1) {
				for _, word := range identifier.FindAllString(code, -1) {
					if code[1] != '#' && word != v.name {
						names[word] = true
					}
				}
			}
			return nil
		})
	}
	return slices.Sorted(maps.Keys(names))
}

// UnreadFiles returns those of the Warnings that tell of variables' files which are passed over. It leaves out the files
// that a source without hosts keeps for the groups and hosts of other clusters.
func (inv *Inventory) UnreadFiles() []Warning { return slices.Clone(inv.unread) }

func (l *loader) warnUnread(at Origin, format string, args ...any) {
	before := len(l.inv.warnings)
	l.warn(at, "not read"+format, args...)
	l.inv.unread = append(l.inv.unread, l.inv.warnings[before:]...)
}
