package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sourcegraph/conc/pool"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/poll"
)

const AddonFileMode = 0o600

// DeliverAddon writes an add-on's file on all servers, and sees its objects through.
type DeliverAddon struct {
	addon.Delivery
	// Paths is by host.
	Paths  map[string]string
	Viewer addon.Viewer
	// Doomed are the objects whose deletion was confirmed.
	Doomed []addon.Ref
}

func (d DeliverAddon) Run(ctx context.Context, env *action.Env, report action.Reporter) error {
	state, err := d.check(ctx, env)
	if err != nil {
		return err
	}
	d.Delivery = d.Accepted(state)
	pending := addon.Entry{
		File: d.File, Updating: state.Ledger.Addons[d.Name].Installed(), Objects: slices.Concat(d.Refs(), d.Dropped(state.Ledger)),
	}
	if err := env.API.Enter(ctx, d.Name, &pending); err != nil {
		return err
	}
	if made, err := d.layGround(ctx, env, state.Found[d.Name], report); err != nil {
		return err
	} else if made {
		if state, err = d.check(ctx, env); err != nil {
			return err
		}
	}
	stale, err := d.staleJobs(ctx, env, state.Found[d.Name])
	if err != nil {
		return err
	}
	if err := putManifest(ctx, env, d.Paths, d.Content); err != nil {
		return err
	}
	if err := d.awaitApplied(ctx, env, report); err != nil {
		return err
	}
	// Drift is healed through the API, since RKE2 applies a file again only when it has changed.
	for _, object := range d.Objects {
		if err := d.apply(ctx, env, object, report); err != nil {
			return err
		}
	}
	// RKE2 deletes only what it made itself, which a healed object is not.
	if err := deleteObjects(ctx, env, d.Doomed, report); err != nil {
		return err
	}
	for _, object := range d.Objects {
		if ref := object.Ref(); ref.RunsHelm() {
			err = d.awaitHelm(ctx, env, object, stale[ref.Key()], report)
		} else {
			err = d.awaitObject(ctx, env, ref, report)
		}
		if err != nil {
			return err
		}
	}
	return env.API.Enter(ctx, d.Name, &addon.Entry{File: d.File, Checksum: d.Checksum(), Objects: d.Refs()})
}

// check repeats the plan's dry run, now that the add-ons which this one needs have brought their kinds and policies.
func (d DeliverAddon) check(ctx context.Context, env *action.Env) (*addon.State, error) {
	ctx, cancel := context.WithTimeout(ctx, action.ScriptTimeout)
	defer cancel()
	ledger, err := env.API.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	state, err := env.API.ReadAddons(ctx, ledger, d.Delivery)
	if err != nil {
		return nil, err
	}
	changes, refusals := addon.Comparer{State: state, Viewer: d.Viewer, KindsMayCome: true}.Compare(d.Accepted(state))
	for _, ref := range RefsOf(changes, addon.Delete) {
		if !slices.ContainsFunc(d.Doomed, func(doomed addon.Ref) bool { return doomed.Key() == ref.Key() }) {
			refusals = append(refusals, fmt.Errorf("%s would be deleted, which the plan could not see; run again to review it", ref))
		}
	}
	if len(refusals) > 0 {
		return nil, poll.Permanent(errors.Join(refusals...))
	}
	return state, nil
}

// layGround makes the add-on's new Namespaces and CRDs, so that what goes into them is judged before RKE2 gets the file.
func (d DeliverAddon) layGround(ctx context.Context, env *action.Env, found addon.Found, report action.Reporter) (made bool, err error) {
	for _, object := range d.Objects {
		if ref := object.Ref(); found.Live[ref.Key()].Object == nil && (ref.Is(addon.KindNamespace) || ref.Is(addon.KindDefinition)) {
			if err := d.apply(ctx, env, object, report); err != nil {
				return made, err
			}
			if err := d.awaitObject(ctx, env, ref, report); err != nil {
				return made, err
			}
			made = true
		}
	}
	return made, nil
}

