package workload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sourcegraph/conc/iter"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/traffic"
	"github.com/drover-rke2/drover/internal/words"
)

// probePatience lets the proxy and the CNI learn of new pods and their Service.
const probePatience = 20 * time.Second

// Verify sends real traffic from a pod on each node, and from the hosts. What does not get through is no error: it is in Result.
type Verify struct {
	Name   string
	Survey traffic.Survey
	Result *[]traffic.Check
}

func (v Verify) Run(ctx context.Context, env *action.Env, report action.Reporter) (err error) {
	survey := v.Survey
	// Pods must start and end within a wait each.
	wait := min(env.WaitTimeout, action.CheckTimeout)
	run := kube.ProbeRun{
		Name: v.Name, Nodes: survey.ReadyNodes(), Lifetime: 2*wait + probePatience,
		Script: script("probe", shell.Vars{"instructions_file": kube.ProbeInstructions, "patience": probePatience.Seconds()}),
	}
	if run.Image, err = env.API.ProbeImage(ctx); err != nil {
		return err
	}
	if err := env.API.DeleteProbes(ctx); err != nil {
		return fmt.Errorf("delete the probes of an earlier run: %w", err)
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), action.CheckTimeout)
		defer cancel()
		if failure := env.API.DeleteProbes(ctx); failure != nil {
			err = errors.Join(err, fmt.Errorf("the probes go by themselves within %s, as they cannot be deleted now: %w", run.Lifetime, failure))
		}
	}()
	if survey.Service, err = env.API.StartProbes(ctx, run); err != nil {
		return err
	}
	if survey.Probes, err = awaitProbes(ctx, env, report, run, wait, "start", func(p kube.Probe) bool {
		return p.Addresses != nil
	}); err != nil {
		return err
	}
	for _, ingress := range survey.Ingresses() {
		addresses, err := env.API.IngressAddresses(ctx, ingress)
		if err != nil {
			return err
		}
		survey.AddIngress(ingress, addresses)
	}
	fromPods, fromHosts := survey.Attempts()
	run.Nodes = slices.Sorted(maps.Keys(fromPods))
	instructor := iter.Mapper[string, struct{}]{MaxGoroutines: rke2.MostAgentJoins}
	if _, err := instructor.MapErr(run.Nodes, func(node *string) (struct{}, error) {
		return struct{}{}, env.API.Instruct(ctx, survey.Probes[*node].Pod, fromPods[*node].Instructions())
	}); err != nil {
		return err
	}
	iter.Iterator[string]{MaxGoroutines: max(1, len(fromHosts))}.ForEach(slices.Collect(maps.Keys(fromHosts)), func(host *string) {
		text := script("probe", shell.Vars{
			"instructions_file": "", "instructions": fromHosts[*host].Instructions(), "patience": probePatience.Seconds() / 4,
		})
		output, err := action.RunWatched(ctx, env.Hosts[*host], action.CheckTimeout, "bash -c "+shell.Quote(text))
		fromHosts[*host].Read(output, err)
	})
	ended, err := awaitProbes(ctx, env, report, run, wait+probePatience, "report", func(p kube.Probe) bool { return p.Ended })
	if err != nil {
		return err
	}
	for node, attempts := range fromPods {
		attempts.Read(ended[node].Results, errors.New("its probe has not reported"))
	}
	*v.Result = survey.Judge(fromPods, fromHosts)
	return nil
}

// awaitProbes returns the probes as they are once all have got that far, or at the deadline.
func awaitProbes(ctx context.Context, env *action.Env, report action.Reporter, run kube.ProbeRun, timeout time.Duration, verb string,
	arrived func(kube.Probe) bool) (probes map[string]kube.Probe, err error) {
	err = poll.Until(ctx, timeout, report.Say, func(ctx context.Context) error {
		now, err := env.API.Probes(ctx, run)
		if err != nil {
			return err
		}
		probes = now
		if late := pick.Where(run.Nodes, func(node string) bool { return !arrived(now[node]) && !now[node].Failed }); len(late) > 0 {
			return fmt.Errorf("the pods on %s have yet to %s", words.List(words.Cap(late, 3)), verb)
		}
		return nil
	})
	if errors.Is(err, poll.ErrDeadline) && probes != nil {
		err = nil
	}
	return probes, err
}
