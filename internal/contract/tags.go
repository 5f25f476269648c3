package contract

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
)

// Selection is the steps that --tags and --skip-tags leave.
type Selection struct {
	// Has is nil where every step is left.
	Has func(spec.Step) bool
	// Notes say where a tag means something other than in Kubespray.
	Notes []string
}

// SelectSteps turns Kubespray's tags into steps. It refuses a tag that reaches nothing,
// and the skipping of a part of a step.
func SelectSteps(tags, skipTags []string) (Selection, error) {
	var selection Selection
	var errs *multierror.Error
	note := func(format string, args ...any) {
		selection.Notes = append(selection.Notes, fmt.Sprintf(format, args...))
	}
	lookup := func(flag, name string) *table.Tag {
		tag := table.LookupTag(name)
		if tag == nil {
			errs = multierror.Append(errs,
				fmt.Errorf("%s: Kubespray has no tag %q\n%s", flag, name, Suggest(name, tagNames(), "'drover explain --all' lists the tags.")))
		}
		return tag
	}

	everything := len(tags) == 0 || slices.Contains(tags, "all")
	chosen, skipped := map[spec.Step]bool{}, map[spec.Step]bool{}
	for _, name := range pick.Where(tags, func(name string) bool { return name != "all" }) {
		switch tag := lookup("--tags", name); {
		case tag == nil:
		case tag.Class == table.Unsupported:
			errs = multierror.Append(errs, fmt.Errorf("--tags: %s selects nothing: %s", name, tag.Effect))
		default:
			if tag.Part || len(tag.Steps) == 0 {
				note("the tag %s: %s", name, tag.Effect)
			}
			for _, step := range tag.Steps {
				chosen[step] = true
			}
		}
	}
	has := func(step spec.Step) bool { return (everything || chosen[step]) && !skipped[step] }

	var parts []string
	for _, name := range skipTags {
		switch tag := lookup("--skip-tags", name); {
		case tag == nil:
		case tag.Part:
			parts = append(parts, name)
		case len(tag.Steps) == 0:
			note("skipping the tag %s changes nothing: %s", name, tag.Effect)
		default:
			for _, step := range tag.Steps {
				skipped[step] = true
			}
		}
	}
	for _, name := range parts {
		if tag := table.LookupTag(name); slices.ContainsFunc(tag.Steps, has) {
			errs = multierror.Append(errs, fmt.Errorf("--skip-tags: %s is part of an indivisible step: %s\n%s", name, tag.Effect, skipWhole(tag)))
		}
	}
	if !everything || len(skipped) > 0 {
		selection.Has = has
	}
	return selection, errs.ErrorOrNil()
}

// skipWhole names the tags that skip all of a partial tag's steps.
func skipWhole(part *table.Tag) string {
	var names []string
	for _, step := range part.Steps {
		whole := slices.IndexFunc(table.Tags, func(t table.Tag) bool { return !t.Part && slices.Contains(t.Steps, step) })
		names = appendNew(names, table.Tags[whole].Names[0])
	}
	return "Run the whole step, or skip it with --skip-tags " + strings.Join(names, ",") + "."
}

func tagNames() []string {
	var names []string
	for _, tag := range table.Tags {
		names = append(names, tag.Names...)
	}
	slices.Sort(names)
	return names
}

// Playbook finds a playbook in any of its spellings. It refuses one that has no counterpart.
func Playbook(name string) (table.Playbook, error) {
	playbook := table.LookupPlaybook(name)
	switch {
	case playbook == nil:
		offered := pick.Where(table.Playbooks, func(p table.Playbook) bool { return p.Class != table.Unsupported })
		names := pick.Map(offered, func(p table.Playbook) string { return p.Name })
		return table.Playbook{}, fmt.Errorf("drover runs Kubespray's playbooks by name, and %s is none of them\n%s",
			name, Suggest(name, names, "They are "+strings.Join(names, ", ")+"."))
	case playbook.Class == table.Unsupported:
		return *playbook, errors.New(name + " has no counterpart: " + playbook.Effect)
	}
	return *playbook, nil
}
