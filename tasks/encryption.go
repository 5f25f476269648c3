package tasks

import (
	"context"
	"errors"
	"fmt"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
)

// EncryptionKeys asks one server about the keys that encrypt Secrets.
type EncryptionKeys struct {
	Host, Prefix string
	Data         rke2.DataDir
}

func (n *node) encryptionKeys() EncryptionKeys {
	return EncryptionKeys{n.Host, n.host.Install.Prefix, n.dataOnHost()}
}

func (n *node) keyRotation() *record.KeyRotation { return n.noted().KeyRotation }

// EncryptionWitness returns the server whose status RotateSecrets needs, or nil if no API server is ready.
func EncryptionWitness(in Input) *EncryptionKeys {
	if n := pick.First(newSurvey(in.Cluster, in.State).servers, (*node).servesAPI); n != nil {
		return new(n.encryptionKeys())
	}
	return nil
}

// RotateSecrets plans a new key for the Secrets: one server encrypts them all again, then each restarts, that one first.
func RotateSecrets(in Input, status rke2.Encryption) (*Plan, error) {
	c, err := newRoll(in, OpRotateKey)
	if err != nil {
		return nil, err
	}
	marked := pick.First(c.servers, func(n *node) bool { return n.keyRotation() != nil })
	if err := c.checkAllServersCanTakePart(marked != nil); err != nil {
		return nil, err
	}
	witness := pick.First(c.servers, (*node).servesAPI)
	switch {
	case witness == nil:
		return nil, errors.New("no API server is ready; 'drover converge' starts what is stopped")
	case marked == nil && len(c.servers) > 1 && !c.cluster.ExternalDatastore && !rke2.KeysFromDatastoreSince.Has(LiveVersion(in.Cluster, in.State)):
		return nil, fmt.Errorf("on this release, the server with the new key would be sent the old one by its peer, and refuse to start.\nUpgrade to %s first.", rke2.KeysFromDatastoreSince)
	case marked == nil && !status.Enabled:
		return nil, errors.New("the encryption of Secrets is turned off, so there is no key to rotate")
	case marked == nil && (!status.AtRest() || !status.Agreed):
		return nil, fmt.Errorf("the servers are in the middle of a rotation that drover did not begin (stage %s; %s).\nFinish it with 'rke2 secrets-encrypt' first.", status.Stage, status.Disagreement)
	}
	rotation := &record.KeyRotation{Leader: witness.Host, OldKey: status.ActiveKey}
	var before []string
	if marked != nil {
		rotation = marked.keyRotation()
	} else if source := pick.First(c.servers, (*node).canSnapshot); source != nil {
		before = []string{c.plan.add(c.snapshotTask(source, "before-secrets-rotation", "every Secret is about to be rewritten"))}
	}
	// The leader's note is the first to be written and the first to go, so without it only restarts remain.
	leader := pick.First(c.servers, func(n *node) bool { return n.Host == rotation.Leader && (marked == nil || n.keyRotation() != nil) })
	for _, n := range c.servers {
		if leader != nil || n.keyRotation() != nil {
			c.enrolWithNewKey(n)
		}
	}
	if leader != nil {
		before = []string{c.addReencryption(leader, rotation, before)}
	}
	turns := c.plan.behind(before, c.addRoll)
	if marked != nil && c.named(rotation.Leader) == nil {
		c.plan.note("%s began the rotation, and is gone. The others take the keys that it left in the datastore. %s", rotation.Leader, restoreKeyAdvice)
		c.plan.add(Task{
			Kind: KindVerify, Host: witness.Host, Title: "check that every Secret can be read", Reasons: []string{"a key may have gone with " + rotation.Leader},
			action: advised{readSecrets{witness.encryptionKeys(), rotation.OldKey}, restoreKeyAdvice},
		}, turns...)
		return c.plan, nil
	}
	c.plan.add(Task{
		Kind: KindVerify, Host: witness.Host, Title: "check that all servers have the new key", Reasons: []string{"a server without it cannot read Secrets"},
		action: awaitNewKey{witness.encryptionKeys(), rotation.OldKey, true},
	}, turns...)
	return c.plan, nil
}

