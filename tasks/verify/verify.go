// Package verify proves with real traffic that pods can work on every node.
package verify

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/action/workload"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/traffic"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/plan"
)

// Request is one verification. Checks is set once its plan has run.
type Request struct {
	Now    time.Time
	Checks []traffic.Check
}

// Plan has one task, since every pod must know its peers' addresses before any traffic is sent.
func (r *Request) Plan(in plan.Input) (*plan.Plan, error) {
	s := in.View()
	if err := cmp.Or(s.Allow(in.Local, cluster.OpVerify), s.RequireCluster()); err != nil {
		return nil, err
	}
	if in.State.Nodes == nil || in.State.System == nil {
		return nil, errors.New("no API server is ready, so no pod can be started; see 'drover health'")
	}
	survey := surveyOf(s)
	p := plan.New(s.ID(), in.Version)
	p.Add(plan.NewTask(plan.KindProbe, "send traffic from a pod on each of "+words.Count(len(survey.Nodes), "node"),
		workload.Verify{Name: fmt.Sprint("drover-verify-", r.Now.Unix()), Survey: survey, Result: &r.Checks}).
		Because("the pods, their Service and a Job that owns them are made in kube-system, and deleted at the end"))
	return p, nil
}

func surveyOf(s *cluster.View) traffic.Survey {
	survey := traffic.Survey{
		Network: s.Spec.Network, Endpoint: s.Spec.Endpoint, System: s.State.System, Overlay: s.Spec.OverlayPorts(),
		NoDNS: slices.Contains(s.Spec.Disabled, rke2.DNSChart),
	}
	for _, problem := range cluster.SystemOf(s.Spec).DNSProblems(s.State.System) {
		survey.DNSProblem = problem.Text
	}
	// What RKE2 has been told to install counts, as its default differs between releases, and with a cluster's past.
	for _, chart := range []string{"rke2-ingress-nginx", "rke2-traefik"} {
		if slices.ContainsFunc(s.State.System.Jobs, func(job kube.ChartJob) bool { return job.Chart == chart }) ||
			slices.ContainsFunc(s.State.System.Workloads, func(w kube.Workload) bool { return w.Chart == chart }) {
			survey.IngressCharts = append(survey.IngressCharts, chart)
		}
	}
	for _, n := range s.Nodes {
		node := traffic.Node{Name: n.Name}
		if n.Reached() {
			node.Host = n.Host
		}
		if n.Object == nil {
			node.Down = "it has no Node"
		} else if !n.Object.Ready {
			node.Down = "its Node is not Ready: " + n.Object.Reason
		}
		survey.Nodes = append(survey.Nodes, node)
	}
	return survey
}

// PlanWait waits for what Plan's traffic needs.
func PlanWait(in plan.Input) *plan.Plan {
	p := plan.New(in.View().ID(), in.Version)
	p.Add(plan.NewTask(plan.KindHealthy, "wait for the CNI and the DNS", workload.AwaitSystem{System: cluster.SystemOf(in.Cluster)}).
		Because("every node has restarted"))
	return p
}
