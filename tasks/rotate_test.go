package tasks

import (
	"strings"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/converge"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/rotate"
)

// rotatingCertificates has etcd's certificate expired on those hosts.
func rotatingCertificates(services []string, expiredOn ...string) func(plan.Input) (*plan.Plan, error) {
	rotation := rotate.CertificateRotation{Services: services, Have: map[string][]observe.Certificate{}, Now: time.Unix(100, 0)}
	for _, host := range expiredOn {
		rotation.Have[host] = []observe.Certificate{{Service: rke2.EtcdService, Expires: time.Unix(99, 0)}}
	}
	return func(in plan.Input) (*plan.Plan, error) { return rotate.Certificates(in, rotation) }
}

func TestCertificatesRotateEtcdThenControlPlaneThenAgents(t *testing.T) {
	w := liveWorld(t, "c1", "e1", "e2", "e3", "a1")
	w.configure("cni", "cilium") // nothing of the inventory comes along, so nothing of it is refused
	w.expect(rotatingCertificates(nil), `
		begin:c1
		begin:e1 <- begin:c1
		begin:e2 <- begin:c1
		begin:e3 <- begin:c1
		begin:a1 <- begin:c1
		begin:c1#2 <- begin:a1 begin:e1 begin:e2 begin:e3
		check:e1 <- begin:c1#2
		restart:e1 <- check:e1
		verify:e1 <- restart:e1
		finish:e1 <- verify:e1
		check:e2 <- finish:e1
		restart:e2 <- check:e2
		verify:e2 <- restart:e2
		finish:e2 <- verify:e2
		check:e3 <- finish:e2
		restart:e3 <- check:e3
		verify:e3 <- restart:e3
		finish:e3 <- verify:e3
		check:c1 <- finish:e3
		restart:c1 <- check:c1
		verify:c1 <- restart:c1
		finish:c1 <- verify:c1
		restart:a1 <- finish:c1 finish:e1
		verify:a1 <- restart:a1
		finish:a1 <- verify:a1
		healthy <- finish:a1 finish:c1 finish:e1 finish:e2 finish:e3
		kubeconfig <- finish:c1
		note: the only API server restarts, so the API is down meanwhile; workloads keep running`)
}

func TestAServiceOfServersLeavesAgentsAlone(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3", "a1")
	w.expect(rotatingCertificates([]string{"etcd"}, "s3"), `
		begin:s1
		begin:s2 <- begin:s1
		begin:s3 <- begin:s1
		begin:s1#2 <- begin:s2 begin:s3
		check:s3 <- begin:s1#2
		restart:s3 <- check:s3
		verify:s3 <- restart:s3
		finish:s3 <- verify:s3
		check:s1 <- finish:s3
		restart:s1 <- check:s1
		verify:s1 <- restart:s1
		finish:s1 <- verify:s1
		check:s2 <- finish:s1
		restart:s2 <- check:s2
		verify:s2 <- restart:s2
		finish:s2 <- verify:s2
		healthy <- finish:s1 finish:s2 finish:s3
		kubeconfig <- finish:s3`)
}

func TestMembersThatCannotTalkRotateTogether(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3", "a1")
	plan := w.expect(rotatingCertificates(nil, "s1", "s2", "s3"), `
		begin:s1
		begin:s2 <- begin:s1
		begin:s3 <- begin:s1
		begin:a1 <- begin:s1
		begin:s1#2 <- begin:a1 begin:s2 begin:s3
		restart:s1 <- begin:s1#2
		verify:s1 <- restart:s1
		finish:s1 <- verify:s1
		restart:s2 <- begin:s1#2
		verify:s2 <- restart:s2
		finish:s2 <- verify:s2
		restart:s3 <- begin:s1#2
		verify:s3 <- restart:s3
		finish:s3 <- verify:s3
		restart:a1 <- finish:s1 finish:s2 finish:s3
		verify:a1 <- restart:a1
		finish:a1 <- verify:a1
		healthy <- finish:a1 finish:s1 finish:s2 finish:s3
		kubeconfig <- finish:s1
		note: s1, s2 and s3 restart together, since none could come up without the others; the API is down meanwhile`)
	w.loseQuorum()
	w.expect(rotatingCertificates(nil), outline(plan))
}

