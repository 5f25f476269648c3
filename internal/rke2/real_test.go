package rke2

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// printed returns what real RKE2 wrote. testdata/README.md says which.
func printed(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestWhatARealStartWaitsFor(t *testing.T) {
	for name, want := range map[string][]string{
		"server-first-start.log": {"", "its runtime image", "containerd to load its images", "etcd", "the API server", ""},
		"agent-first-start.log":  {"", "its runtime image", "containerd to load its images", "the API server"},
	} {
		var journal string
		var got []string
		for line := range strings.Lines(printed(t, name)) {
			journal += line
			got = append(got, Awaited(journal))
			if quoted := Quotation(line); len(quoted) > longestQuote+4 || strings.ContainsAny(quoted, "\n\\") || strings.Contains(quoted, "level=") {
				t.Errorf("%s: quoted as %s", name, quoted)
			}
		}
		if _, _, fatal := FindFatal(journal); fatal || !slices.Equal(slices.Compact(got), want) {
			t.Errorf("%s: fatal is %t, and it waits for %q", name, fatal, slices.Compact(got))
		}
	}
}

func TestADataFolderWithoutOverlaysEndsTheWait(t *testing.T) {
	if _, fatal, _ := FindFatal(printed(t, "no-snapshotter.log")); !strings.Contains(fatal.Cause, "rke2_data_dir") {
		t.Errorf("the cause is %q", fatal.Cause)
	}
}

func TestRealAnswersAreRead(t *testing.T) {
	if version, err := ParseVersionOutput(printed(t, "version.txt")); err != nil || version.String() != "v1.34.3+rke2r3" {
		t.Errorf("the version is %s: %v", version, err)
	}
	if saved := SavedSnapshots(printed(t, "snapshot-saved.log")); !slices.Equal(saved, []string{"cap-server1-1798584817"}) {
		t.Errorf("saved: %q", saved)
	}
	for name, want := range map[string]string{
		"snapshot-refused.log": "error ID 10199:", "snapshot-failed.log": "Failed to take etcd snapshot",
	} {
		if cause, sought := SnapshotFailure(printed(t, name)); cause != "" || sought != want || SavedSnapshots(printed(t, name)) != nil {
			t.Errorf("%s: the cause is %q, or follows %q", name, cause, sought)
		}
	}
	if status, err := ParseEncryption([]byte(printed(t, "secrets-encrypt-status.json"))); err != nil || !status.Enabled ||
		!status.AtRest() || !status.Agreed {
		t.Errorf("the encryption is %+v: %v", status, err)
	}
	if args := ParseNodeArgs(printed(t, "node-args.json")); args.FixedValue("cni") != "flannel" || len(args.List("disable")) != 3 {
		t.Errorf("the arguments are %v", args)
	}
}

func TestFieldsAfterAMessageAreLeftOut(t *testing.T) {
	if got := LogMessage(`time="T" level=info msg="Proxy \"a\" done" err="context canceled" ` +
		`url="wss://127.0.0.1:9345"`); got != `Proxy "a" done` {
		t.Errorf("got %s", got)
	}
}

func TestAKubeletsLogIsCutAtTheStart(t *testing.T) {
	log := []string{"E1231 23:59:58.100000 7 a.go:1] old", "its stack", "I0101 00:00:03.000000 9 a.go:1] new", "more"}
	for began, want := range map[string]int{
		"2026-12-31 23:59:58": 4, "2026-12-31 23:59:58.2": 2, "2026-12-31 23:59:59": 2, "2027-01-01 00:00:01": 2, "2027-01-01 00:00:04": 0,
	} {
		since, _ := time.ParseInLocation(time.DateTime, began, time.FixedZone("", 3600))
		if got := KubeletLinesSince(log, since); len(got) != want {
			t.Errorf("since %s: %q", began, got)
		}
	}
}
