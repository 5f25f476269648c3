// Package doctor goes from a cluster's symptoms to their causes. Gather only reads, and Examine is a pure function of what it read.
package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/history"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

const (
	// settling is how long something may be on its way up, showing no failure, before that is a finding.
	settling     = 5 * time.Minute
	mostEvidence = 12
	longestLine  = 600
)

// Report is the outcome. It is also the JSON form.
type Report struct {
	ClusterID string `json:"cluster_id"`
	// Findings has a lost quorum first, since little else can be mended without one, and then causes before their consequences.
	Findings []*Finding `json:"findings"`
	// Notes say what is under way, or could not be examined. They are not faults.
	Notes []string `json:"notes"`
	// LastChange is nil without a finding.
	LastChange *history.Run `json:"last_change,omitempty"`
}

type Finding struct {
	Code     Code     `json:"code"`
	Subject  string   `json:"subject"`
	Cause    string   `json:"cause"`
	Evidence []string `json:"evidence"`
	// Explains lists the symptoms that follow from it, and so have no finding of their own.
	Explains []string `json:"explains,omitempty"`
	Remedy   string   `json:"remedy"`
	Next     Command  `json:"next"`
}

// exam is one examination. Its rules run from causes to symptoms, and each leaves the later ones what it has found.
type exam struct {
	*Evidence
	view   *cluster.View
	report Report

	// ailing has the finding that accounts for whatever else is amiss on a host.
	ailing map[string]*Finding
	// fullDisks has a host's findings of full disks. noQuorum, cni and dns are nil while those are well.
	fullDisks          map[string][]fullDisk
	noQuorum, cni, dns *Finding
	// restore is set while one is unfinished.
	restore *Finding
	// brokenCharts is keyed by the chart's name, brokenAddons by the Addon's, and brokenWorkloads by the workload.
	brokenCharts, brokenAddons map[string]*Finding
	brokenWorkloads            map[*Workload]*Finding
	// missingSecrets has the finding that accounts for a Secret's absence.
	missingSecrets map[Name]*Finding
}

// Examine finds the faults that the evidence shows. What the findings quote has passed through the scrubber.
func Examine(evidence *Evidence) Report {
	e := &exam{
		Evidence: evidence, view: cluster.NewView(evidence.Cluster, evidence.State),
		ailing: map[string]*Finding{}, fullDisks: map[string][]fullDisk{}, missingSecrets: map[Name]*Finding{},
		brokenCharts: map[string]*Finding{}, brokenAddons: map[string]*Finding{}, brokenWorkloads: map[*Workload]*Finding{},
	}
	e.report = Report{ClusterID: e.view.ID(), Findings: []*Finding{}, Notes: []string{}}
	rules := []func(){
		e.checkReach, e.checkOperations, e.checkIdentity, e.checkDatastore, e.checkDisks, e.checkClocks, e.checkHostCertificates,
		e.checkAddresses, e.checkSources, e.checkMembership, e.checkUnits,
		e.checkComponents, e.checkAlarms, e.checkQuorum, e.checkStartingUnits, e.checkServers, e.checkMembers, e.checkVersions,
		e.checkManifestCopies, e.checkSnapshots,
	}
	if e.Objects != nil {
		rules = append(rules, e.checkWebhooks,
			e.checkAddons, e.checkFailedCharts, e.checkCNI, e.checkNodes, e.checkCordons, e.checkDNS, e.checkWaitingCharts, e.checkAddonWorkloads,
			e.checkExternalSecrets, e.checkCertificates, e.checkIngresses)
	} else if e.view.Exists() {
		e.note("no API server could be read, so Nodes, add-ons, Ingresses, Certificates and ExternalSecrets were not examined")
	}
	for _, rule := range append(rules, e.checkGaps, e.noteLastChange) {
		rule()
	}
	if i := slices.Index(e.report.Findings, e.noQuorum); i > 0 {
		e.report.Findings = slices.Insert(slices.Delete(e.report.Findings, i, i+1), 0, e.noQuorum)
	}
	return e.report
}

// add reports a finding, unless it has been. Either way it returns the one in the report.
func (e *exam) add(f Finding) *Finding {
	if known := e.finding(f.Code, f.Subject); known != nil {
		return known
	}
	lines := []string{}
	for _, line := range f.Evidence {
		// Scrubbing comes first, since half a secret would not be recognised.
		if line = strings.TrimSpace(e.Scrubber.Scrub(line)); len(line) > longestLine {
			line = strings.ToValidUTF8(line[:longestLine], "") + "..."
		}
		if line != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	f.Evidence = words.Cap(lines, mostEvidence)
	e.report.Findings = append(e.report.Findings, &f)
	return &f
}

// finding returns one that has been reported, or nil.
func (e *exam) finding(code Code, subject string) *Finding {
	return pick.First(e.report.Findings, func(f *Finding) bool { return f.Code == code && f.Subject == subject })
}

// blame reports a finding that accounts for a host's other symptoms.
func (e *exam) blame(host string, f Finding) {
	if added := e.add(f); e.ailing[host] == nil {
		e.ailing[host] = added
	}
}

// explains files a symptom under the finding. It is false for a nil finding, so that the symptom is reported.
func (f *Finding) explains(format string, args ...any) bool {
	if symptom := fmt.Sprintf(format, args...); f != nil && !slices.Contains(f.Explains, symptom) {
		f.Explains = append(f.Explains, symptom)
	}
	return f != nil
}

func (e *exam) note(format string, args ...any) {
	e.report.Notes = append(e.report.Notes, e.Scrubber.Scrub(fmt.Sprintf(format, args...)))
}

// reached returns the nodes whose hosts answered, in inventory order.
func (e *exam) reached() []*spec.Node {
	return pick.Where(e.Cluster.Nodes, func(n *spec.Node) bool { return e.State.Hosts[n.Host].Reached() })
}

// nodeAiling returns the finding that accounts for a Node's host.
func (e *exam) nodeAiling(name string) *Finding { return e.ailing[e.hostOfNode(name)] }

func (e *exam) young(since time.Time) bool { return e.Now.Sub(since) < settling }

// checkGaps keeps a cluster that could not be read from passing for a healthy one.
func (e *exam) checkGaps() {
	if len(e.Gaps) > 0 {
		e.add(Finding{
			Code: NotExamined, Subject: "cluster", Cause: "some of the evidence could not be read, so there may be further faults",
			Evidence: slices.Sorted(slices.Values(e.Gaps)), Remedy: "Look again. If it stays so, that host or the API is overloaded.",
			Next: e.drover("doctor"),
		})
	}
}
