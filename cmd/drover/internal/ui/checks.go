package ui

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/words"
)

const (
	checkReportFormat = 1
	KindVerify        = "verify"
)

// CheckReport is the outcome of a drill or of verify, without secrets. It is also the JSON form.
type CheckReport struct {
	Format int `json:"format"`
	// Kind is "destroy" for a drill on the cluster itself, "copy" for one from a bundle, or KindVerify.
	Kind string `json:"kind"`
	// ClusterID is that of the snapshot's cluster.
	ClusterID string    `json:"cluster_id"`
	Version   string    `json:"version"`
	Snapshot  string    `json:"snapshot"`
	Began     time.Time `json:"began"`
	OK        bool      `json:"ok"`
	// RecoverySeconds is the time to recover, and null if the restore did not end well.
	RecoverySeconds *float64 `json:"recovery_seconds"`
	Seconds         float64  `json:"seconds"`
	Checks          []Check  `json:"checks"`
}

type Check struct {
	Name  string `json:"name"`
	OK    bool   `json:"ok"`
	Found string `json:"found,omitempty"`
	Error string `json:"error,omitempty"`
}

func NewCheckReport(kind string, began time.Time) *CheckReport {
	return &CheckReport{Format: checkReportFormat, Kind: kind, Began: began.UTC().Truncate(time.Second), OK: true, Checks: []Check{}}
}

// Add records checks, and reports whether all so far hold.
func (r *CheckReport) Add(masker *secret.Masker, checks ...action.Check) bool {
	for _, check := range checks {
		added := Check{Name: check.Name, OK: check.Err == nil, Found: masker.Mask(check.Found)}
		if check.Err != nil {
			added.Error, r.OK = masker.Mask(check.Err.Error()), false
		}
		r.Checks = append(r.Checks, added)
	}
	return r.OK
}

// Subject is what the report is of.
func (r *CheckReport) Subject() string {
	if r.Kind == KindVerify {
		return "the verification"
	}
	return "the drill"
}

func (r *CheckReport) failures() int {
	return len(pick.Where(r.Checks, func(check Check) bool { return !check.OK }))
}

func (r *CheckReport) text(style styles) string {
	var out strings.Builder
	for _, check := range r.Checks {
		sign, detail := style.good.Render("✓"), check.Found
		if !check.OK {
			sign, detail = style.bad.Render("✗"), strings.ReplaceAll(check.Error, "\n", "\n    ")
		}
		fmt.Fprintln(&out, sign, Printable(strings.TrimSuffix(check.Name+": "+detail, ": ")))
	}
	verdict := "passed, with " + words.Count(len(r.Checks), "check")
	if !r.OK {
		verdict = fmt.Sprintf("FAILED %d of %s", r.failures(), words.Count(len(r.Checks), "check"))
	}
	if r.RecoverySeconds != nil {
		verdict += ". Time to recover: " + spellDuration(time.Duration(*r.RecoverySeconds*float64(time.Second)))
	}
	fmt.Fprintln(&out, style.strong.Render(fmt.Sprintf("%s: %s %s.", nameCluster(r.ClusterID, r.Version), r.Subject(), verdict)))
	return out.String()
}

type junitSuite struct {
	XMLName    xml.Name        `xml:"testsuite"`
	Name       string          `xml:"name,attr"`
	Tests      int             `xml:"tests,attr"`
	Failures   int             `xml:"failures,attr"`
	Time       float64         `xml:"time,attr"`
	Timestamp  string          `xml:"timestamp,attr"`
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitFailure `xml:"failure"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit prints one test suite, with a test case for each check.
func (r *CheckReport) WriteJUnit(w io.Writer) error {
	suite := junitSuite{
		Name: "drover.drill." + r.Kind, Tests: len(r.Checks), Failures: r.failures(), Time: r.Seconds,
		Timestamp: r.Began.Format("2006-01-02T15:04:05"),
		Properties: []junitProperty{
			{"format", fmt.Sprint(r.Format)}, {"cluster_id", r.ClusterID}, {"version", r.Version}, {"snapshot", r.Snapshot},
		},
	}
	if r.Kind == KindVerify {
		suite.Name = "drover.verify"
	}
	if r.RecoverySeconds != nil {
		suite.Properties = append(suite.Properties, junitProperty{"recovery_seconds", fmt.Sprint(*r.RecoverySeconds)})
	}
	for _, check := range r.Checks {
		one := junitCase{Name: check.Name, Class: suite.Name, Output: check.Found}
		if !check.OK {
			one.Failure = &junitFailure{firstLine(check.Error), check.Error}
		}
		suite.Cases = append(suite.Cases, one)
	}
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   junitSuite
	}{Suite: suite}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}

// IsJUnitReport reports whether a file is one that WriteJUnit wrote.
func IsJUnitReport(r io.Reader) bool {
	var report struct {
		Suite junitSuite `xml:"testsuite"`
	}
	return xml.NewDecoder(r).Decode(&report) == nil && strings.HasPrefix(report.Suite.Name, "drover.")
}
