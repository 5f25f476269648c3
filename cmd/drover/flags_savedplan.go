package main

import (
	"errors"
	"maps"
	"slices"

	"github.com/drover-rke2/drover/cmd/drover/internal/savedplan"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/tasks/plan"
)

// pathFlag refuses an empty path, as from an unset shell variable: --plan must never fall back to an unreviewed run.
type pathFlag string

func (f *pathFlag) String() string { return string(*f) }

func (f *pathFlag) Type() string { return "file" }

func (f *pathFlag) Set(path string) error {
	if path == "" {
		return errors.New("the path is empty")
	}
	*f = pathFlag(path)
	return nil
}

func scopeOf(in *invocation) savedplan.Scope {
	return savedplan.Scope{
		Limit: slices.Sorted(maps.Keys(in.Limit)), Tags: slices.Sorted(slices.Values(in.flags.tags.tags)),
		SkipTags: slices.Sorted(slices.Values(in.flags.tags.skipped)),
	}
}

func savePlan(in *invocation, path string, p *plan.Plan) error {
	if err := in.SavePlan(in.ctx, path, p, scopeOf(in), droverVersion()); err != nil {
		return err
	}
	in.Console.Printf("Saved. Run it with 'drover converge --plan %s'.", path)
	return nil
}

// convergeSaved plans afresh with the saved limit and tags, under the lease, and runs that plan only if it is the saved one.
func convergeSaved(in *invocation, path string) error {
	saved, err := savedplan.Read(path)
	if err != nil {
		return exit.Refusef("--plan: %w", err)
	}
	given := scopeOf(in)
	agrees := func(given, saved []string) bool { return given == nil || slices.Equal(given, saved) }
	if !agrees(given.Limit, saved.Limit) || !agrees(given.Tags, saved.Tags) || !agrees(given.SkipTags, saved.SkipTags) {
		return exit.Refusef("%s was made with another --limit, --tags or --skip-tags\nLeave them out: the plan brings its own.", path)
	}
	if saved.Limit != nil {
		in.Limit = setOf(saved.Limit)
	}
	if len(given.Tags) < len(saved.Tags) || len(given.SkipTags) < len(saved.SkipTags) {
		if err := (&tagFlags{tags: saved.Tags, skipped: saved.SkipTags}).apply(in); err != nil {
			return err
		}
	}
	plan, err := in.PlanConverge(in.ctx)
	if err != nil {
		return err
	}
	if err := in.MatchPlan(in.ctx, saved, plan, droverVersion()); err != nil {
		return err
	}
	in.flags.approved = true
	return in.execute(plan, nil)
}
