package workload

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/rke2"
)

// releaseTries is how many revisions may fail under the policy retry, which itself never gives up.
const releaseTries = 3

// staleJobs gives the UID of each Helm job that the delivery will replace, so that its old outcome is not taken for the new one.
func (d DeliverAddon) staleJobs(ctx context.Context, env *action.Env, found addon.Found) (map[string]string, error) {
	stale := map[string]string{}
	for _, wanted := range d.Objects {
		ref := wanted.Ref()
		// A field that the add-on has never set is left as it is.
		changes := func(field string) bool {
			want := wanted.Text("spec", field)
			return want != found.Live[ref.Key()].Object.Text("spec", field) && want+d.Previous[ref.Key()].Text("spec", field) != ""
		}
		fields := []string{"chart", "repo", "version", "chartContent", "valuesContent"}
		if wanted.IsRelease() {
			fields = append(fields, "failurePolicy")
		}
		if !ref.RunsHelm() || !slices.ContainsFunc(fields, changes) {
			continue
		}
		job, err := env.API.HelmJob(ctx, ref.Namespace, ref.Name)
		if err != nil {
			return nil, err
		}
		stale[ref.Key()] = job.UID
	}
	return stale, nil
}

// helmWait follows one HelmChart or HelmChartConfig through its job, its release and its rollouts.
type helmWait struct {
	api    action.API
	wanted addon.Object
	// stale is the UID of a job whose outcome does not count.
	stale           string
	retries, noWait bool

	job kube.HelmJob
	// begun says that what earlier tries left is dealt with. They made the revisions up to floor.
	begun bool
	floor int
}

func (d DeliverAddon) awaitHelm(ctx context.Context, env *action.Env, wanted addon.Object, staleJob string, report action.Reporter) error {
	w := helmWait{api: env.API, wanted: wanted, stale: staleJob, retries: d.Retries, noWait: d.NoWait}
	err := env.Await(ctx, report, w.look)
	return env.API.WithLog(ctx, w.job, err)
}

func (w *helmWait) look(ctx context.Context) error {
	ref := w.wanted.Ref()
	job, err := w.api.HelmJob(ctx, ref.Namespace, ref.Name)
	switch {
	case err != nil || job.Chart == nil: // values for a chart that is turned off wait for nothing
		return err
	case w.stale != "" && (job.UID == w.stale || job.UID == ""):
		return errors.New("the Helm controller has not begun on " + ref.String())
	}
	release, err := w.api.Release(ctx, job.Chart)
	if err != nil {
		return err
	}
	aborts := cmp.Or(w.wanted.Text("spec", "failurePolicy"), job.Chart.Text("spec", "failurePolicy")) == string(rke2.Abort)
	if !w.begun {
		if err := w.begin(ctx, job, release, aborts); err != nil {
			return err
		}
		return w.look(ctx)
	}
	w.job = job
	switch {
	case release.Failed && (aborts || job.Failing || release.Revision >= w.floor+releaseTries):
		return poll.Permanent(release.Problem)
	case job.Failing:
		return poll.Permanent(job.Problem)
	case job.Problem != nil || release.Problem != nil || w.noWait:
		return cmp.Or(release.Problem, job.Problem)
	}
	workloads, err := w.api.ReleaseWorkloads(ctx, job.Chart)
	for _, workload := range workloads {
		err = cmp.Or(err, workload.Pending())
	}
	return err
}

// begin gives a chart that has failed before a new try. The cause may have been outside the chart, and then its job is still the old one.
func (w *helmWait) begin(ctx context.Context, job kube.HelmJob, release kube.Release, aborts bool) error {
	reopens := w.retries && aborts && release.Failed
	// A job that has failed often is minutes from its next try. A new one is left to run.
	if old := w.stale == ""; job.UID != "" && (old && (reopens || job.Failing) || reopens && job.Failing) {
		chart := job.Chart.Ref()
		ref := addon.Ref{APIVersion: "batch/v1", Kind: "Job", Namespace: chart.Namespace, Name: "helm-install-" + chart.Name}
		if err := w.api.Delete(ctx, ref, ""); err != nil {
			return err
		}
		w.stale = job.UID
	}
	if reopens {
		if err := w.api.ReopenRelease(ctx, job.Chart); err != nil {
			return err
		}
	}
	w.begun, w.floor = true, release.Revision
	return nil
}
