package inventory

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func seedWithCases(f *testing.F, patterns ...string) {
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join("testdata/cases/*", pattern))
		for _, path := range paths {
			if data, err := os.ReadFile(path); err == nil && len(data) < 2000 {
				f.Add(string(data))
			}
		}
	}
}

// checkText wants every fault to have a place, and what is accepted to list as JSON.
func checkText(t *testing.T, text string, read func(*loader, *file)) {
	l := newLoader(Options{}, nil)
	read(l, decodeFile("hosts", []byte(strings.ReplaceAll(text, "\x00", ""))))
	inv, _ := l.finish(nil, Options{Sources: []string{"hosts"}})
	for _, err := range l.errs {
		if placed, ok := errors.AsType[*Error](err); !ok || placed.Origin.File == "" && !strings.HasPrefix(err.Error(), "stopped after") {
			t.Errorf("an error without a place: %v", err)
		}
	}
	if inv == nil || len(inv.hosts) > 100 {
		return
	}
	if got := listing(t, inv); !json.Valid([]byte(got)) {
		t.Errorf("the listing is not JSON: %s", got)
	}
	if got := inv.Hosts(groupAll); len(got) != len(inv.hosts) {
		t.Errorf("all has %d of %d hosts", len(got), len(inv.hosts))
	}
}

func FuzzINI(f *testing.F) {
	seedWithCases(f, "inventory/hosts.ini")
	f.Fuzz(func(t *testing.T, text string) { checkText(t, text, (*loader).readINI) })
}

func FuzzYAMLAndJSON(f *testing.F) {
	seedWithCases(f, "inventory/hosts.y*ml", "inventory/group_vars/all.yml", "expected.json")
	f.Fuzz(func(t *testing.T, text string) { checkText(t, text, (*loader).readStructuredSource) })
}

func FuzzExtraVars(f *testing.F) {
	f.Add(`a=1 b="x \"y\u00e9" c={{ d | e('}}') }}`)
	f.Fuzz(func(t *testing.T, argument string) {
		if strings.HasPrefix(argument, "@") {
			t.Skip("this would read a file")
		}
		checkText(t, "", func(l *loader, _ *file) {
			l.readHostList("a,")
			l.inv.extra.add(l.extraVariables(argument)...)
		})
	})
}

func FuzzMatch(f *testing.F) {
	for _, seed := range []string{"etcd[0:1]:!cp1", "~(cp|web).*,&site", "c?[!2]*", "[2001:db8::1]:22", "site[-1]"} {
		f.Add(seed)
	}
	l := newLoader(Options{}, nil)
	l.readINI(&file{text: patternHosts})
	inv, err := l.finish(nil, Options{})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, pattern string) {
		if strings.Contains(pattern, "@") {
			t.Skip("this would read a file")
		}
		hosts, err := inv.Match(pattern)
		distinct := slices.Compact(slices.Sorted(slices.Values(hosts)))
		if (err == nil) != (len(hosts) > 0) || len(distinct) != len(hosts) {
			t.Errorf("Match(%q) = %q, %v", pattern, hosts, err)
		}
	})
}
