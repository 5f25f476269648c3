package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/tasks"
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

// RecoveryStep is the next plan of a recovery. Close it once that has run.
type RecoveryStep struct {
	*tasks.Rebuild
	Way     tasks.Way
	Finding string
	opened  *Opened
}

// Close frees the snapshot, if the step has one.
func (r RecoveryStep) Close() { r.opened.Close() }

// PlanRecovery looks at the cluster and plans the least destructive step. again says that an earlier step has run.
func (s *Session) PlanRecovery(ctx context.Context, request RecoveryRequest, again bool) (step RecoveryStep, err error) {
	if again {
		err = s.lookAgain(ctx)
	} else {
		err = s.surveyOutage(ctx, request.Dead)
	}
	if err != nil {
		return step, err
	}
	recovery := tasks.Recovery{
		Outage: s.outage("recover", slices.Concat(request.Dead, s.Cluster.Operations.BrokenHosts)), Survivor: request.Survivor, Positions: map[string]etcd.Position{},
	}
	recovery.NoUndo = request.NoUndo
	if err := s.measure(ctx, recovery); err != nil {
		return step, err
	}
	found, err := recovery.Diagnose(s.Cluster, s.State())
	if err != nil {
		return step, exit.Refuse(err)
	}
	step.Way, step.Finding = found.Way, found.Finding
	choice := request.Snapshot
	choice.Source = cmp.Or(choice.Source, s.Cluster.Operations.EtcdSnapshot)
	if found.Way == tasks.WayRestore {
		choice.Source = cmp.Or(choice.Source, tasks.Latest)
		if step.opened, err = s.openSource(ctx, choice); err != nil {
			return step, exit.Refusef("no server that answers has etcd data, so only a snapshot can help, and:\n%w", err)
		}
	} else if choice.Source != "" && !again && found.Way != tasks.WayFinish {
		s.Console.Warn(choice.Source + " is not used, since the servers have newer data; 'drover snapshot restore' goes back to it all the same")
	}
	in, err := s.recoveryInput(ctx, found, step.opened.source())
	if err == nil {
		step.Rebuild, err = s.planned(found.Plan(in, step.opened.source()))
	}
	return step, err
}

// recoveryInput keeps the release that the servers have, unless a snapshot is restored.
func (s *Session) recoveryInput(ctx context.Context, found *tasks.Diagnosis, source *tasks.Source) (tasks.Input, error) {
	switch found.Way {
	case tasks.WayRestore, tasks.WayFinish:
		return s.rebuildInput(ctx, source)
	case tasks.WayReset:
		return s.installInput(ctx, found.SurvivorRelease(), nil)
	case tasks.WayReplace:
		s.readStakes(ctx, "", "")
		return s.installInput(ctx, s.liveVersion(), nil)
	}
	if found.Way == tasks.WayRemove {
		s.readStakes(ctx, "", "")
	}
	return s.liveInput(), nil
}

// measure fills in the positions. What one member says of the membership can call for those of the others.
func (s *Session) measure(ctx context.Context, recovery tasks.Recovery) error {
	defer s.Console.Status("")
	for {
		hosts := recovery.ToMeasure(s.Cluster, s.State())
		if len(hosts) == 0 {
			return nil
		}
		s.Console.Status("reading how far etcd has come on " + hosts[0])
		position, err := s.position(ctx, hosts[0])
		if errors.Is(err, snapshot.ErrDamagedMember) {
			s.Console.Warn(fmt.Sprintf("%s: %v", hosts[0], err))
			position = etcd.Position{}
		} else if err != nil {
			return exit.Refusef("%s: %w\nWithout knowing its data, no survivor can be chosen. To give that data up, add --dead %[1]s.", hosts[0], err)
		}
		recovery.Positions[hosts[0]] = position
	}
}

func (s *Session) position(ctx context.Context, name string) (etcd.Position, error) {
	host := s.State().Hosts[name]
	data := tasks.DataOnHost(s.Cluster.Node(name), host)
	if host.Etcd.Running {
		// With expired certificates, or without curl, only the file can tell.
		if position, err := (etcd.Gateway{Host: s.Hosts[name], Data: data}).Position(ctx); err == nil {
			return position, nil
		}
	}
	return snapshot.ReceivePosition(func(w io.Writer) error {
		return s.Hosts[name].Download(ctx, data.EtcdDatabase(), w)
	})
}
