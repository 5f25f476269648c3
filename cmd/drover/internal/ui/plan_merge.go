package ui

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
)

// mostValues is how many of the hosts' own values of one setting are shown.
const mostValues = 3

// change is a file's change on one host, or a task's reason.
type change struct {
	host, head string
	// like is the head without what may differ between hosts.
	like   string
	lines  []diffLine
	causes []Cause
}

// diffLine is a line that is added or removed, under the key that holds it if the diff shows that.
type diffLine struct{ text, under string }

var (
	// lineKey is what a line has ahead of its value.
	lineKey = regexp.MustCompile(`^[-+]\s*(- )?("?[\w./-]+ ?[:=])?`)
	// reasonValue is what tells one host's reason from another's.
	reasonValue = regexp.MustCompile(`=.*|\b\d[\w.]*`)
)

func reasonsOf(task PlannedTask, wanted func(reason string) bool) []change {
	return pick.Map(pick.Where(task.Reasons, wanted), func(reason string) change {
		like := reasonValue.ReplaceAllString(strings.ReplaceAll(reason, task.Host, ""), "")
		return change{host: task.Host, head: "why: " + reason, like: like, causes: task.causesOf(reason)}
	})
}

// changeOf leaves out a diff's context.
func changeOf(host, head, diff string, causes []Cause) change {
	c := change{host: host, head: head, causes: causes}
	depth := func(line string) int { return len(line[1:]) - len(strings.TrimLeft(line[1:], " ")) }
	under := ""
	for line := range strings.Lines(diff) {
		mark, text := line[0], strings.TrimSuffix(line, "\n")
		if text == "" || mark == '\\' || line[1:] == rke2.Header {
			continue
		}
		if under != "" && (mark == '@' || depth(text) <= depth(under)) {
			under = ""
		}
		if mark == ' ' && strings.HasSuffix(text, ":") {
			under = text
		} else if mark != ' ' && mark != '@' {
			c.lines, under = append(c.lines, diffLine{text, under}), ""
		}
	}
	return c
}

// shape is the same for changes that differ only in values.
func (c change) shape() string {
	if c.like != "" {
		return c.like
	}
	return c.head + strings.Join(pick.Map(c.lines, func(line diffLine) string { return "\n" + lineKey.FindString(line.text) }), "")
}

// mergeChanges makes one entry of like changes. It names their hosts unless they are all of that many.
func mergeChanges(changes []change, all int) (entries []entry) {
	bySubject := groupBy(changes, func(c change) string { return cmp.Or(c.like, c.head) })
	for _, same := range groupBy(slices.Concat(bySubject...), change.shape) {
		for _, head := range variants(same, all, func(c change) string { return c.head }) {
			entries = append(entries, entry{text: strings.TrimSpace(head)})
		}
		e, hosts := &entries[len(entries)-1], len(hostsOf(same, changeHost))
		for i, line := range same[0].lines {
			if line.under != "" {
				e.diff = append(e.diff, line.under)
			}
			e.diff = append(e.diff, variants(same, hosts, func(c change) string { return c.lines[i].text })...)
		}
		var causes []Cause
		for _, c := range same {
			causes = append(causes, c.causes...)
		}
		e.causes = spellCauses(causes, true)
	}
	return entries
}

func changeHost(c change) string { return c.host }

// variants spells the forms that one line takes, each with its hosts unless all have it.
func variants(changes []change, all int, lineOf func(change) string) (lines []string) {
	groups := groupBy(changes, lineOf)
	// One host's several reasons are no variants of each other.
	perHost := len(hostsOf(changes, changeHost)) == len(changes)
	for i, same := range groups {
		if i == mostValues-1 && len(groups) > mostValues && perHost {
			return append(lines, fmt.Sprintf("  and %d more values, on other hosts", len(groups)-i))
		}
		line := lineOf(same[0])
		if hosts := hostsOf(same, changeHost); len(hosts) < all {
			line += "  (on " + nameHosts(hosts) + ")"
		}
		lines = append(lines, line)
	}
	return lines
}
