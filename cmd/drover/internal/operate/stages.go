package operate

import (
	"context"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/tasks/plan"
)

// Stages runs the plans of an operation that must look at the hosts between them.
type Stages struct {
	// Run returns a nil report if nothing was started. Show is set for a dry run, which ends with its first plan.
	Run  func(*plan.Plan) (*engine.Report, error)
	Show func(*plan.Plan) error

	// Plan and Report hold the tasks of all plans so far. Begun says that one of them was started.
	Plan   plan.Plan
	Report engine.Report
	Begun  bool
}

func (s *Stages) run(p *plan.Plan) (*engine.Report, error) {
	report, err := s.Run(p)
	if report != nil {
		s.Begun, s.Plan.ClusterID, s.Plan.Version = true, p.ClusterID, p.Version
		s.Plan.Tasks, s.Plan.Held = append(s.Plan.Tasks, p.Tasks...), append(s.Plan.Held, p.Held...)
		s.Report.Results = append(s.Report.Results, report.Results...)
	}
	return report, err
}

// outcome keeps a later plan's refusal from claiming that nothing was changed.
func (s *Stages) outcome(ctx context.Context, err error) error {
	switch {
	case !s.Begun || err == nil:
		return err
	case ctx.Err() != nil:
		return exit.With(exit.Interrupted, err)
	case exit.CodeOf(err) == exit.Refused:
		return exit.With(exit.Failed, err)
	}
	return err
}
