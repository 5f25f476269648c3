package tasks

import (
	"crypto/x509"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/ca"
	"github.com/drover-rke2/drover/internal/ca/catest"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/converge"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/rotate"
)

func (w *world) giveCA(files ca.Files, hosts ...string) {
	for _, host := range hosts {
		data, file := rke2.DataDir(rke2.DefaultDataDir), observe.File{Content: files[ca.ServerCA]}
		w.host(host).Files[data.ServerCA()], w.host(host).Files[data.AgentCA()] = file, file
	}
}

// caWorld is a cluster with real CAs.
func caWorld(t *testing.T, files ca.Files, hosts ...string) (*world, func(plan.Input) (*plan.Plan, error)) {
	w := liveWorld(t, hosts...)
	w.giveCA(files, hosts...)
	return w, func(in plan.Input) (*plan.Plan, error) {
		return rotate.CAs(in, rotate.CARotation{Present: files, Now: time.Now()})
	}
}

// moves spells the stores and the starts of a plan, with a star on each that may run beside the one before it.
func (w *world) moves(planner func(plan.Input) (*plan.Plan, error)) string {
	w.t.Helper()
	p, err := planner(w.Input)
	if err != nil {
		w.t.Fatalf("refused: %v", err)
	}
	before, last, moves := map[string][]string{}, "", []string{}
	for _, task := range p.Tasks {
		for _, need := range task.Needs {
			before[task.ID()] = slices.Concat(before[task.ID()], before[need], []string{need})
		}
		before[task.ID()] = slices.Compact(slices.Sorted(slices.Values(before[task.ID()])))
		if slices.Contains([]plan.Kind{plan.KindAuthorities, plan.KindBootstrap, plan.KindRotate, plan.KindStart, plan.KindRestart}, task.Kind) {
			if moves = append(moves, string(task.Kind)+":"+task.Host); last != "" && !slices.Contains(before[task.ID()], last) {
				moves[len(moves)-1] += "*"
			}
			last = task.ID()
		}
	}
	return strings.Join(moves, " ")
}

