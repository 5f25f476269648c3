package rotate

import (
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
	"github.com/drover-rke2/drover/tasks/roll"
)

type certificateRotator struct {
	*provision.Set
	CertificateRotation
}

// Certificates plans new certificates on the members within the limit: etcd, the control plane, then agents.
// A rerun goes on with the nodes that an interrupted one has not reached.
func Certificates(in plan.Input, request CertificateRotation) (*plan.Plan, error) {
	r := &certificateRotator{newRotation(in), request}
	return r.Plan.Build(
		r.Running(r.operation()),
		r.CheckAgents,
		r.chooseNodes,
		r.HoldBack,
		r.noteBegin,
		r.RollNodes(roll.CheckOtherServers, r.Hooks(spec.BeforeRestart, "rotate"), r.Configure, r.Start, r.verifySerials, r.AfterReady,
			r.noteDone),
		r.AddHealthy,
		r.exportKubeconfig,
	)
}

func (r *certificateRotator) operation() cluster.Operation {
	if r.Nodes.Any(func(n *cluster.Node) bool { return r.anyExpired(n.Host) }) {
		return cluster.OpRenewExpired
	}
	return cluster.OpRotateCerts
}

func (r *certificateRotator) chooseNodes() {
	if n := r.Servers.First(func(n *cluster.Node) bool { return r.expired(n.Host, rke2.Authorities.Name) }); n != nil {
		r.Plan.Refusef("a CA on %s has expired, so new certificates would be of no use; see docs/secrets.md", n.Host)
	}
	pending := func(n *cluster.Node) bool { return n.CertificateRotation() != nil }
	resumed := pick.First(r.Nodes, pending)
	if resumed != nil {
		r.Services = resumed.CertificateRotation().Services
		r.Plan.Note("this finishes the rotation that was interrupted, with the services that it was given")
	}
	stale := r.Servers.Members().Etcd().Where(func(n *cluster.Node) bool { return r.expired(n.Host, rke2.EtcdService) })
	var together []string
	for _, n := range r.Nodes {
		services := rke2.CertificateServicesOf(n.Role, r.Services)
		if !n.IsMember() || !r.In.Covers(n.Host) || len(services) == 0 || resumed != nil && !pending(n) && !r.anyExpired(n.Host) {
			continue
		}
		w := r.Enrol(n, "its certificates are rotated")
		w.Rotate = &action.RotateCertificates{
			Prefix: n.Live.Install.Prefix, Data: n.DataDirInUse(), Services: services, All: len(r.Services) == 0,
		}
		w.Changed = true
		// A member whose certificate has expired keeps the connections it has, but accepts no new one from a restarted peer.
		w.Urgent = slices.Contains(stale, n)
		if w.Together = n.Role.Etcd && (!r.HasQuorum() || w.Urgent && len(stale) > 1); w.Together {
			together = append(together, n.Host)
		}
	}
	if len(together) > 1 {
		r.Plan.Note("%s restart together, since none could come up without the others; the API is down meanwhile", words.List(together))
	}
	if resumed != nil && len(r.Work) == 0 {
		r.Plan.Refuse(r.Unfinished())
	}
}

func (r *certificateRotator) noteBegin() {
	r.NoteOnAll("rotation", func(w *provision.Work) bool {
		lacks := w.Next.CertificateRotation == nil
		if lacks {
			w.Next.CertificateRotation = &record.CertificateRotation{Services: r.Services}
		}
		return lacks
	})
}

func (r *certificateRotator) verifySerials(v *roll.Visit) {
	w := r.Work[v.Node]
	old := pick.Where(r.Have[w.Host], func(c observe.Certificate) bool { return slices.Contains(w.Rotate.Services, c.Service) })
	v.Then(plan.NewTask(plan.KindVerify, "check the new certificates",
		action.AwaitCertificates{Host: w.Host, Data: w.DataDirInUse(), Old: old}).Because("each must have a new serial number"))
}

func (r *certificateRotator) noteDone(v *roll.Visit) {
	r.Work[v.Node].Next.CertificateRotation = nil
	v.Then(r.Work[v.Node].NoteTask(plan.KindFinish, "note that it has new certificates", "a rerun need not restart it"))
}

func (r *certificateRotator) exportKubeconfig() {
	if n := r.Roll.ServerOrder().First(func(n *cluster.Node) bool { return n.Role.ControlPlane && r.Moves(n) }); n != nil {
		r.Plan.Add(r.ExportTask(n, "earlier copies last only until their own expiry"), r.Roll.Up[n])
	}
}

// CertificateRotation is what Certificates needs besides the state.
type CertificateRotation struct {
	// Services is empty for all of them.
	Services []string
	// Have holds each host's certificates, and Now is when they were read.
	Have map[string][]observe.Certificate
	Now  time.Time
}

// expired reports whether a host has an expired certificate of that service.
func (r CertificateRotation) expired(host, service string) bool {
	return slices.ContainsFunc(r.Have[host], func(c observe.Certificate) bool { return c.Service == service && c.Expires.Before(r.Now) })
}

func (r CertificateRotation) anyExpired(host string) bool {
	return slices.ContainsFunc(r.Have[host], func(c observe.Certificate) bool { return c.Expires.Before(r.Now) })
}
