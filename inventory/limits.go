package inventory

import "errors"

// The limits that docs/inventory.md states.
const (
	maxJSONBytes = 64 << 20
	maxTextBytes = 8 << 20
	// maxYAMLItems bounds the parser's memory, which is some hundred bytes for each item.
	maxYAMLItems = 300_000
	// maxValues bounds a file with its aliases expanded, and a resolved variable.
	maxValues     = 1_000_000
	maxNesting    = 100
	maxHosts      = 50_000
	maxGroups     = 10_000
	maxNameLength = 1024
	// maxLinks bounds group memberships and the variables that hosts files give to hosts, which ranges multiply.
	maxLinks         = 1_000_000
	maxTemplateDepth = 100
	maxErrors        = 100
)

var (
	errTooDeep       = errors.New("nested more than 100 levels deep, which is the limit")
	errTooManyValues = errors.New("expands to more than 1,000,000 values, which is the limit")
	errTooManyHosts  = errors.New("more than 50,000 hosts, which is the limit")
)
