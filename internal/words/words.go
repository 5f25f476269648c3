// Package words spells lists, tables and counts for messages.
package words

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
)

const longestList = 8

// List gives "a, b and c", and counts what is beyond the first few.
func List(items []string) string {
	if len(items) > longestList {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:longestList-1], ", "), len(items)-longestList+1)
	}
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}

// Cap keeps at most that many lines, and counts the others in one more.
func Cap(lines []string, most int) []string {
	if len(lines) <= most {
		return lines
	}
	return append(slices.Clone(lines[:most]), fmt.Sprintf("and %d more", len(lines)-most))
}

// Table aligns the cells of rows, which tabs part, and gives each row a line.
func Table(rows []string) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, row)
	}
	_ = table.Flush() // a Builder takes all
	return out.String()
}

// Count gives "1 host" or "2 hosts".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Nearest returns the first of the names that are closest to name, or "" if none is within that many slips.
// Case, and a dash for an underscore, count for nothing.
func Nearest(name string, names []string, slips int) (best string) {
	const longest = 100
	if len(name) > longest {
		return ""
	}
	fold := func(name string) string { return strings.ReplaceAll(strings.ToLower(name), "-", "_") }
	name = fold(name)
	for _, other := range names {
		if max(len(other)-len(name), len(name)-len(other)) > slips {
			continue
		}
		if distance := editDistance(name, fold(other)); distance <= slips {
			best, slips = other, distance-1
		}
	}
	return best
}

// editDistance counts insertions, deletions, replacements and swaps of neighbours.
func editDistance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, previous, row = previous, row, older
		row[0] = i + 1
		for j := range len(b) {
			replace := previous[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, previous[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
