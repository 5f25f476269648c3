package operate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/secret"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/tasks/node"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/restore"
)

const hosts = `
[kube_control_plane]
s1 ip=192.0.2.1
s2 ip=192.0.2.2
s3 ip=192.0.2.3
[etcd:children]
kube_control_plane
[kube_node]
a1 ip=192.0.2.4
a2 ip=192.0.2.5
`

// silentSession dials nothing: every host fails with that error. asked gets the hosts of each connection attempt.
func silentSession(t *testing.T, request Request, failure error, vars ...string) (s *Session, asked *[]string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "hosts.ini")
	if err := os.WriteFile(file, []byte(hosts), 0o600); err != nil {
		t.Fatal(err)
	}
	var err error
	request.Inventory, err = inventory.Load(inventory.Options{Sources: []string{file}, ExtraVars: vars, Derived: contract.DerivedGroups()})
	if err != nil {
		t.Fatal(err)
	}
	asked, request.Masker = new([]string), &secret.Masker{}
	request.Console = ui.NewConsole(io.Discard, request.Masker)
	request.Connect = func(_ context.Context, nodes []*spec.Node) (map[string]*remote.Host, map[string]error, error) {
		failures := map[string]error{}
		for _, n := range nodes {
			*asked, failures[n.Host] = append(*asked, n.Host), fmt.Errorf("%s: %w", n.Host, failure)
		}
		return nil, failures, nil
	}
	if s, err = Open(request); err != nil {
		t.Fatal(err)
	}
	return s, asked
}

func TestWhichHostsAnOperationContacts(t *testing.T) {
	removing := func(names ...string) func(*Session, context.Context) (*plan.Plan, error) {
		return func(s *Session, ctx context.Context) (*plan.Plan, error) {
			return s.PlanRemoval(ctx, node.Removal{Names: names})
		}
	}
	a2 := map[string]bool{"a2": true}
	for name, c := range map[string]struct {
		planner func(*Session, context.Context) (*plan.Plan, error)
		limit   map[string]bool
		vars    []string
		want    string
	}{
		"an addition spares the other agents":              {(*Session).PlanAddition, a2, nil, "s1 s2 s3 a2"},
		"without a cluster, converge looks past the limit": {(*Session).PlanConverge, a2, nil, "s1 s2 s3 a2 a1"},
		"an agent's removal concerns no other agent":       {removing("a1"), nil, nil, "s1 s2 s3 a1"},
		"a server's removal concerns all":                  {removing("s2"), nil, nil, "s1 s2 s3 a1 a2"},
		"reset_nodes=false leaves the host alone":          {removing("s2"), nil, []string{"reset_nodes=false"}, "s1 s3 a1 a2"},
		"a key rotation needs only the servers":            {(*Session).PlanSecretsRotation, nil, nil, "s1 s2 s3"},
		"an empty name is refused first":                   {removing(""), nil, nil, ""},
	} {
		s, asked := silentSession(t, Request{Limit: c.limit}, remote.ErrUnreachable, c.vars...)
		if _, err := c.planner(s, t.Context()); exit.CodeOf(err) != exit.Refused || strings.Join(*asked, " ") != c.want {
			t.Errorf("%s: it asked %v, want %s, and ended with %v", name, *asked, c.want, err)
		}
	}
}

func TestOnlyAnOutageCommandPassesOverAFlawedInventory(t *testing.T) {
	s, _ := silentSession(t, Request{Outage: true}, remote.ErrUnreachable, "kube_network_plugin=weave")
	if options := s.completed(restore.Options{}, "recover"); options.InventoryErr == nil || options.Verb != "recover" {
		t.Errorf("the hosts would get the inventory's files: %+v", options)
	}
	s.Outage = false
	if _, err := Open(s.Request); exit.CodeOf(err) != exit.Refused {
		t.Errorf("an ordinary command opens with %v", err)
	}
}

func TestAChangingCommandNeedsTheServersForItsLease(t *testing.T) {
	s, asked := silentSession(t, Request{Changes: true}, errors.New("sudo: a password is required"))
	err := s.Reach(t.Context(), s.Cluster.Agents()[:1])
	if exit.CodeOf(err) != exit.Refused || !strings.Contains(err.Error(), "s3: sudo") || strings.Join(*asked, " ") != "s1 s2 s3 a1" {
		t.Errorf("it asked %v, and ended with %v", *asked, err)
	}
}

