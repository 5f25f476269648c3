package operate

import (
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/restore"
)

// planFunc is one of package tasks' planners.
type planFunc func(plan.Input) (*plan.Plan, error)

// plan makes a planner's error a refusal.
func (s *Session) plan(planner planFunc, in plan.Input) (*plan.Plan, error) {
	p, err := planner(in)
	if err != nil {
		return nil, exit.Refuse(err)
	}
	s.Masker.Add(p.Secrets...)
	return p, nil
}

func (s *Session) planned(plan *restore.Rebuild, err error) (*restore.Rebuild, error) {
	if err != nil {
		return nil, exit.Refuse(err)
	}
	s.Masker.Add(plan.Secrets...)
	return plan, nil
}

func (s *Session) liveVersion() rke2.Version { return s.View().LiveVersion() }

// liveInput is the input of a planner that installs nothing.
func (s *Session) liveInput() plan.Input {
	return plan.Input{Cluster: s.Cluster, State: s.State(), Version: s.liveVersion(), Limit: s.Limit, Steps: s.Steps, Local: s.local}
}

// View is what the inventory and the state mean, as of now.
func (s *Session) View() *cluster.View { return cluster.NewView(s.Cluster, s.State()) }
