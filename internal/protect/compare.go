package protect

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

func on(value []string) bool { return len(value) > 0 && value[0] != "false" }

// Dropped is for a setting that protects while it is there, and not false.
func Dropped(had, has []string) string {
	if on(had) && !on(has) {
		return "is dropped"
	}
	return ""
}

// TurnedOn is for a switch that takes a protection away.
func TurnedOn(had, has []string) string {
	if !on(had) && on(has) {
		return "is turned on"
	}
	return ""
}

// Lowered is for a retention, of which zero keeps everything.
func Lowered(had, has []string) string {
	count := func(value []string) int {
		n, _ := strconv.Atoi(value[0])
		return cmp.Or(max(n, 0), math.MaxInt)
	}
	if count(has) < count(had) {
		return fmt.Sprintf("goes from %s to %s", had[0], has[0])
	}
	return ""
}

// Shortened is for a list of which each item protects.
func Shortened(had, has []string) string {
	if lost := slices.DeleteFunc(slices.Clone(had), func(item string) bool { return slices.Contains(has, item) }); len(lost) > 0 {
		return "loses " + strings.Join(lost, ", ")
	}
	return ""
}

// Lengthened is for a list of which each item takes a protection away.
func Lengthened(had, has []string) string {
	return strings.Replace(Shortened(has, had), "loses", "gains", 1)
}

// Loosened is for levels, given from the loosest on. No value is looser than all.
func Loosened(levels ...string) Comparison {
	return func(had, has []string) string {
		was, is := strings.Join(had, ","), strings.Join(has, ",")
		if slices.Index(levels, is) < slices.Index(levels, was) {
			return fmt.Sprintf("goes from %s to %s", was, cmp.Or(is, "none"))
		}
		return ""
	}
}