func TestRecoveryAndDrillStartNothingWithoutAServer(t *testing.T) {
	stages := &Stages{Run: func(*plan.Plan) (*engine.Report, error) { return &engine.Report{}, nil }}
	s, _ := silentSession(t, Request{Outage: true}, remote.ErrUnreachable)
	if _, err := s.Recover(t.Context(), RecoveryRequest{}, stages); err == nil || !strings.Contains(err.Error(), "no server can be reached") {
		t.Errorf("recover ends with %v", err)
	}
	drill := Drill{Session: s, Stages: stages, Report: ui.NewCheckReport("destroy", time.Now())}
	if err := drill.DestroyAndRestore(t.Context(), false); exit.CodeOf(err) != exit.Refused || stages.Begun {
		t.Errorf("the drill ends with %v, and has begun: %t", err, stages.Begun)
	}
}

func TestExitCodesOfARun(t *testing.T) {
	restart := []plan.Task{{Kind: plan.KindRestart, Host: "s1"}}
	held, silent := []plan.Hold{{Host: "s2", Reason: "quorum"}}, []plan.Hold{{Host: "s2", Reason: "silent", Unreachable: true}}
	ended := func(outcome engine.Outcome, err error) *engine.Report {
		return &engine.Report{Results: []engine.Result{{ID: "restart:s1", Outcome: outcome, Err: err}}}
	}
	done, stopped := ended(engine.Succeeded, nil), ended(engine.Interrupted, engine.ErrInterrupted)
	for name, c := range map[string]struct {
		err  error
		code exit.Code
		text string
	}{
		"done":                  {outcome(&plan.Plan{Tasks: restart}, done, false, nil), exit.Done, ""},
		"Ctrl-C after the end":  {outcome(&plan.Plan{Tasks: restart}, done, true, nil), exit.Done, ""},
		"Ctrl-C":                {outcome(&plan.Plan{Tasks: restart}, stopped, true, nil), exit.Interrupted, "run the same command again"},
		"a hold beside changes": {outcome(&plan.Plan{Tasks: restart, Held: held}, done, false, nil), exit.Failed, "s2 was left out: quorum"},
		"a hold alone":          {HeldError(&plan.Plan{Held: held}), exit.Refused, "quorum"},
		"a silent host alone":   {HeldError(&plan.Plan{Held: silent}), exit.Failed, "silent"},
		"a cause on another host": {
			outcome(&plan.Plan{}, ended(engine.Failed, io.EOF), false, []error{io.ErrShortWrite}), exit.Failed, "short write",
		},
		"a shut gate": {
			explainGates(&engine.GateError{Shut: []engine.Gate{{Phrase: "reset:1"}}}, ""), exit.Unconfirmed, "--confirm reset:1",
		},
		"a first plan's refusal": {(&Stages{}).outcome(t.Context(), exit.Refusef("no")), exit.Refused, "no"},
		"a later plan's refusal": {(&Stages{Begun: true}).outcome(t.Context(), exit.Refusef("no")), exit.Failed, "no"},
	} {
		if exit.CodeOf(c.err) != c.code || !strings.Contains(fmt.Sprint(c.err), c.text) {
			t.Errorf("%s: exit %d with %v, want %d with %q", name, exit.CodeOf(c.err), c.err, c.code, c.text)
		}
	}
}

func TestADrillFailsIfACheckOrAStepDoes(t *testing.T) {
	s, _ := silentSession(t, Request{}, remote.ErrUnreachable)
	for _, failed := range []struct{ check, step error }{{io.EOF, nil}, {nil, io.EOF}} {
		drill := Drill{Session: s, Stages: &Stages{Begun: true}, Report: ui.NewCheckReport("destroy", time.Now())}
		drill.check(action.Check{Name: "a marker", Err: failed.check})
		if err := drill.end(t.Context(), failed.step); exit.CodeOf(err) != exit.Failed || drill.Report.OK {
			t.Errorf("%+v: exit %d, and the report says OK: %t", failed, exit.CodeOf(err), drill.Report.OK)
		}
	}
}