func (w *world) expectMoves(planner func(plan.Input) (*plan.Plan, error), want string) {
	w.t.Helper()
	if got := w.moves(planner); got != want {
		w.t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestCAsOfOneServerRotateInOneRound(t *testing.T) {
	w, rotation := caWorld(t, catest.SelfSigned(), "s1", "a1")
	w.expect(rotation, `
		snapshot:s1
		begin:s1 <- snapshot:s1
		begin:a1 <- snapshot:s1
		rotate:s1 <- begin:a1 begin:s1 !rotate:`+liveCA.ID()+`
		restart:s1 <- rotate:s1
		verify:s1 <- restart:s1
		finish:s1 <- verify:s1
		restart:a1 <- finish:s1
		verify:a1 <- restart:a1
		finish:a1 <- verify:a1
		verify <- finish:a1
		verify#2 <- finish:a1
		kubeconfig <- finish:a1
		healthy <- finish:a1
		finish:s1#2 <- healthy kubeconfig verify verify#2
		note: etcd has 1 member, so it can lose quorum during a server's restart, and the API with it; workloads keep running`)
}

func TestSeveralAPIServersTakeTwoRounds(t *testing.T) {
	w, rotation := caWorld(t, catest.SelfSigned(), "c1", "c2", "e1", "a1")
	w.expectMoves(rotation, "rotate:c1 restart:e1 restart:c1 restart:c2 rotate:c1 restart:e1 restart:c1 restart:c2 restart:a1")
	w, rotation = caWorld(t, catest.SelfSigned(), "c1", "e1", "a1")
	w.expectMoves(rotation, "rotate:c1 restart:e1 restart:c1 restart:a1")
}

func TestACARotationGoesOnWhereItStopped(t *testing.T) {
	old, next, hosts := catest.SelfSigned(), catest.SelfSigned(), []string{"s1", "s2", "s3", "a1"}
	const second = "rotate:s1 restart:s1 restart:s2 restart:s3 restart:a1"
	for _, c := range []struct {
		// starts has a digit for each host's note, or a dash for none.
		starts, changed, down, want string
	}{
		{"2--1", "", "", "rotate:s1 restart:s1 restart:s2 restart:s3 " + second},
		{"2221", "s1", "", "restart:s1 restart:s2 restart:s3 " + second},
		{"1221", "s1", "s2 s3", "start:s2 start:s3* " + second},
		{"11-1", "s1 s2 s3", "", second},
		{"0111", "s1 s2 s3", "", "restart:s2 restart:s3 restart:a1"},
		{"---1", "s1 s2 s3", "", "restart:a1"},
		{"-0--", "s1 s2 s3 a1", "", ""},
	} {
		w, rotation := caWorld(t, old, hosts...)
		w.giveCA(next, strings.Fields(c.changed)...)
		w.kill(strings.Fields(c.down)...)
		for i, starts := range c.starts {
			if starts != '-' {
				w.host(hosts[i]).Record.CARotation = &record.CARotation{
					OldCA: ca.Fingerprint(old[ca.ServerCA]), Staged: true, Starts: int(starts - '0'),
				}
			}
		}
		w.expectMoves(rotation, c.want)
		w.expectRefusal(func(in plan.Input) (*plan.Plan, error) { return rotate.Token(in, "new") }, "finish it with 'drover certs rotate-ca'")
	}
}

func TestACARotationIsRefusedBeforeAnyChange(t *testing.T) {
	root := catest.Root("root")
	for want, arrange := range map[string]func(*world){
		"bring a1 back":         func(w *world) { w.cut("a1") },
		"s2 is not healthy":     func(w *world) { w.kill("s2") },
		"begun by hand":         func(w *world) { w.giveCA(catest.SelfSigned(), "s3") },
		"may name the old CA":   func(w *world) { w.host("a1").Config["token"] = "K10" + liveCA.Hash() + "::server:x" },
		"a1 has not been taken": func(w *world) { w.host("a1").Record = nil },
		"set rke2_ca_key": func(w *world) {
			w.Cluster.CA = catest.Must(ca.NewIssuer([]*x509.Certificate{root.Certificate}, nil, time.Now()))
		},
	} {
		w, rotation := caWorld(t, catest.SelfSigned(), "s1", "s2", "s3", "a1")
		arrange(w)
		w.expectRefusal(rotation, want)
	}
	w, rotation := caWorld(t, root.Cluster(), "s1")
	w.expectRefusal(rotation, "CN=root", "Set rke2_ca_certificate")
	w.expectRefusal(func(in plan.Input) (*plan.Plan, error) {
		return rotate.CAs(in, rotate.CARotation{DropEarlier: true, OldPods: []string{"a/b"}})
	}, "restart them first:\na/b")
}

func TestANewClusterGetsTheCAsThatItIsMeantToHave(t *testing.T) {
	root, placed := catest.Root("root"), catest.SelfSigned()
	place := func(files ca.Files, hosts ...string) *world {
		w := blankWorld(t, "s1", "s2", "s3")
		for _, host := range hosts {
			w.host(host).PlacedCAs = files
		}
		return w
	}
	place(placed, "s2").expectMoves(converge.Plan, "found:s2")
	place(placed, "s3", "s2", "s1").expectMoves(converge.Plan, "found:s1")
	for want, files := range map[string]ca.Files{
		"expired":                  catest.SelfSigned(func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) }),
		"is not a CA":              catest.SelfSigned(func(c *x509.Certificate) { c.IsCA = false }),
		"is not the key":           {ca.ServerCA: root.PEM(), "server-ca.key": placed["server-ca.key"]},
		"client-ca.key is missing": {ca.ClientCA: root.PEM()},
	} {
		place(files, "s1").expectRefusal(converge.Plan, want)
	}
	w := place(placed, "s1")
	w.host("s3").PlacedCAs = catest.SelfSigned()
	w.expectRefusal(converge.Plan, "Place them on s1 alone")

	w = place(nil)
	w.Cluster.CA = root.Issuer()
	w.expectMoves(converge.Plan, "issue:s1 found:s1")
	w.host("s1").PlacedCAs = ca.Files{ca.ClientCA: root.PEM()}
	w.expectRefusal(converge.Plan, "not under rke2_ca_certificate")
	w.host("s1").Record = &record.Record{Bootstrapping: true}
	w.expectMoves(converge.Plan, "issue:s1 found:s1")
	w.host("s1").PlacedCAs = catest.Must(w.Cluster.CA.NewCluster(time.Now()))
	w.expectMoves(converge.Plan, "found:s1")

	w = liveWorld(t, "s1")
	w.add("s2", "s3")
	w.host("s2").PlacedCAs = placed
	w.expectRefusal(converge.Plan, "s2 has CA files", "not those of cluster")
}

func TestAFullTokenFitsAcrossARotation(t *testing.T) {
	first := catest.SelfSigned()
	next := catest.Must(ca.Rotation{Cluster: identity.OfCA(first[ca.ServerCA]).Hash()}.Next(first, time.Now()))
	w, _ := caWorld(t, next, "s1")
	for _, files := range []ca.Files{first, next} {
		w.Cluster.Token = "K10" + rke2.CAHash(files[ca.ServerCA]) + "::server:" + liveTokens.Server
		w.expectMoves(converge.Plan, "")
	}
	w.Cluster.Token = "K10" + otherCA.Hash() + "::server:" + liveTokens.Server
	w.expectRefusal(converge.Plan, "rke2_token differs")
}