func TestCertificatesDoNotRotateAtTheCostOfQuorum(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3")
	w.cut("s2")
	w.expect(rotatingCertificates(nil), `
		held s2: unreachable
		held s1: it needs to restart, which could cost quorum while s2 does not answer
		held s3: it needs to restart, which could cost quorum while s2 does not answer`)
}

func rotatingToken(in plan.Input) (*plan.Plan, error) { return rotate.Token(in, "a-fresh-token") }

func TestTokenIsStoredBeforeItTakesEffect(t *testing.T) {
	plan := liveWorld(t, "s1", "s2", "s3", "a1").expect(rotatingToken, `
		snapshot:s1
		save-token <- snapshot:s1
		begin:s1 <- save-token
		begin:s2 <- save-token
		begin:s3 <- save-token
		rotate:s1 <- begin:s1 begin:s2 begin:s3 !rotate:69590970
		configure:s1 <- rotate:s1
		configure:s2 <- rotate:s1
		configure:s3 <- rotate:s1
		check:s1 <- configure:s1 configure:s2 configure:s3
		restart:s1 <- check:s1
		check:s2 <- restart:s1
		restart:s2 <- check:s2
		check:s3 <- restart:s2
		restart:s3 <- check:s3
		configure:a1 <- restart:s1 restart:s3
		restart:a1 <- configure:a1
		healthy <- restart:a1 restart:s1 restart:s2 restart:s3
		finish:s1 <- healthy
		finish:s2 <- healthy
		finish:s3 <- healthy`)
	if got := written(t, plan, "configure:a1", rke2.ConfigPath); !strings.Contains(got, `token: "a-fresh-token"`) ||
		!strings.Contains(got, `node-name: "a1"`) {
		t.Errorf("the agent gets:\n%s", got)
	}
}

func TestInterruptedTokenRotationGoesOnWithItsOwnToken(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3")
	for _, host := range []string{"s1", "s2", "s3"} {
		w.host(host).Record.TokenRotation = &record.TokenRotation{Leader: "s1", Old: "the-old-token", New: liveTokens.Server}
	}
	w.host("s2").Record.RestartPending = []string{"config.yaml changes"}
	w.host("s3").Files[rke2.ConfigPath] = observe.File{Mode: 0o600, Content: []byte("token: the-old-token\n")}
	w.host("s3").Config["token"] = "the-old-token"
	w.expectRefusal(converge.Plan, "drover token rotate")
	plan := w.expect(rotatingToken, `
		save-token
		configure:s3 <- save-token
		check:s2 <- configure:s3
		restart:s2 <- check:s2
		check:s3 <- restart:s2
		restart:s3 <- check:s3
		healthy <- restart:s2 restart:s3
		finish:s1 <- healthy
		finish:s2 <- healthy
		finish:s3 <- healthy`)
	if got := written(t, plan, "configure:s3", rke2.ConfigPath); !strings.Contains(got, liveTokens.Server) {
		t.Errorf("s3 gets:\n%s", got)
	}
}

func TestConvergeEndsARotationThatOnlyAgentsLack(t *testing.T) {
	w := liveWorld(t, "s1", "a1")
	w.host("s1").Record.TokenRotation = &record.TokenRotation{Leader: "s1", Old: "the-old-token", New: liveTokens.Server}
	w.host("a1").Files[rke2.ConfigPath] = observe.File{Mode: 0o600, Content: []byte("token: the-old-token\n")}
	w.expect(converge.Plan, `
		configure:s1
		configure:a1
		restart:a1 <- configure:a1
		healthy <- restart:a1`)
}