// awaitApplied ends early when RKE2 fails on what the API server will never take.
func (d DeliverAddon) awaitApplied(ctx context.Context, env *action.Env, report action.Reporter) error {
	return env.Await(ctx, report, func(ctx context.Context) error {
		problem := env.API.ManifestProblem(ctx, d.File, d.Checksum())
		if errors.Is(problem, kube.ErrManifestFails) {
			if _, err := d.check(ctx, env); err != nil {
				return err
			}
		}
		return problem
	})
}

func (d DeliverAddon) apply(ctx context.Context, env *action.Env, wanted addon.Object, report action.Reporter) error {
	ref := wanted.Ref()
	return env.Await(ctx, report, func(ctx context.Context) error {
		live, err := env.API.Get(ctx, ref)
		if err == nil && live.Text("metadata", "deletionTimestamp") != "" {
			return fmt.Errorf("%s is being deleted, and can be made again once it is gone", ref)
		}
		if err == nil {
			_, err = env.API.Apply(ctx, wanted, d.Previous[ref.Key()], live, false)
		}
		if err == nil {
			return nil
		}
		if err = fmt.Errorf("%s: %w", ref, err); kube.IsVerdict(err) {
			return poll.Permanent(err)
		}
		return err
	})
}

// awaitObject waits for a CRD or a rollout.
func (d DeliverAddon) awaitObject(ctx context.Context, env *action.Env, ref addon.Ref, report action.Reporter) error {
	if !ref.Is(addon.KindDefinition) && (d.NoWait || !slices.Contains(addon.WorkloadKinds, ref.Kind)) {
		return nil
	}
	return env.Await(ctx, report, func(ctx context.Context) error {
		live, err := env.API.Get(ctx, ref)
		return cmp.Or(err, live.Pending())
	})
}

// putManifest writes a file on all those hosts at once or, for no content, removes it.
func putManifest(ctx context.Context, env *action.Env, paths map[string]string, content []byte) error {
	writes := pool.New().WithErrors()
	for host, path := range paths {
		change := action.FileChange{Path: path}
		if content != nil {
			change.After = &observe.File{Content: content, Mode: AddonFileMode}
		}
		writes.Go(func() error {
			return action.WriteFiles{Host: host, Changes: []action.FileChange{change}}.Run(ctx, env, nil)
		})
	}
	return writes.Wait()
}

// deleteObjects deletes in two rounds, and waits until each round's objects are gone.
func deleteObjects(ctx context.Context, env *action.Env, refs []addon.Ref, report action.Reporter) error {
	for _, early := range []bool{true, false} {
		round := pick.Where(refs, func(ref addon.Ref) bool { return kube.DeleteFirst(ref) == early })
		for _, ref := range slices.Backward(round) {
			if err := env.API.Delete(ctx, ref, ""); err != nil {
				return err
			}
		}
		for _, ref := range round {
			if err := awaitDeleted(ctx, env, ref, report); err != nil {
				return err
			}
		}
	}
	return nil
}

func awaitDeleted(ctx context.Context, env *action.Env, ref addon.Ref, report action.Reporter) error {
	err := env.Await(ctx, report, func(ctx context.Context) error {
		live, err := env.API.Get(ctx, ref)
		if finalizers := live.Field("metadata", "finalizers"); finalizers != nil {
			return fmt.Errorf("%s is held by its finalizers %v", ref, finalizers)
		} else if live != nil {
			return fmt.Errorf("%s is not gone yet", ref)
		}
		return err
	})
	if err != nil && ref.Is(addon.KindChart) {
		job, _ := env.API.HelmJob(ctx, ref.Namespace, ref.Name) // without it the error only lacks the log
		return env.API.WithLog(ctx, job, err)
	}
	return err
}

func RefsOf(changes []addon.Change, wanted addon.Action) []addon.Ref {
	var refs []addon.Ref
	for _, change := range changes {
		if change.Action == wanted {
			refs = append(refs, change.Ref)
		}
	}
	return refs
}
