package rotate

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/ca"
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

// CARotation is what CAs needs besides the state.
type CARotation struct {
	DropEarlier bool
	// Present are the files of CAWitness, and Now is when they were read.
	Present ca.Files
	Now     time.Time
	// OldPods have read an earlier CA than the present one. They are looked for only with DropEarlier.
	OldPods []string
}

type caRotator struct {
	*provision.Set
	CARotation
	// note is what every node's says, but for its starts.
	note    record.CARotation
	resumed bool
	leader  *cluster.Node
	// records follows each member's record through the plan, and starts holds how many it has left.
	records map[*cluster.Node]record.Record
	starts  map[*cluster.Node]int
}

// CAs plans new CAs and a new key for service accounts. Several API servers take two rounds: none may sign with that key
// before all accept it. Every server takes both, since one with an older file could write it back to the datastore.
func CAs(in plan.Input, request CARotation) (*plan.Plan, error) {
	r := &caRotator{Set: newRotation(in), CARotation: request, records: map[*cluster.Node]record.Record{}, starts: map[*cluster.Node]int{}}
	return r.Plan.Build(
		r.Running(cluster.OpRotateCAs),
		r.CheckAgents,
		r.checkFlags,
		r.checkNodes,
		r.countStarts,
		r.tryNewCAs,
		r.saveSnapshot,
		r.noteBegin,
		r.storeCAs,
		r.round(2),
		r.storeServiceKey,
		r.round(1),
		r.renewSupervisors,
		r.prove,
		r.noteEnd,
	)
}

// CAWitness returns the server whose files CAs needs, and which gives the datastore the new ones. It may be nil.
func CAWitness(in plan.Input) *cluster.Node { return caWitness(in.View()) }

func caWitness(s *cluster.View) *cluster.Node {
	return s.Servers.First((*cluster.Node).ServesAPI, (*cluster.Node).ControlPlaneMember)
}

// checkFlags refuses a run that would end well with the earlier CAs still trusted.
func (r *caRotator) checkFlags() {
	if begun := r.CARotationUnderWay(); begun != nil && r.DropEarlier && !begun.DropEarlier {
		r.Plan.Refusef("a rotation that was begun without --drop-earlier is unfinished.\n" +
			"Finish it with 'drover certs rotate-ca', restart the pods, and then run this.")
	}
}

func (r *caRotator) checkNodes() {
	r.leader = caWitness(r.View)
	if begun := r.CARotationUnderWay(); begun != nil {
		r.note, r.resumed = *begun, true
		r.Plan.Note("this finishes the rotation that was interrupted, as it was begun")
	}
	if err := r.CheckAllServersCanTakePart(r.resumed); err != nil {
		r.Plan.Refuse(err)
		return
	}
	if r.leader == nil {
		r.Plan.Refusef("no control plane host is left; put one into the group kube_control_plane")
		return
	}
	if r.Plan.HoldUnreachable(r.Agents...); r.resumed {
		return
	}
	r.note = record.CARotation{
		OldCA: ca.Fingerprint(r.leader.CA()), OldServiceKey: ca.ServiceKeyID(r.Present[ca.ServiceKey]), DropEarlier: r.DropEarlier,
		Staged: len(r.ControlPlane()) > 1,
	}
	if away := r.Agents.With(cluster.Unreachable); len(away) > 0 {
		r.Plan.Refusef("every node must take the new CAs, so bring %s back first, or use 'drover node remove --dead':\n%w",
			away.List(), away.Err())
	}
	if others := r.Servers.Where(func(n *cluster.Node) bool { return !r.hasOldCA(n) }); len(others) > 0 {
		r.Plan.Refusef("%s and %s have different CAs, as in a rotation that was begun by hand; restart %s on those with the old ones",
			r.leader.Host, others.List(), rke2.ServerUnit)
	}
	if len(r.Servers) > 1 && !r.Spec.ExternalDatastore && !rke2.KeysFromDatastoreSince.Has(r.LiveVersion()) {
		r.Plan.Refusef("on this release, a server would be sent the old CAs by its peer.\nUpgrade to %s first.", rke2.KeysFromDatastoreSince)
	}
	if len(r.OldPods) > 0 {
		r.Plan.Refusef("%s started before the last rotation, and may know only the CAs that --drop-earlier drops; restart them first:\n%s",
			words.Count(len(r.OldPods), "pod"), words.List(words.Cap(r.OldPods, 10)))
	}
	r.Plan.Refuse(pick.Map(r.Nodes.Members(), checkUnpinned)...)
}

// checkUnpinned refuses a node whose token may name the old CA, with which it would not start again.
func checkUnpinned(n *cluster.Node) error {
	if n.Live.Record == nil || n.HandBuilt() {
		return fmt.Errorf("%s has not been taken over yet; 'drover converge' does that", n.Host)
	}
	for _, key := range []string{"token", "agent-token"} {
		if hash, _ := rke2.SplitToken(n.Live.Config.Text(key)); hash != "" || n.Live.Config.Text(key+"-file") != "" {
			return fmt.Errorf("%s has its %s in a form that may name the old CA; take %[2]s and %[2]s-file out of %s, and converge",
				n.Host, key, rke2.ConfigDropInDir)
		}
	}
	return nil
}

