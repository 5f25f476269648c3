package main

import (
	"slices"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/tasks"
)

// stagedRun runs the plans of an operation that must look at the hosts between them. A phrase is asked for once.
type stagedRun struct {
	in    *invocation
	flags *runFlags
	// plan and report hold the tasks of all plans so far.
	plan   tasks.Plan
	report engine.Report
	ran    bool
}

func (s *stagedRun) begun() bool { return s.ran }

// run returns a nil report if nothing was started.
func (s *stagedRun) run(plan *tasks.Plan) (*engine.Report, error) {
	report, err := s.flags.run(s.in, plan)
	s.in.running.Store(s.ran || report != nil)
	if report == nil {
		return nil, err
	}
	s.ran, s.plan.ClusterID, s.plan.Version = true, plan.ClusterID, plan.Version
	s.plan.Tasks, s.plan.Held = append(s.plan.Tasks, plan.Tasks...), append(s.plan.Held, plan.Held...)
	s.report.Results = append(s.report.Results, report.Results...)
	for _, task := range plan.Tasks {
		for _, gate := range task.Gates {
			if !slices.Contains(s.flags.phrases, gate.Phrase) {
				s.flags.phrases = append(s.flags.phrases, gate.Phrase)
			}
		}
	}
	return report, err
}

// outcome keeps a later plan's refusal from claiming that nothing was changed.
func (s *stagedRun) outcome(err error) error {
	switch {
	case !s.ran || err == nil:
		return err
	case s.in.ctx.Err() != nil:
		return exit.With(exit.Interrupted, err)
	case exit.CodeOf(err) == exit.Refused:
		return exit.With(exit.Failed, err)
	}
	return err
}
