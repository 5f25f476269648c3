package operate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sourcegraph/conc/iter"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
)

// ailments looks at the hosts after a task has failed. That task often sees only what follows from another host's
// trouble, such as an etcd that is down or a Node that is not Ready.
func (s *Session) ailments(ctx context.Context, p *plan.Plan, report *engine.Report) []error {
	if report.Count(engine.Failed) == 0 || ctx.Err() != nil {
		return nil
	}
	explained := map[string]bool{}
	for i, result := range report.Results {
		if errors.Is(result.Err, remote.ErrUnreachable) || errors.Is(result.Err, observe.ErrSystemdHangs) {
			explained[p.Tasks[i].Host] = true
		}
	}
	nodes := pick.Where(s.Cluster.Nodes, func(n *spec.Node) bool { return s.State().Hosts[n.Host].Reached() && !explained[n.Host] })
	s.Console.Status("looking for the cause")
	defer s.Console.Status("")
	found := iter.Mapper[*spec.Node, error]{MaxGoroutines: len(nodes)}.Map(nodes, func(node **spec.Node) error {
		name := (*node).Host
		if err := observe.Ailment(ctx, s.Hosts[name], cluster.DataDirInUse(*node, s.State().Hosts[name])); err != nil && ctx.Err() == nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	})
	return slices.DeleteFunc(found, func(err error) bool { return err == nil })
}