func (r *caRotator) hasOldCA(n *cluster.Node) bool { return ca.Fingerprint(n.CA()) == r.note.OldCA }

// countStarts goes by a node's note. One without a note was not yet given it, has joined since, or is through.
func (r *caRotator) countStarts() {
	serversLeft := r.Servers.Any(func(n *cluster.Node) bool { return n.CARotation() != nil && n.CARotation().Starts > 0 })
	for _, n := range r.Nodes.Members() {
		switch r.records[n] = n.Record(); {
		case r.resumed && n.CARotation() != nil && !r.hasOldCA(n):
			r.starts[n] = n.CARotation().Starts
		case r.hasOldCA(n) && n.Role.Server() && r.note.Staged:
			r.starts[n] = 2
		case r.hasOldCA(n), !r.resumed, serversLeft && n.Role.Server():
			r.starts[n] = 1
		}
	}
	for _, n := range r.Agents.With(cluster.NeedsReplace) {
		r.Hold(n, "%s.\nBring it back with 'drover node replace %s'.", n.ReplaceReason, n.Host)
	}
	if strays := r.StrayNodes(); len(strays) > 0 {
		r.Plan.Note("the inventory lacks %s, which take the new CAs at their next start, unless their token names the old one",
			words.List(strays))
	}
}

// lacksNewCAs is false once any server has them: the datastore then has them too.
func (r *caRotator) lacksNewCAs() bool {
	return !r.Servers.Any(func(n *cluster.Node) bool { return !r.hasOldCA(n) })
}

func (r *caRotator) rotation() ca.Rotation {
	return ca.Rotation{Issuer: r.Spec.CA, Cluster: r.Identity().Hash(), DropEarlier: r.note.DropEarlier, StageServiceKey: r.note.Staged}
}

// longestChain is what Java's clients accept of a server, whose own certificate counts too.
const longestChain = 10

// tryNewCAs makes a set that is thrown away, so that whatever stands against one is refused before any change.
func (r *caRotator) tryNewCAs() {
	if !r.lacksNewCAs() {
		return
	}
	if r.Spec.CA != nil && !r.Spec.CA.CanSign() {
		r.Plan.Refuse(cluster.ErrNoCAKey)
		return
	}
	switch next, err := r.rotation().Next(r.Present, r.Now); {
	case errors.Is(err, ca.ErrNeedsIssuer):
		r.Plan.Refusef("%w.\nSet rke2_ca_certificate and rke2_ca_key to the CA that is to issue the new ones.", err)
	case err != nil:
		r.Plan.Refusef("the CAs on %s cannot be rotated: %w", r.leader.Host, err)
	case ca.Length(next[ca.ServerCA]) >= longestChain:
		r.Plan.Note("with all earlier CAs, the API's chain is longer than the %d certificates that Java accepts; "+
			"--drop-earlier shortens it", longestChain)
	}
}

func (r *caRotator) saveSnapshot() {
	if !r.resumed {
		saveBefore(r.Set, "before-ca-rotation", "its restore is the way back to the present CAs")
	}
}

// noteTask writes a node's record with that many starts left. An agent's note goes with its last.
func (r *caRotator) noteTask(n *cluster.Node, starts int, kind plan.Kind, title, reason string) plan.Task {
	w, note := &provision.Work{Node: n, Next: r.records[n]}, r.note
	if note.Starts, w.Next.CARotation = starts, &note; starts == 0 && !n.Role.Server() {
		w.Next.CARotation = nil
	}
	r.records[n], r.starts[n] = w.Next, starts
	return w.NoteTask(kind, title, reason)
}

func (r *caRotator) noteBegin() {
	for _, n := range r.Nodes.Where(func(n *cluster.Node) bool { return r.starts[n] > 0 && (!r.resumed || n.CARotation() == nil) }) {
		r.Plan.Add(r.noteTask(n, r.starts[n], plan.KindBegin, "note that a rotation is under way",
			"so that it can be finished after an interruption"))
	}
	r.Plan.Barrier()
}

func (r *caRotator) store() action.CAStore {
	return action.CAStore{Host: r.leader.Host, Prefix: r.leader.Live.Install.Prefix, Data: r.leader.DataDirInUse()}
}

func (r *caRotator) storeCAs() {
	if !r.lacksNewCAs() {
		return
	}
	reason, loss := "each is cross-signed by the one that it follows", "Every node restarts with new CAs. The present ones stay trusted"
	if r.Spec.CA != nil {
		reason = "they are issued under " + r.Spec.CA.String() + ", whose key stays on this machine"
	}
	if r.note.DropEarlier {
		loss += "; kubeconfigs and service account tokens from before the last rotation stop working"
	}
	store := action.StoreCAs{CAStore: r.store(), OldCA: r.note.OldCA, Rotation: r.rotation()}
	r.Plan.AddBarrier(plan.NewTask(plan.KindRotate, "give the datastore new CAs", store).On(r.leader.Host).
		Because(reason).Behind(gate(r.Plan, loss+".")))
}

