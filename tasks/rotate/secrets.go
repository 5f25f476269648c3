package rotate

import (
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
	"github.com/drover-rke2/drover/tasks/roll"
)

type keyRotator struct {
	*provision.Set
	status   rke2.Encryption
	rotation *record.KeyRotation
	resumed  bool
	// asked is the server that status is from. leader is nil once only restarts remain.
	asked, leader *cluster.Node
}

// Secrets plans a new key for the Secrets: one server encrypts them all again, then each restarts, that one first.
func Secrets(in plan.Input, status rke2.Encryption) (*plan.Plan, error) {
	r := &keyRotator{Set: newRotation(in), status: status}
	return r.Plan.Build(
		r.Running(cluster.OpRotateKey),
		r.CheckAgents,
		r.checkServers,
		r.chooseServers,
		r.saveSnapshot,
		r.encryptAgain,
		r.RollNodes(roll.CheckOtherServers, r.Hooks(spec.BeforeRestart, "rotate"), r.Configure, r.Start, r.awaitDecryption, r.AfterReady,
			r.noteDone),
		r.AddHealthy,
		r.verify,
	)
}

func (r *keyRotator) checkServers() {
	if marked := r.Servers.First(func(n *cluster.Node) bool { return n.KeyRotation() != nil }); marked != nil {
		r.rotation, r.resumed = marked.KeyRotation(), true
	}
	r.asked = r.Servers.First((*cluster.Node).ServesAPI)
	switch err := r.CheckAllServersCanTakePart(r.resumed); {
	case err != nil:
		r.Plan.Refuse(err)
	case r.asked == nil:
		r.Plan.Refusef("no API server is ready; 'drover converge' starts what is stopped")
	case r.resumed:
	case len(r.Servers) > 1 && !r.Spec.ExternalDatastore && !rke2.KeysFromDatastoreSince.Has(r.LiveVersion()):
		r.Plan.Refusef("on this release, the server with the new key would be sent the old one by its peer, and refuse to start.\n"+
			"Upgrade to %s first.", rke2.KeysFromDatastoreSince)
	case !r.status.Enabled:
		r.Plan.Refusef("the encryption of Secrets is turned off, so there is no key to rotate")
	case !r.status.AtRest() || !r.status.Agreed:
		r.Plan.Refusef("the servers are in the middle of a rotation that drover did not begin (stage %s; %s).\n"+
			"Finish it with 'rke2 secrets-encrypt' first.", r.status.Stage, r.status.Disagreement)
	default:
		r.rotation = &record.KeyRotation{Leader: r.asked.Host, OldKey: r.status.ActiveKey}
	}
}

// chooseServers relies on the leader's note being the first to be written and the first to go.
func (r *keyRotator) chooseServers() {
	if n := r.Named(r.rotation.Leader); n != nil && n.Role.Server() && (!r.resumed || n.KeyRotation() != nil) {
		r.leader = n
	}
	for _, n := range r.Servers.Where(func(n *cluster.Node) bool { return r.leader != nil || n.KeyRotation() != nil }) {
		r.Enrol(n, "it reads the encryption keys only at a start").Urgent = n == r.leader
	}
}

func (r *keyRotator) saveSnapshot() {
	if !r.resumed {
		saveBefore(r.Set, "before-secrets-rotation", "every Secret is about to be rewritten")
	}
}

func (r *keyRotator) encryptAgain() {
	if r.leader == nil {
		return
	}
	last := ""
	for _, n := range append(cluster.Nodes{r.leader}, r.Servers...) {
		if w := r.Work[n]; w.Next.KeyRotation == nil {
			w.Next.KeyRotation = r.rotation
			last = r.Plan.Add(w.BeginTask("rotation"), last)
		}
	}
	const loss = "Every Secret is rewritten and the old key is dropped. Until its restart, each other API server cannot read Secrets."
	r.Plan.AddBarrier(plan.NewTask(plan.KindRotate, "encrypt all Secrets with a new key",
		action.Reencrypt{Keys: encryptionKeys(r.leader), OldKey: r.rotation.OldKey}).On(r.leader.Host).
		Because("the key in use is "+r.rotation.OldKey).Behind(gate(r.Plan, loss)), last)
}

func (r *keyRotator) awaitDecryption(v *roll.Visit) {
	if n := v.Node; n.Role.ControlPlane {
		v.Then(plan.NewTask(plan.KindSettle, "wait until its API server reads Secrets", action.AwaitDecryption{Host: n.Host, NodeName: n.Name}).
			Because("its pod may outlive the restart, and then takes up to a minute to load the key"))
	}
}

func (r *keyRotator) noteDone(v *roll.Visit) {
	r.Work[v.Node].Next.KeyRotation = nil
	v.Then(r.Work[v.Node].NoteTask(plan.KindFinish, "note that it has the new key", "a rerun need not restart it"))
}

func (r *keyRotator) verify() {
	task := plan.NewTask(plan.KindVerify, "check that all servers have the new key",
		action.AwaitNewKey{Keys: encryptionKeys(r.asked), OldKey: r.rotation.OldKey, Everywhere: true}).On(r.asked.Host).
		Because("a server without it cannot read Secrets")
	if gone := r.rotation.Leader; r.Named(gone) == nil {
		r.Plan.Note("%s began the rotation, and is gone. The others take the keys that it left in the datastore. %s",
			gone, cluster.RestoreKeyAdvice)
		task.Title, task.Reasons = "check that every Secret can be read", []string{"a key may have gone with " + gone}
		read := action.ReadSecrets{Keys: encryptionKeys(r.asked), OldKey: r.rotation.OldKey}
		task.Action = action.WithAdvice{Action: read, Advice: cluster.RestoreKeyAdvice}
	}
	r.Plan.Barrier()
	r.Plan.Add(task)
}

func encryptionKeys(n *cluster.Node) action.EncryptionKeys {
	return action.EncryptionKeys{Host: n.Host, Prefix: n.Live.Install.Prefix, Data: n.DataDirInUse()}
}

// EncryptionWitness returns the server whose status Secrets needs, or nil if no API server is ready.
func EncryptionWitness(in plan.Input) *action.EncryptionKeys {
	if n := in.View().Servers.First((*cluster.Node).ServesAPI); n != nil {
		return new(encryptionKeys(n))
	}
	return nil
}
