package operate

import (
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks"
)

// planFunc is one of package tasks' planners.
type planFunc func(tasks.Input) (*tasks.Plan, error)

// plan makes a planner's error a refusal.
func (s *Session) plan(planner planFunc, in tasks.Input, steps func(spec.Step) bool) (*tasks.Plan, error) {
	in.Steps = steps
	plan, err := planner(in)
	if err != nil {
		return nil, exit.Refuse(err)
	}
	s.Masker.Add(plan.Secrets...)
	return plan, nil
}

func (s *Session) planned(plan *tasks.Rebuild, err error) (*tasks.Rebuild, error) {
	if err != nil {
		return nil, exit.Refuse(err)
	}
	s.Masker.Add(plan.Secrets...)
	return plan, nil
}

func (s *Session) liveVersion() rke2.Version { return tasks.LiveVersion(s.Cluster, s.State()) }

// liveInput is the input of a planner that installs nothing.
func (s *Session) liveInput() tasks.Input {
	return tasks.Input{Cluster: s.Cluster, State: s.State(), Version: s.liveVersion(), Limit: s.Limit, Local: s.local}
}
