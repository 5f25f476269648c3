package ui

import (
	"encoding/xml"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/secret"
)

func TestAFailedDrillIsReportedWithoutItsSecrets(t *testing.T) {
	masker, report := &secret.Masker{}, NewCheckReport("copy", time.Unix(0, 0))
	masker.Add("the-secret-token")
	report.ClusterID, report.RecoverySeconds = "a1a1a1a1", new(12.5)
	if report.Add(masker, action.Check{Name: "good", Found: "3 of 3"},
		action.Check{Name: "bad", Err: errors.New("<a> & \x1b the-secret-token\nmore")}) {
		t.Error("it passes")
	}
	var junit strings.Builder
	text := Text(report, io.Discard)
	if err := report.WriteJUnit(&junit); err != nil {
		t.Fatal(err)
	}
	var parsed struct {
		Suite junitSuite `xml:"testsuite"`
	}
	if err := xml.Unmarshal([]byte(junit.String()), &parsed); err != nil {
		t.Fatal(err)
	}
	if suite := parsed.Suite; suite.Tests != 2 || suite.Failures != 1 || suite.Cases[0].Failure != nil ||
		!strings.HasPrefix(suite.Cases[1].Failure.Message, "<a> &") {
		t.Errorf("JUnit:\n%s", &junit)
	}
	if all := text + junit.String(); strings.Contains(all, "the-secret-token") || strings.Contains(all, "\x1b") ||
		!strings.Contains(all, "FAILED 1 of 2 checks. Time to recover") {
		t.Errorf("the reports:\n%s", all)
	}
}
