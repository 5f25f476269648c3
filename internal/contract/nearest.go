package contract

import (
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
)

// nearestVariable returns the known variable that a name seems to be a misspelling of, or nothing.
func nearestVariable(name string) string {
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
	best, within := "", min(2, len(name)/6)
	name = strings.ToLower(name)
	for _, candidate := range names {
		if gap := len(candidate) - len(name); gap > within || -gap > within {
			continue
		}
		if d := slips(name, candidate); d <= within {
			best, within = candidate, d-1
		}
	}
	return best
}

// slips counts the letters to add, drop, change or swap with a neighbour.
func slips(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range old {
		old[j] = j
	}
	for i := range len(a) {
		row[0] = i + 1
		for j := range len(b) {
			row[j+1] = min(old[j+1], row[j], old[j]) + 1
			if a[i] == b[j] {
				row[j+1] = old[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, old, row = old, row, older
	}
	return old[len(b)]
}
