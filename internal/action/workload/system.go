package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
)

// SystemRules are those by which 'drover health' judges too.
type SystemRules interface {
	Problems(live *kube.System, nodes map[string]kube.Node) []kube.Problem
	Rollout(w kube.Workload, nodes map[string]kube.Node) []kube.Problem
	TakesPods(nodes map[string]kube.Node) bool
}

// AwaitSystem waits until RKE2 has applied the packaged charts' files, their Helm jobs are complete, and the CNI and the DNS work.
type AwaitSystem struct {
	System SystemRules
	// Folders holds the manifests folder of each server whose files count, by host.
	Folders map[string]string
	// Changed names the charts whose values were just written. Without it, all are awaited.
	Changed []string
	// Rollouts are the workloads that must come up on the new values.
	Rollouts []kube.Workload
	// Untried says that the cluster was well before the change, so a pod that crashes or a file that is refused ends the wait.
	Untried bool
}

// systemWatch is one wait's memory.
type systemWatch struct {
	AwaitSystem
	env *action.Env
	// charts is nil until the files are applied, and then holds those whose jobs have yet to end.
	charts []string
	// waits holds the charts whose jobs are of their present values. retried holds those that have had a second try.
	waits   map[string]*helmWait
	retried map[string]bool
	// job is the one that was last awaited.
	job kube.HelmJob
	// updated counts the pods that are up to date.
	updated int
}

func (a AwaitSystem) Run(ctx context.Context, env *action.Env, report action.Reporter) error {
	w := &systemWatch{AwaitSystem: a, env: env, waits: map[string]*helmWait{}, retried: map[string]bool{}}
	// The CNI's pods are replaced one by one, which on many nodes outlasts any deadline. So progress renews it.
	for before := math.MaxInt; ; before = w.updated {
		err := env.Await(ctx, report, func(ctx context.Context) error {
			err := w.check(ctx)
			if w.updated > 0 {
				before = min(before, w.updated)
			}
			return err
		})
		if !errors.Is(err, poll.ErrDeadline) || w.updated <= before {
			return env.API.WithLog(ctx, w.job, err)
		}
	}
}

func (w *systemWatch) check(ctx context.Context) error {
	nodes, err := w.env.API.Nodes(ctx)
	if err == nil && w.charts == nil {
		w.charts, err = w.appliedCharts(ctx)
	}
	if err == nil {
		err = w.jobsComplete(ctx, w.System.TakesPods(nodes))
	}
	if err != nil {
		return err
	}
	live, err := w.env.API.System(ctx)
	if err != nil {
		return err
	}
	w.updated, live.Jobs, live.Failed = 0, nil, nil
	var problems []kube.Problem
	for _, workload := range live.Workloads {
		w.updated += workload.Wanted - workload.Old
		if slices.ContainsFunc(w.Rollouts, func(awaited kube.Workload) bool { return awaited.String() == workload.String() }) {
			problems = append(problems, w.System.Rollout(workload, nodes)...)
		}
	}
	var first error
	for _, problem := range append(w.System.Problems(live, nodes), problems...) {
		err := errors.New(problem.Text)
		if problem.Workload.Name != "" {
			if trouble := w.env.API.Trouble(ctx, problem.Workload); trouble != nil {
				err = fmt.Errorf("%s: %w", problem.Text, trouble)
			}
		}
		if w.Untried && errors.Is(err, kube.ErrPodFails) {
			return poll.Permanent(err)
		}
		first = cmp.Or(first, err)
	}
	return first
}

// appliedCharts goes by the servers' disks, from which RKE2 removes the charts that are turned off.
func (w *systemWatch) appliedCharts(ctx context.Context) ([]string, error) {
	var names []string
	for _, chart := range w.Changed {
		names = append(names, chart+rke2.ChartConfigSuffix)
	}
	for _, chart := range rke2.PackagedCharts {
		if w.Changed == nil {
			names = append(names, chart+".yaml", chart+rke2.ChartConfigSuffix)
		}
	}
	sums := map[string][]string{}
	for host, folder := range w.Folders {
		text := shell.Args(names...) + script("manifest-sums", shell.Vars{"folder": folder})
		output, err := action.RunWatched(ctx, w.env.Hosts[host], action.ScriptTimeout, text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", host, err)
		}
		for line := range strings.Lines(output) {
			if sum, name, found := strings.Cut(strings.TrimSpace(line), "  "); found {
				sums[name] = pick.Add(sums[name], sum)
			}
		}
	}
	charts := append([]string{}, w.Changed...)
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		// Each server applies its own copy, and the last one stands.
		var problem error
		for _, sum := range sums[name] {
			if problem = w.env.API.ManifestProblem(ctx, name, sum); problem == nil {
				break
			}
		}
		if w.Untried && errors.Is(problem, kube.ErrManifestFails) {
			return nil, poll.Permanent(problem)
		} else if problem != nil {
			return nil, problem
		}
		if !strings.HasSuffix(name, rke2.ChartConfigSuffix) {
			charts = append(charts, rke2.AddonName(name))
		}
	}
	return charts, nil
}

// jobsComplete looks at every job, so that one which fails is not hidden behind one which is slow.
func (w *systemWatch) jobsComplete(ctx context.Context, takesPods bool) (waiting error) {
	w.job = kube.HelmJob{}
	for _, chart := range slices.Clone(w.charts) {
		if slices.Contains(w.charts, chart+"-crd") {
			waiting = cmp.Or(waiting, errors.New(chart+" waits for its CRDs"))
			continue
		}
		err := w.follow(ctx, chart, takesPods)
		// A job may have met a server that was restarting, or an API that was not ready.
		if poll.IsPermanent(err) && !w.Untried && !w.retried[chart] {
			w.retried[chart], w.waits[chart], err = true, nil, errors.New(chart+" gets another try")
		}
		if wait := w.waits[chart]; wait != nil && err != nil && (waiting == nil || poll.IsPermanent(err)) {
			w.job = wait.job
		}
		if poll.IsPermanent(err) {
			return err
		} else if waiting = cmp.Or(waiting, err); err == nil {
			w.charts = slices.DeleteFunc(w.charts, func(name string) bool { return name == chart })
		}
	}
	return waiting
}

// follow is nil once there is nothing of the chart to wait for.
func (w *systemWatch) follow(ctx context.Context, chart string, takesPods bool) error {
	if w.waits[chart] == nil {
		ref := addon.Ref{APIVersion: rke2.HelmAPI, Kind: addon.KindChart.Kind, Namespace: addon.SystemNamespace, Name: chart}
		live, err := w.env.API.Get(ctx, ref)
		if live == nil || !takesPods && live.Field("spec", "bootstrap") != true {
			return err
		}
		ref.Kind = addon.KindChartConfig.Kind
		config, err := w.env.API.Get(ctx, ref)
		if err == nil {
			err = w.env.API.ChartBehind(ctx, live, config)
		}
		if err != nil {
			return err
		}
		if config == nil {
			config = live
		}
		w.waits[chart] = &helmWait{api: w.env.API, wanted: config, retries: true, noWait: true}
	}
	return w.waits[chart].look(ctx)
}
