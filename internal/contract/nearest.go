package contract

import (
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/words"
)

// nearestVariable returns the known variable that a name seems to be a misspelling of, or nothing.
func nearestVariable(name string) string {
	if variable := table.Lookup(strings.ToLower(name)); variable != nil && variable.Handling == table.Translate {
		return variable.Name
	}
	var names []string
	for _, variable := range table.Variables() {
		if variable.Handling != table.Ignore || variable.Class != table.Unsupported {
			names = append(names, variable.Name)
		}
	}
	return nearest(name, names)
}

// nearest returns the name that is a slip or two away, or nothing. Short names get less leeway.
func nearest(name string, names []string) string {
	return words.Nearest(name, names, min(2, len(name)/6))
}

// Suggest asks whether a near name was meant or, without one, says something else.
func Suggest(name string, names []string, otherwise string) string {
	if near := nearest(name, names); near != "" {
		return "Did you mean " + near + "?"
	}
	return otherwise
}