func TestAnAgentThatMissedARotationCatchesUp(t *testing.T) {
	w := liveWorld(t, "s1", "a1", "a2")
	w.host("a1").Files[rke2.ConfigPath] = observe.File{Mode: 0o600, Content: []byte("token: an-older-token\n")}
	w.host("a1").Config["token"] = "an-older-token"
	plan, err := rotatingToken(w.Input)
	if err != nil || !strings.Contains(written(t, plan, "configure:a1", rke2.ConfigPath), "a-fresh-token") {
		t.Errorf("the next rotation leaves it out: %v", err)
	}
	w.Cluster.Token = liveTokens.Server
	plan = w.expect(rotatingToken, `
		configure:a1
		restart:a1 <- configure:a1
		healthy <- restart:a1`)
	if got := written(t, plan, "configure:a1", rke2.ConfigPath); !strings.Contains(got, liveTokens.Server) {
		t.Errorf("it gets:\n%s", got)
	}
}

func TestTokenRotationIsRefused(t *testing.T) {
	for want, stage := range map[string]func(*world){
		"s2: unreachable":          func(w *world) { w.cut("s2") },
		"s3 is not healthy":        func(w *world) { w.kill("s3") },
		"nothing to rotate to":     func(w *world) { w.Cluster.Token = liveTokens.Server },
		"another kind of token":    func(w *world) { w.Cluster.Token = "abcdef.0123456789abcdef" },
		"hold different tokens":    func(w *world) { w.host("s2").Membership.Tokens.Server = "other" },
		"has not been taken over":  func(w *world) { w.host("s1").Record = nil },
		"does not take its token ": func(w *world) { w.host("s2").Config["token-file"] = "/token" },
	} {
		w := liveWorld(t, "s1", "s2", "s3")
		stage(w)
		w.expectRefusal(rotatingToken, want)
	}
}

func rotatingSecrets(stage string, agreed bool) func(plan.Input) (*plan.Plan, error) {
	return func(in plan.Input) (*plan.Plan, error) {
		return rotate.Secrets(in, rke2.Encryption{Enabled: true, Stage: stage, ActiveKey: "key", Agreed: agreed})
	}
}

func TestSecretsRotateOnOneServerAndThenAllRestart(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3", "a1")
	w.expect(rotatingSecrets("start", true), `
		snapshot:s1
		begin:s1 <- snapshot:s1
		begin:s2 <- begin:s1
		begin:s3 <- begin:s2
		rotate:s1 <- begin:s3 !rotate:69590970
		check:s1 <- rotate:s1
		restart:s1 <- check:s1
		settle:s1 <- restart:s1
		finish:s1 <- settle:s1
		check:s2 <- finish:s1
		restart:s2 <- check:s2
		settle:s2 <- restart:s2
		finish:s2 <- settle:s2
		check:s3 <- finish:s2
		restart:s3 <- check:s3
		settle:s3 <- restart:s3
		finish:s3 <- settle:s3
		healthy <- finish:s1 finish:s2 finish:s3
		verify:s1 <- healthy`)
	w.expectRefusal(rotatingSecrets("reencrypt_finished", false), "did not begin")

	w.host("s3").Record.KeyRotation = &record.KeyRotation{Leader: "s1", OldKey: "older"}
	w.expect(rotatingSecrets("reencrypt_finished", false), `
		check:s3
		restart:s3 <- check:s3
		settle:s3 <- restart:s3
		finish:s3 <- settle:s3
		healthy <- finish:s3
		verify:s1 <- healthy`)
}

func TestSecretsDoNotRotateWhereAPeerWouldSendTheOldKey(t *testing.T) {
	w := blankWorld(t, "s1", "s2", "s3")
	w.Version = rke2.Version{Major: 1, Minor: 32, Patch: 2, Revision: 1}
	w.settle()
	w.expectRefusal(rotatingSecrets("start", true), "Upgrade to v1.32.3 or later")
}