func (r *caRotator) storeServiceKey() {
	if r.note.Staged && !r.Servers.Any(func(n *cluster.Node) bool { return n.CARotation() != nil && r.starts[n] == 0 }) &&
		r.Servers.Any(func(n *cluster.Node) bool { return r.starts[n] > 0 }) {
		store := action.StoreServiceKey{CAStore: r.store(), OldCA: r.note.OldCA, OldKey: r.note.OldServiceKey}
		r.Plan.AddBarrier(plan.NewTask(plan.KindRotate, "have the new key sign the tokens of service accounts", store).On(r.leader.Host).
			Because("every API server accepts it by now"))
	}
}

// round restarts the nodes that have that many starts left.
func (r *caRotator) round(left int) func() {
	return func() {
		clear(r.Work)
		for _, n := range r.Nodes.Where(func(n *cluster.Node) bool { return r.starts[n] == left }) {
			w := r.Enrol(n, "it reads the CAs only at a start")
			// New keys for its certificates too.
			w.Rotate = &action.RotateCertificates{Prefix: n.Live.Install.Prefix, Data: n.DataDirInUse(), All: true}
			w.Next, w.Changed, w.Together = r.records[n], true, n.Role.Etcd && !r.HasQuorum()
		}
		if len(r.Work) == 0 {
			return
		}
		r.RollNodes(roll.CheckOtherServers, r.Hooks(spec.BeforeRestart, "rotate"), r.Configure, r.Start, r.verifyNode, r.AfterReady,
			r.noteStart)()
		r.Plan.Notes = slices.Compact(r.Plan.Notes)
		r.Plan.Barrier()
		if left > 1 {
			r.takeServersAsUp()
		}
	}
}

// takeServersAsUp has the next round see the servers as this one leaves them, so that it restarts none beside another.
func (r *caRotator) takeServersAsUp() {
	for n := range r.Work {
		host, up := *n.Live, observe.Health{OK: true, Running: true}
		host.Units, host.Record = map[string]observe.Unit{rke2.ServerUnit: {State: "active", Enabled: true}}, new(r.records[n])
		host.Files = maps.Clone(host.Files)
		delete(host.Files, rke2.PinDropInPath)
		delete(host.Files, record.AfterReadyPath)
		if n.Role.Etcd {
			host.Etcd = up
		}
		if n.Role.ControlPlane {
			host.API = up
		}
		n.Live = &host
	}
}

func (r *caRotator) verifyNode(v *roll.Visit) {
	n := v.Node
	proof := action.AwaitNewCAs{Host: n.Host, Data: n.DataDirInUse(), OldCA: r.note.OldCA, Addresses: n.IPs}
	if r.starts[n] == 1 {
		proof.Ports = []int{rke2.KubeletPort}
		if n.Role.Server() {
			proof.OldServiceKey = r.note.OldServiceKey
		}
		if n.Role.ControlPlane {
			proof.Ports = append(proof.Ports, rke2.APIPort)
		}
	}
	v.Then(plan.NewTask(plan.KindVerify, "check that it uses the new CAs", proof).Because("they must have signed each of its certificates"))
}

func (r *caRotator) noteStart(v *roll.Visit) {
	n := v.Node
	r.records[n] = r.Work[n].Next
	v.Then(r.noteTask(n, r.starts[n]-1, plan.KindFinish, "note that it has started with them", "a rerun need not repeat that"))
}

func (r *caRotator) renewSupervisors() {
	renew := action.RenewSupervisors{
		Source: action.Peer{Host: r.leader.Host, Data: r.leader.DataDirInUse()}, Servers: map[string][]netip.Addr{},
	}
	for _, n := range r.Servers.Members() {
		renew.Servers[n.Host] = n.IPs
	}
	r.Plan.Add(plan.NewTask(plan.KindVerify, "have the supervisors show a certificate of the new CA", renew).
		Because("they share one, and a start may leave the old one"))
}

func (r *caRotator) prove() {
	peers := func(nodes cluster.Nodes) []action.Peer {
		return pick.Map(nodes.Members(), func(n *cluster.Node) action.Peer { return action.Peer{Host: n.Host, Data: n.DataDirInUse()} })
	}
	r.Plan.Add(plan.NewTask(plan.KindVerify, "check that all nodes have the same CAs",
		action.CheckSameCAs{Servers: peers(r.Servers), Agents: peers(r.Agents)}).Because("each has fetched them for itself"))
	r.Plan.Add(r.ExportTask(r.leader, "the earlier one has the old CAs"))
	r.AddHealthy()
	r.Plan.Barrier()
}

func (r *caRotator) noteEnd() {
	for _, n := range r.Servers.Where(func(n *cluster.Node) bool { return r.records[n].CARotation != nil }) {
		w := &provision.Work{Node: n, Next: r.records[n]}
		w.Next.CARotation = nil
		r.Plan.Add(w.NoteTask(plan.KindFinish, "note that the rotation is over", "converge may run again"))
	}
}
