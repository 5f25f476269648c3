package operate

import (
	"context"
	"strings"

	"github.com/drover-rke2/drover/cmd/drover/internal/savedplan"
	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/tasks/plan"
)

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
		Drover: drover, Scope: scope, InventoryDir: s.Inventory.Dir(), Cluster: s.Cluster, State: s.State(),
		Plan: p, Shown: ui.NewPlan(p, s.Masker), MadeUpToken: s.local.FreshToken,
		Host: func(name string) savedplan.Host { return s.Hosts[name] },
	}
}
