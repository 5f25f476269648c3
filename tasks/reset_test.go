package tasks

import (
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/tasks/host"
)

func TestResetSavesThenWipesAgentsThenServers(t *testing.T) {
	w := liveWorld(t, "s1", "a1", "a2", "a3")
	w.host("a2").Membership.Identity = otherCA
	w.cut("a3")
	plan := w.expect(host.Reset{Save: true}.Plan, `
		snapshot:s1
		uninstall:a1 <- snapshot:s1 !reset:69590970
		uninstall:a2 <- snapshot:s1 !reset:b2b2b2b2
		uninstall:s1 <- uninstall:a1 uninstall:a2 !reset:69590970
		held a3: unreachable`)
	expectLoss(t, plan, "2 hosts: a1, s1", "local snapshots and the token go too")
}

func TestResetOfAClusterThatIsDownSavesItsNewestSnapshot(t *testing.T) {
	w := liveWorld(t, "s1")
	w.kill("s1")
	w.loseQuorum()
	w.expectRefusal(host.Reset{Save: true}.Plan, "no snapshot to save")
	w.host("s1").Membership.Snapshots = true
	plan := w.expect(host.Reset{Save: true}.Plan, "snapshot:s1\nuninstall:s1 <- snapshot:s1 !reset:69590970")
	if title := plan.Tasks[0].Title; !strings.Contains(title, "newest snapshot") {
		t.Errorf("the task is %q", title)
	}
}

func TestResetUnderALimitWipesOnlyWhatTheClusterDoesNotCountOn(t *testing.T) {
	w := stacked(t)
	w.limit("s2", "a1")
	w.expectRefusal(host.Reset{}.Plan, "drover node remove a1 s2")
	w.forget("a1")
	w.limit("a1")
	w.expect(host.Reset{}.Plan, "uninstall:a1 !reset:69590970")

	// The first server was wiped, and has bootstrapped a cluster of its own.
	w.host("s1").Membership.Identity, w.host("s1").Members = otherCA, []etcd.Member{{ID: 99, Name: w.host("s1").Membership.EtcdName}}
	w.limit("s1")
	w.expect(host.Reset{}.Plan, "uninstall:s1 !reset:b2b2b2b2")
	w.limit("s2")
	w.expectRefusal(host.Reset{}.Plan, "s2 belongs to cluster 69590970, which is running")
}

func TestResetOfBlankHostsSparesTheirData(t *testing.T) {
	w := blankWorld(t, "s1", "s2", "s3")
	w.node("s1").DataDir = "/srv/precious"
	w.limit("s1")
	plan := w.expect(host.Reset{}.Plan, "uninstall:s1 !reset:blank")
	if data := plan.Tasks[0].Action.(action.Uninstall).Data; data != "" {
		t.Errorf("it wipes %s", data)
	}
	w.cut("s2")
	w.expectRefusal(host.Reset{}.Plan, "s2 did not answer")
}
