package rke2

import (
	_ "embed"
	"maps"
	"slices"
	"strings"
	"sync"
)

type KeyType string

const (
	KeyString   KeyType = "string"
	KeyBool     KeyType = "bool"
	KeyInt      KeyType = "int"
	KeyDuration KeyType = "duration"
	KeyList     KeyType = "list"
)

// ConfigKey describes one key of config.yaml. RKE2 itself only warns of a key that it does not know.
type ConfigKey struct {
	Type KeyType
	// ServerOnly keys mean nothing to an agent.
	ServerOnly bool
	// Shared keys must be equal on all servers.
	Shared bool
	Secret bool
	Since  Since
}

//go:embed configkeys.tsv
var configKeysTSV string

var configKeys = sync.OnceValue(func() map[string]ConfigKey {
	keys := map[string]ConfigKey{}
	for line := range strings.Lines(configKeysTSV) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		field := append(strings.Split(strings.TrimSpace(line), "\t"), "", "")
		keys[field[0]] = ConfigKey{
			ServerOnly: field[1] == "server",
			Type:       KeyType(field[2]),
			Shared:     strings.Contains(field[3], "shared"),
			Secret:     strings.Contains(field[3], "secret"),
			Since:      Since(field[4]),
		}
	}
	return keys
})

func LookupConfigKey(name string) (ConfigKey, bool) {
	key, known := configKeys()[name]
	return key, known
}

// ConfigKeyNames lists every key, sorted.
func ConfigKeyNames() []string { return slices.Sorted(maps.Keys(configKeys())) }

// Since lists, oldest first and separated by spaces, the first release of each minor that has a feature.
// Later minors all have it. Empty means always.
type Since string

// Has reports whether a release has the feature. An unknown release or revision gets the benefit of the doubt.
func (s Since) Has(v Version) bool {
	if v.IsZero() {
		return true
	}
	has := true
	for text := range strings.FieldsSeq(string(s)) {
		first, _ := ParseVersion(text) // the lists are constants
		if v.Minor == first.Minor {
			return v.Patch > first.Patch || v.Patch == first.Patch && (v.Revision == 0 || v.Revision >= first.Revision)
		}
		has = v.Minor > first.Minor
	}
	return has
}

func (s Since) String() string { return strings.ReplaceAll(string(s), " ", ", ") + " or later" }
