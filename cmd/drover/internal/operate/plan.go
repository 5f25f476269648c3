package operate

import (
	"context"
	"strings"

	"github.com/drover-rke2/drover/cmd/drover/internal/savedplan"
	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/restore"
)

// planFunc is one of the planners under tasks.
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

// liveInput is the input of a planner that installs nothing.
func (s *Session) liveInput() plan.Input {
	return plan.Input{Cluster: s.Cluster, State: s.State(), Version: s.View().LiveVersion(), Limit: s.Limit, Steps: s.Steps, Local: s.local}
}

// View is what the inventory and the state mean, as of now.
func (s *Session) View() *cluster.View { return cluster.NewView(s.Cluster, s.State()) }

// surveyLive gathers the input of a planner that installs nothing. reached is the outcome of reaching its hosts.
// An API that fails is for that planner to weigh.
func (s *Session) surveyLive(ctx context.Context, reached error) (plan.Input, error) {
	if reached != nil {
		return plan.Input{}, reached
	}
	if err := s.surveyAsFarAsPossible(ctx); err != nil {
		return plan.Input{}, err
	}
	return s.liveInput(), s.Preflight(ctx, s.View().LiveVersion(), nil)
}

// Explain masks a plan of this session, and adds the variables behind its changes.
func (s *Session) Explain(p *plan.Plan) ui.Plan {
	defer s.busy("tracing the changes to their variables")()
	return ui.ExplainPlan(p, s.Masker, s.translation)
}

// SavePlan writes a plan of this session to a file. drover is this program's version.
func (s *Session) SavePlan(ctx context.Context, path string, p *plan.Plan, scope savedplan.Scope, drover string) error {
	file, err := savedplan.New(ctx, s.subject(p, scope, drover))
	if err != nil {
		return err
	}
	if err := file.CheckReplaces(path); err != nil {
		return exit.Refusef("--out: %w", err)
	}
	return file.Write(path)
}

// MatchPlan refuses a plan of this session that is not the saved one.
func (s *Session) MatchPlan(ctx context.Context, saved *savedplan.File, p *plan.Plan, drover string) error {
	differences, err := saved.Differences(ctx, s.subject(p, saved.Scope, drover))
	if err != nil || len(differences) == 0 {
		return exit.Refuse(err)
	}
	return exit.Refusef("the saved plan no longer holds:\n- %s\n"+
		"Nothing was changed. Make a new one with 'drover plan --out FILE', and review it.",
		strings.Join(differences, "\n- "))
}

func (s *Session) subject(p *plan.Plan, scope savedplan.Scope, drover string) savedplan.Subject {
	return savedplan.Subject{
		Drover: drover, Scope: scope, InventoryDirs: s.Inventory.Folders(), Cluster: s.Cluster, State: s.State(),
		Plan: p, Shown: ui.NewPlan(p, s.Masker), MadeUpToken: s.local.FreshToken,
		Host: func(name string) savedplan.Host { return s.Hosts[name] },
	}
}
