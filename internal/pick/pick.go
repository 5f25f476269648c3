// Package pick selects from slices, and changes none of their items.
package pick

import "slices"

// Where returns the items that pass.
func Where[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// First returns the first item that passes the first test that any passes, or nil.
func First[T any](items []*T, tests ...func(*T) bool) *T {
	for _, test := range tests {
		if i := slices.IndexFunc(items, test); i >= 0 {
			return items[i]
		}
	}
	return nil
}

// Map returns what convert makes of each item. The result is never nil.
func Map[T, R any](items []T, convert func(T) R) []R {
	results := make([]R, len(items))
	for i, item := range items {
		results[i] = convert(item)
	}
	return results
}

// Add appends those of the items that the list lacks.
func Add[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
