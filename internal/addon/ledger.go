package addon

import (
	"encoding/json"
	"fmt"
	"slices"
)

// The ledger is one key of a ConfigMap in SystemNamespace.
const (
	LedgerName = "drover-addons"
	LedgerKey  = "ledger.json"

	ledgerFormat = 1
)

// Ledger gives each object one owner.
type Ledger struct {
	Version int              `json:"version"`
	Addons  map[string]Entry `json:"addons"`
}

// Entry is what one add-on owns. An object is listed before it is made, and until it is gone.
type Entry struct {
	File string `json:"file"`
	// Checksum is that of the file whose rollout was seen through. It is empty while one is under way, or has failed.
	Checksum string `json:"checksum,omitempty"`
	// Updating says that an earlier rollout than the one under way was seen through.
	Updating bool  `json:"updating,omitempty"`
	Objects  []Ref `json:"objects"`
}

// Installed reports whether any rollout was seen through.
func (e Entry) Installed() bool { return e.Checksum != "" || e.Updating }

// ParseLedger reads a ledger, and refuses one from a later drover.
func ParseLedger(text string) (Ledger, error) {
	const place = "the add-on ledger, ConfigMap " + SystemNamespace + "/" + LedgerName + ","
	var l Ledger
	if err := json.Unmarshal([]byte(text), &l); err != nil {
		return l, fmt.Errorf("%s is damaged (%w); delete it, and 'drover addons converge' writes it anew", place, err)
	}
	if l.Version != ledgerFormat {
		return l, fmt.Errorf("%s has format %d, and this drover reads format %d; use the drover that wrote it or a later one",
			place, l.Version, ledgerFormat)
	}
	return l, nil
}

func (l Ledger) Marshal() string {
	l.Version = ledgerFormat
	text, _ := json.Marshal(l) // the type holds nothing that JSON cannot
	return string(text)
}

// Owners gives the owner of each object, by its key.
func (l Ledger) Owners() map[string]string {
	owners := map[string]string{}
	for name, entry := range l.Addons {
		for _, ref := range entry.Objects {
			owners[ref.Key()] = name
		}
	}
	return owners
}

// Union lists each object once, in its first spelling.
func Union(lists ...[]Ref) []Ref {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Concat(lists...), func(ref Ref) bool {
		repeated := seen[ref.Key()]
		seen[ref.Key()] = true
		return repeated
	})
}
