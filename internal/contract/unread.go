package contract

import (
	"cmp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/addon/disk"
	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

// RefuseUnread adds a refusal for each variable that nothing reads, in the place of any warning of it.
func (t *Translation) RefuseUnread() {
	if t.unread == nil {
		return
	}
	unread := t.unread()
	t.Findings = slices.DeleteFunc(t.Findings, func(f Finding) bool {
		return f.Severity == Warning && slices.ContainsFunc(unread, func(other Finding) bool { return other.Variable == f.Variable })
	})
	t.Findings = append(t.Findings, unread...)
	slices.SortStableFunc(t.Findings, func(a, b Finding) int { return cmp.Compare(a.Severity, b.Severity) })
}

func (t *translator) findUnread(readers []*reader, usages []Usage) (unread []Finding) {
	t.renderDisabledAddons()
	mentioned := t.source.Mentioned()
	known := pick.Map(table.Variables(), func(v *table.Variable) string { return v.Name })
	// A template's word that nothing sets may be what was meant.
	set := t.source.Names()
	wanted := pick.Where(mentioned, func(name string) bool { return !slices.Contains(set, name) })
	severity, reason := Refusal, "nothing reads it: not drover, not Kubespray, and no template"
	if slices.ContainsFunc(readers, (*reader).hasUnreadTemplates) {
		severity, reason = Warning, "nothing seems to read it, but some templates cannot be read yet"
	}
	for _, usage := range usages {
		name := usage.Name
		// Ansible has more settings than the table lists, so only a slip counts among them.
		slip := strings.HasPrefix(name, "ansible_") && !slices.Contains(known, name) && words.Nearest(name, known, 1) != ""
		if usage.Outcome != Own && !slip || strings.HasPrefix(name, "_") || slices.Contains(mentioned, name) {
			continue
		}
		instead := "Remove it. If it only holds a YAML anchor, start its name with _."
		if near := cmp.Or(nearest(name, wanted), nearestVariable(name),
			words.Nearest(name, slices.Concat(wanted, known), len(name)/4)); near != "" {
			instead = "Did you mean " + near + "?"
		}
		unread = append(unread, Finding{Severity: severity, Variable: name, Origin: usage.Origin, Reason: reason, Instead: instead})
	}
	return unread
}

func (r *reader) hasUnreadTemplates() bool {
	return slices.ContainsFunc([]string{addonsVariable, "rke2_files", "rke2_hooks", "custom_cni_manifests"}, func(name string) bool {
		v := r.get(name)
		return v.unknown || v.bad
	})
}

// renderDisabledAddons shows the resolver the templates of the add-ons that are switched off, which still read their variables.
// Their faults are no concern until they are on.
func (t *translator) renderDisabledAddons() {
	r := t.shared
	files := disk.Reader{Render: func(template string) ([]byte, error) {
		_, _ = t.source.Render(r.host, template)
		return nil, nil
	}}
	for _, e := range r.entriesOf(addonsVariable) {
		if e.get("enabled", table.Bool) != false {
			continue
		}
		for _, name := range appendNew(slices.Clone(e.words("values_files")), e.text("manifests", table.Text)) {
			path, _ := r.locate(addonsVariable, name)
			_, _ = files.Manifests(path)
		}
	}
}