func (c *converger) enrolWithNewKey(n *node) {
	w := c.enrol(n, "it reads the encryption keys only at a start")
	w.turn.closing = func(_ string, needs ...string) string {
		w.record.KeyRotation = nil
		if n.Role.ControlPlane {
			needs = []string{c.plan.add(Task{
				Kind: KindSettle, Host: n.Host, Title: "wait until its API server reads Secrets",
				Reasons: []string{"its pod may outlive the restart, and then takes up to a minute to load the key"}, action: awaitDecryption{n.Host, n.Name},
			}, needs...)}
		}
		return w.addNote(c.plan, KindFinish, "note that it has the new key", "a rerun need not restart it", needs...)
	}
}

type awaitDecryption struct{ host, nodeName string }

func (a awaitDecryption) run(ctx context.Context, env *Env, report reporter) error {
	return env.await(ctx, report, func(ctx context.Context) error { return env.API.Decrypts(ctx, a.host, a.nodeName) })
}

func (c *converger) addReencryption(leader *node, rotation *record.KeyRotation, before []string) string {
	c.work[leader].turn.begun = true
	for _, n := range append([]*node{leader}, c.servers...) {
		if w := c.work[n]; w.record.KeyRotation == nil {
			w.record.KeyRotation = rotation
			before = []string{w.addNote(c.plan, KindBegin, "note that a rotation is under way", "so that it can be finished after an interruption", before...)}
		}
	}
	return c.plan.add(Task{
		Kind: KindRotate, Host: leader.Host, Title: "encrypt all Secrets with a new key", Reasons: []string{"the key in use is " + rotation.OldKey},
		Gates: []engine.Gate{{
			Phrase: "rotate:" + c.plan.ClusterID,
			Loss:   "Every Secret is rewritten and the old key is dropped. Until its restart, each other API server cannot read Secrets.",
		}},
		action: reencrypt{leader.encryptionKeys(), rotation.OldKey},
	}, before...)
}

type reencrypt struct {
	keys   EncryptionKeys
	oldKey string
}

func (r reencrypt) run(ctx context.Context, env *Env, report reporter) error {
	// An earlier run's command may not have reached RKE2 yet.
	if _, err := env.run(ctx, r.keys.Host, slowScriptTimeout, install.Uncut("rotate-keys", ":")); err != nil {
		return err
	}
	status, err := r.keys.read(ctx, env)
	if err != nil {
		return err
	}
	if status.AtRest() && status.ActiveKey == r.oldKey {
		report.say("encrypting")
		_, failure := env.run(ctx, r.keys.Host, slowScriptTimeout, install.Uncut("rotate-keys", observe.EncryptionCommand(r.keys.Prefix, r.keys.Data, "rotate-keys")))
		// The command gives up on a large cluster while RKE2 goes on, so it has failed only if nothing has begun.
		if status, err = r.keys.read(ctx, env); failure != nil && (err != nil || (status.AtRest() && status.ActiveKey == r.oldKey)) {
			return failure
		}
	}
	return awaitNewKey{keys: r.keys, oldKey: r.oldKey}.run(ctx, env, report)
}

func (k EncryptionKeys) read(ctx context.Context, env *Env) (rke2.Encryption, error) {
	return observe.ReadEncryption(ctx, env.Hosts[k.Host], k.Prefix, k.Data)
}

type readSecrets struct {
	keys   EncryptionKeys
	oldKey string
}

func (r readSecrets) run(ctx context.Context, env *Env, report reporter) error {
	if err := env.awaitBriefly(ctx, report, env.API.ReadAllSecrets); err != nil {
		return err
	}
	status, err := r.keys.read(ctx, env)
	if err == nil && status.ActiveKey == r.oldKey {
		env.Warn("the old key is still in use, and nothing is lost; run the rotation again")
	}
	return err
}

type awaitNewKey struct {
	keys       EncryptionKeys
	oldKey     string
	everywhere bool
}

func (a awaitNewKey) run(ctx context.Context, env *Env, report reporter) error {
	return env.await(ctx, report, func(ctx context.Context) error {
		switch status, err := a.keys.read(ctx, env); {
		case err != nil:
			return err
		case !status.AtRest() || status.ActiveKey == a.oldKey:
			return fmt.Errorf("the rotation is at the stage %s; restart no server before it has finished", status.Stage)
		case a.everywhere && !status.Agreed:
			return fmt.Errorf("the servers' keys differ: %s", status.Disagreement)
		}
		return nil
	})
}
