package soak

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/e2e/harness"
)

// judge requires one working cluster with all the writes, in the reference's state. Without a reference it makes one.
// The cluster gets time to finish by itself what needs no drover, such as a node's boot.
func (t *trial) judge(acknowledged []string) {
	deadline := time.Now().Add(harness.Patience)
	err := t.compare()
	if err != nil {
		t.t.Log("at first:", err)
	}
	for ; err != nil; err = t.compare() {
		if time.Now().After(deadline) {
			t.t.Fatal(err)
		}
		time.Sleep(2 * time.Second)
	}
	if lost := t.lost(acknowledged); len(lost) > 0 && !t.dropsWrites {
		t.t.Fatalf("%d of %d acknowledged writes are lost", len(lost), len(acknowledged))
	}
	t.askWrites(http.MethodDelete)
}

// askWrites lists or deletes the writer's objects.
func (s *site) askWrites(method string) (names []string) {
	s.Eventually("the API answers", func() error {
		server, err := s.api()
		if err == nil {
			names, err = server.names(method, writesPath+"?labelSelector=soak")
		}
		return err
	})
	return names
}

func (s *site) lost(acknowledged []string) []string {
	stored := s.askWrites(http.MethodGet)
	return slices.DeleteFunc(slices.Clone(acknowledged), func(name string) bool { return slices.Contains(stored, name) })
}

func (t *trial) compare() error {
	found, err := t.observe()
	if err == nil && t.check != nil {
		err = t.check(t.site)
	}
	if err != nil {
		return err
	}
	differences := found.unfinished()
	if t.state == nil {
		if len(differences) == 0 {
			t.state = found
		}
		return errors.Join(differences...)
	}
	for _, name := range harness.Changed(t.state, found) {
		differences = append(differences, fmt.Errorf("%s\n  undisturbed: %s\n  now:         %s", name, t.state.show(name), found.show(name)))
	}
	return errors.Join(differences[:min(len(differences), 20)]...)
}

// unfinished finds what no state may hold, not even the reference.
func (s state) unfinished() (errs []error) {
	for name, value := range s {
		_, fact, _ := strings.Cut(name, ": ")
		switch kind, _, _ := strings.Cut(fact, " "); {
		case kind == "lock", kind == "leftover", strings.HasPrefix(fact, "unit drover"), strings.HasPrefix(fact, "taint node.kubernetes.io/"),
			strings.HasSuffix(fact, "record.json") && (strings.Contains(value, "restart_owed") || strings.Contains(value, "founding")):
			errs = append(errs, fmt.Errorf("%s: %s", name, value))
		}
	}
	return errs
}

func (s state) show(name string) string {
	if value, ok := s[name]; ok {
		return value
	}
	return "(none)"
}
