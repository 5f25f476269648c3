package operate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/history"
	"github.com/drover-rke2/drover/internal/lease"
	"github.com/drover-rke2/drover/internal/remote"
)

// History returns the changing runs, the oldest first, and the failures of the servers that could not be read.
func (s *Session) History(ctx context.Context) ([]history.Run, []error, error) {
	if err := s.Reach(ctx, s.Cluster.Servers()); err != nil {
		return nil, nil, err
	}
	runs, failures := s.readHistory(ctx)
	if len(failures) == len(s.Cluster.Servers()) {
		return nil, nil, fmt.Errorf("no server's history could be read:\n%w", errors.Join(inHostOrder(failures)...))
	}
	return runs, inHostOrder(failures), ctx.Err()
}

func (s *Session) readHistory(ctx context.Context) ([]history.Run, map[string]error) {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	type answer struct {
		content []byte
		live    []string
	}
	answers, failures := askEach(s, s.Cluster.Servers(), func(_ *cluster.Node, host *remote.Host) (answer, error) {
		// The lease is read on both sides, or a run that begins or ends just now would pass for a killed one.
		before, errBefore := lease.Inspect(ctx, host)
		content, err := history.Read(ctx, host)
		after, errAfter := lease.Inspect(ctx, host)
		return answer{content, []string{before.Holder().ID, after.Holder().ID}}, errors.Join(err, errBefore, errAfter)
	})
	var copies [][]byte
	var live []string
	for a := range maps.Values(answers) {
		copies, live = append(copies, a.content), slices.Concat(live, a.live)
	}
	return history.Merge(copies...).Runs(live...), failures
}
