package inventory

import (
	"errors"
	"strings"

	"github.com/drover-rke2/drover/inventory/jinja"
)

// The limits that docs/inventory.md states.
const (
	maxJSONBytes = 64 << 20
	maxTextBytes = 8 << 20
	// maxItems bounds an INI or YAML file before it is parsed, since parsing takes some hundred bytes for each item.
	maxItems = 200_000
	// maxValues bounds a file with its aliases expanded, and a resolved variable.
	maxValues = 1_000_000
	// valueBytes is the length of text that counts as one more value.
	valueBytes    = 64
	maxNesting    = 100
	maxHosts      = 50_000
	maxGroups     = 10_000
	maxParents    = 500
	maxNameLength = 1024
	// maxLinks bounds group memberships and the variables that hosts files give to hosts, which ranges multiply.
	maxLinks         = 1_000_000
	maxTemplateDepth = 100
	maxErrors        = 100
)

var (
	errTooDeep       = errors.New("nested more than 100 levels deep, which is the limit")
	errTooManyValues = errors.New("more than 1,000,000 values, which is the limit")
	errTooManyGroups = errors.New("more than 10,000 groups, which is the limit")
	errTooManyHosts  = errors.New("more than 50,000 hosts, which is the limit")
)

// The marks by which items are counted. They may also stand in strings and comments, so the count is an upper bound.
var (
	iniItemMarks  = []string{"\n", "=", ","}
	yamlItemMarks = []string{",", "[", "{", ": ", ":\n", ":\t", "- ", "-\n", "-\t", "? ", "?\n", "?\t"}
)

// fitsParser reports whether an INI or YAML file is within the limits.
func (l *loader) fitsParser(f *file, itemMarks []string) bool {
	items := 0
	for _, mark := range itemMarks {
		items += strings.Count(f.text, mark)
	}
	switch {
	case len(f.text) > maxTextBytes:
		l.abort(&Error{f.at(0), errTooLarge})
	case items > maxItems:
		l.abort(f.at(0).errorf("more than 200,000 items, which is the limit for an INI or YAML file"))
	}
	return !l.aborted
}

// remaining returns what a computed value leaves of a budget of values. It stops counting below zero.
func remaining(budget int, value any) int {
	if budget--; budget < 0 {
		return budget
	}
	switch value := value.(type) {
	case string:
		budget -= len(value) / valueBytes
	case jinja.Secret:
		budget = remaining(budget, value.Value)
	case []any:
		for _, item := range value {
			budget = remaining(budget, item)
		}
	case *jinja.Dict:
		for _, item := range value.All() {
			budget = remaining(budget, item)
		}
	}
	return budget
}
