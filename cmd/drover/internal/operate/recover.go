package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/backup"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/restore"
)

// RecoveryRequest is what the operator tells a recovery.
type RecoveryRequest struct {
	Dead     []string
	Survivor string
	// Snapshot serves only if no server has etcd data. Without a Source the newest is taken.
	Snapshot SnapshotChoice
	// NoUndo does without the snapshot of the present state.
	NoUndo bool
}

// Recover takes the least destructive step, and looks again after each that can leave work for another.
func (s *Session) Recover(ctx context.Context, request RecoveryRequest, stages *Stages) (ui.Recovery, error) {
	r := &recovery{Session: s, request: request, stages: stages}
	err := s.surveyOutage(ctx, request.Dead)
	for more := true; more && err == nil; {
		if more, err = r.step(ctx); more && err == nil {
			err = s.lookAgain(ctx)
		}
	}
	return r.result, stages.outcome(ctx, err)
}

type recovery struct {
	*Session
	request RecoveryRequest
	stages  *Stages
	result  ui.Recovery
}

func (r *recovery) step(ctx context.Context) (more bool, err error) {
	found, err := r.diagnose(ctx)
	switch {
	case err != nil, found.Fix == cluster.FixNothing && r.stages.Begun:
		return false, err
	case slices.ContainsFunc(r.result.Steps, func(taken ui.RecoveryStep) bool { return repeats(found, taken) }):
		return false, errors.New("the cluster is still not well, and the step that was just taken would be taken again; 'drover health' says why")
	}
	opened, err := r.openSnapshot(ctx, found.Fix)
	if err != nil {
		return false, err
	}
	defer opened.Close()
	in, err := r.recoveryInput(ctx, found, opened.source())
	if err != nil {
		return false, err
	}
	rebuild, err := r.planned(restore.Recover(in, found, r.completed(restore.Options{NoUndo: r.request.NoUndo}, "recover"), opened.source()))
	if err != nil {
		return false, err
	}
	if found.Fix != cluster.FixFinish { // that plan says so itself
		rebuild.Notes = slices.Insert(rebuild.Notes, 0, found.Finding)
	}
	if r.stages.Show != nil {
		return false, r.stages.Show(rebuild.Plan)
	}
	report, err := r.stages.run(rebuild.Plan)
	if report != nil {
		r.result.Steps = append(r.result.Steps, ui.RecoveryStep{Fix: found.Fix, Finding: r.Masker.Mask(found.Finding)})
		r.result.Rebuilt(rebuild, report.Err() == nil)
	}
	more = slices.Contains([]cluster.Fix{cluster.FixStart, cluster.FixRenumber, cluster.FixRemove}, found.Fix) ||
		found.Fix == cluster.FixReplace && len(found.ToRenumber()) > 0
	return report != nil && more, err
}

// repeats lets the other servers move after those that were adrift.
func repeats(found *cluster.Diagnosis, taken ui.RecoveryStep) bool {
	return taken.Fix == found.Fix && (found.Fix != cluster.FixRenumber || taken.Finding == found.Finding)
}

func (r *recovery) diagnose(ctx context.Context) (*cluster.Diagnosis, error) {
	known := cluster.Recovery{
		Dead: slices.Concat(r.request.Dead, r.Cluster.Operations.BrokenHosts), Survivor: r.request.Survivor,
		Positions: map[string]etcd.Position{},
	}
	if err := r.measure(ctx, known); err != nil {
		return nil, err
	}
	found, err := known.Diagnose(r.View())
	return found, exit.Refuse(err)
}

// openSnapshot returns nil unless the fix is to restore one.
func (r *recovery) openSnapshot(ctx context.Context, fix cluster.Fix) (*Opened, error) {
	choice := r.request.Snapshot
	if choice.Source = cmp.Or(choice.Source, r.Cluster.Operations.EtcdSnapshot); fix != cluster.FixRestore {
		if choice.Source != "" && !r.stages.Begun && fix != cluster.FixFinish {
			r.Console.Warn(choice.Source + " is not used, since the servers have newer data; 'drover snapshot restore' goes back to it all the same")
		}
		return nil, nil
	}
	choice.Source = cmp.Or(choice.Source, backup.Latest)
	opened, err := r.store().openSource(ctx, choice)
	if err != nil {
		return nil, exit.Refusef("no server that answers has etcd data, so only a snapshot can help, and:\n%w", err)
	}
	return opened, nil
}

// recoveryInput keeps the release that the servers have, unless a snapshot is restored.
func (r *recovery) recoveryInput(ctx context.Context, found *cluster.Diagnosis, source *restore.Source) (plan.Input, error) {
	switch found.Fix {
	case cluster.FixRestore, cluster.FixFinish:
		return r.rebuildInput(ctx, source)
	case cluster.FixReset:
		return r.installInput(ctx, found.ResetFrom.Live.Install.Version, nil)
	case cluster.FixRenumber:
		return r.installInput(ctx, found.NextToRenumber()[0].Live.Install.Version, nil)
	case cluster.FixReplace:
		r.readStakes(ctx, "", "")
		return r.installInput(ctx, r.View().LiveVersion(), nil)
	case cluster.FixDefrag:
		found.Space = r.readEtcdSpace(ctx)
	case cluster.FixRemove:
		r.readStakes(ctx, "", "")
	}
	return r.liveInput(), nil
}

// measure fills in the positions. What one member says of the membership can call for those of the others.
func (r *recovery) measure(ctx context.Context, recovery cluster.Recovery) error {
	defer r.Console.Status("")
	for {
		hosts := recovery.ToMeasure(r.View())
		if len(hosts) == 0 {
			return nil
		}
		r.Console.Status("reading how far etcd has come on " + hosts[0])
		position, err := r.position(ctx, hosts[0])
		if errors.Is(err, snapshot.ErrDamagedMember) {
			r.Console.Warn(fmt.Sprintf("%s: %v", hosts[0], err))
			position = etcd.Position{}
		} else if err != nil {
			return exit.Refusef("%s: %w\nWithout knowing its data, no survivor can be chosen. To give that data up, add --dead %[1]s.",
				hosts[0], err)
		}
		recovery.Positions[hosts[0]] = position
	}
}

func (r *recovery) position(ctx context.Context, name string) (etcd.Position, error) {
	host := r.State().Hosts[name]
	data := cluster.DataDirInUse(r.Cluster.Node(name), host)
	if host.Etcd.Running {
		// With expired certificates, or without curl, only the file can tell.
		if position, err := (etcd.Gateway{Host: r.Hosts[name], Data: data}).Position(ctx); err == nil {
			return position, nil
		}
	}
	return snapshot.ReceivePosition(func(w io.Writer) error { return r.Hosts[name].Download(ctx, data.EtcdDatabase(), w) })
}
