package operate

import (
	"context"
	"io"
	"path"
	"time"

	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks"
)

// checksTimeout bounds a drill's checks, which read every Secret of the cluster.
const checksTimeout = 10 * time.Minute

// PlanDrillLeftover refuses a cluster that is not disposable. It plans the end of a restore that an interrupted drill
// has left, or returns nil.
func (s *Session) PlanDrillLeftover(ctx context.Context) (*tasks.Rebuild, error) {
	if err := s.surveyOutage(ctx, nil); err != nil {
		return nil, err
	}
	if err := tasks.CheckDisposable(s.liveInput()); err != nil || tasks.RestoreUnderWay(s.Cluster, s.State()) == nil {
		return nil, exit.Refuse(err)
	}
	in, err := s.rebuildInput(ctx, nil)
	if err != nil {
		return nil, err
	}
	return s.planned(tasks.Restore{Outage: s.outage(tasks.DrillVerb, nil)}.Plan(in))
}

// PlanDrill plans a drill up to its snapshot. again says that another plan has run.
func (s *Session) PlanDrill(ctx context.Context, again bool) (*tasks.Drill, *tasks.Plan, error) {
	if again {
		if err := s.lookAgain(ctx); err != nil {
			return nil, nil, err
		}
	}
	drill, plan, err := tasks.PlanDrill(s.liveInput(), time.Now())
	return drill, plan, exit.Refuse(err)
}

// OpenDrillSnapshot downloads and verifies the snapshot that a drill has taken.
func (s *Session) OpenDrillSnapshot(ctx context.Context, drill *tasks.Drill) (*Opened, error) {
	host, file := drill.Snapshot()
	found, err := snapshot.Receive(ctx, path.Base(file), func(w io.Writer) error { return s.Hosts[host].Download(ctx, file, w) })
	if err != nil {
		return nil, err
	}
	return s.withToken(found, path.Base(file), SnapshotChoice{Source: path.Base(file)})
}

// PlanDestruction plans the loss of etcd's data together with the restore, so that nothing is destroyed which would be refused.
func (s *Session) PlanDestruction(ctx context.Context, opened *Opened) (*tasks.Rebuild, error) {
	if err := s.lookAgain(ctx); err != nil {
		return nil, err
	}
	in, err := s.rebuildInput(ctx, opened.Source)
	if err != nil {
		return nil, err
	}
	return s.planned(tasks.Restore{Outage: s.outage(tasks.DrillVerb, nil), Source: opened.Source, Destroys: true}.Plan(in))
}

// CheckDrill looks at the cluster that a drill has restored.
func (s *Session) CheckDrill(ctx context.Context, drill *tasks.Drill) []tasks.Check {
	ctx, cancel := context.WithTimeout(ctx, checksTimeout)
	defer cancel()
	return drill.Check(ctx, &tasks.Env{Hosts: s.Hosts, API: s.API})
}

// OpenCopy verifies a file, and reaches the one host that its copy goes to.
func (s *Session) OpenCopy(ctx context.Context, choice SnapshotChoice) (tasks.Copy, *Opened, error) {
	host, err := tasks.ChooseCopyHost(s.Cluster, s.Limit)
	if err != nil {
		return tasks.Copy{}, nil, exit.Refuse(err)
	}
	if !choice.isFile() {
		return tasks.Copy{}, nil, exit.Refusef("--from: there is no file %s; 'drover snapshot fetch' makes a bundle", choice.Source)
	}
	opened, err := s.openSource(ctx, choice)
	if err != nil {
		return tasks.Copy{}, nil, err
	}
	// The copy is a whole server whatever the inventory's groups say, and its lease needs no other.
	s.Limit, s.Outage = map[string]bool{host.Host: true}, true
	made := tasks.Copy{Host: host.Host, Source: opened.Source, Surroundings: opened.Surroundings(), Now: time.Now()}
	if !host.Role.ControlPlane {
		return made, opened, exit.Refusef("%s is not in kube_control_plane; choose a host that is", host.Host)
	}
	if err := s.Reach(ctx, []*spec.Node{host}); err != nil {
		return made, opened, err
	}
	return made, opened, exit.Refuse(s.State().Hosts[host.Host].Err)
}

// PlanWipe plans the end of the copy on that host, or returns nil if it has none.
func (s *Session) PlanWipe(ctx context.Context, host string) (*tasks.Plan, error) {
	if err := s.lookAgain(ctx); err != nil {
		return nil, err
	}
	return tasks.PlanWipe(s.liveInput(), host), s.State().Hosts[host].Err
}

// PlanCopy plans the copy: of the snapshot's release, unless the inventory names one.
func (s *Session) PlanCopy(ctx context.Context, made tasks.Copy) (*tasks.Rebuild, error) {
	if err := s.lookAgain(ctx); err != nil {
		return nil, err
	}
	in, err := s.rebuildInput(ctx, made.Source)
	if err != nil {
		return nil, err
	}
	if err := s.translation.Refusal(); err != nil {
		return nil, exit.Refuse(err)
	}
	return s.planned(made.Plan(in))
}

// CheckCopy compares the running copy with its snapshot.
func (s *Session) CheckCopy(ctx context.Context, made tasks.Copy, opened *Opened) []tasks.Check {
	ctx, cancel := context.WithTimeout(ctx, checksTimeout)
	defer cancel()
	return made.Check(ctx, &tasks.Env{Hosts: s.Hosts, API: s.API}, rke2.DataDir(s.Cluster.Node(made.Host).DataDir), opened.Objects)
}
