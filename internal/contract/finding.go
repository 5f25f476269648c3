package contract

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

// Severity says whether a finding stops a run.
type Severity string

const (
	Refusal Severity = "refusal"
	Warning Severity = "warning"
)

// Finding is something in the inventory that drover refuses, or warns of.
type Finding struct {
	Severity Severity `json:"severity"`
	// Variable is empty for a finding about groups or hosts.
	Variable string `json:"variable,omitempty"`
	// Origin is file:line, or the flag that set the variable. It is empty where the inventory does not set it.
	Origin string `json:"origin,omitempty"`
	// Hosts is empty where the finding concerns the whole cluster.
	Hosts   []string `json:"hosts,omitempty"`
	Reason  string   `json:"reason"`
	Instead string   `json:"instead,omitempty"`

	// access marks a refusal without which drover cannot reach or inspect the hosts.
	access bool
}

func (f Finding) Subject() string {
	if f.Variable != "" && len(f.Hosts) > 0 {
		return f.Variable + " on " + words.List(f.Hosts)
	}
	return cmp.Or(f.Variable, words.List(f.Hosts))
}

// String gives the place and the reason, and the alternative on a second line.
func (f Finding) String() string {
	parts := slices.DeleteFunc([]string{f.Origin, f.Subject(), f.Reason}, func(part string) bool { return part == "" })
	return strings.TrimSpace(strings.Join(parts, ": ") + "\n" + f.Instead)
}

// findings merges what several hosts have in common, so one bad line is reported once.
type findings struct {
	list  []*Finding
	index map[[3]string]*Finding
}

func (fs *findings) add(f Finding) *Finding {
	key := [3]string{f.Variable, f.Origin, f.Reason}
	if known := fs.index[key]; known != nil {
		if n := len(known.Hosts); n > 0 && len(f.Hosts) == 1 && known.Hosts[n-1] != f.Hosts[0] {
			known.Hosts = append(known.Hosts, f.Hosts[0])
		}
		return known
	}
	fs.index[key], fs.list = &f, append(fs.list, &f)
	return &f
}

func (f *Finding) instead(text string) *Finding {
	f.Instead = text
	return f
}

func (f *Finding) blocksAccess() { f.access = true }

// Refusal returns every refusal as one error, or nil.
func (t *Translation) Refusal() error { return t.refusal(func(Finding) bool { return true }) }

// AccessRefusal returns only the refusals that keep drover from reaching and inspecting the hosts, or nil.
func (t *Translation) AccessRefusal() error {
	return t.refusal(func(f Finding) bool { return f.access })
}

// RetentionRefusal returns only the refusals that leave it unknown how many snapshots are to be kept, or nil.
func (t *Translation) RetentionRefusal() error {
	return t.refusal(func(f Finding) bool { return table.SnapshotProtection.Covers(f.Variable) })
}

func (t *Translation) refusal(counts func(Finding) bool) error {
	var all *multierror.Error
	for _, f := range t.Of(Refusal) {
		if counts(f) {
			all = multierror.Append(all, errors.New(f.String()))
		}
	}
	return exit.Refuse(all.ErrorOrNil())
}

func (t *Translation) Of(severity Severity) []Finding {
	return pick.Where(t.Findings, func(f Finding) bool { return f.Severity == severity })
}

// Warnings returns the warnings' texts. Variables that draw the very same warning share one.
func (t *Translation) Warnings() []string {
	var texts []string
	warnings := t.Of(Warning)
	for len(warnings) > 0 {
		first := warnings[0]
		var names []string
		warnings = slices.DeleteFunc(warnings[1:], func(f Finding) bool {
			same := f.Reason == first.Reason && f.Instead == first.Instead && f.Hosts == nil && first.Hosts == nil && f.Variable != "" &&
				f.Variable != first.Variable
			if same {
				names = append(names, f.Variable)
			}
			return same
		})
		if names != nil {
			first.Variable += " (also " + words.List(names) + ")"
		}
		texts = append(texts, first.String())
	}
	return texts
}
