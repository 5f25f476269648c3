package tasks

import (
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/converge"
)

func TestFoundOneNode(t *testing.T) {
	blankWorld(t, "s1").expect(converge.Plan, `
		save-token
		download:s1
		install:s1 <- download:s1
		configure:s1 <- save-token
		found:s1 <- configure:s1 install:s1
		kubeconfig <- found:s1
		datastore <- found:s1
		healthy <- found:s1`)
}

func TestFoundStacked(t *testing.T) {
	plan := blankWorld(t, "s1", "s2", "s3", "a1", "a2").expect(converge.Plan, `
		save-token
		download:s1
		install:s1 <- download:s1
		configure:s1 <- save-token
		found:s1 <- configure:s1 install:s1
		download:s2 <- install:s1
		install:s2 <- download:s2
		check:s2 <- found:s1 install:s2
		configure:s2 <- save-token
		join:s2 <- check:s2 configure:s2
		await:s2 <- join:s2
		download:s3 <- install:s1
		install:s3 <- download:s3
		check:s3 <- install:s3 join:s2
		configure:s3 <- save-token
		join:s3 <- check:s3 configure:s3
		point:s1 <- await:s2 found:s1
		download:a1 <- install:s1
		install:a1 <- download:a1
		configure:a1 <- save-token
		join:a1 <- configure:a1 found:s1 install:a1
		download:a2 <- install:s1
		install:a2 <- download:a2
		configure:a2 <- save-token
		join:a2 <- configure:a2 found:s1 install:a2
		kubeconfig <- found:s1
		datastore <- await:s2 found:s1 join:s3
		healthy <- await:s2 found:s1 join:a1 join:a2 join:s3`)
	for id, want := range map[string]string{"configure:s2": "192.0.2.1:9345", "configure:a1": "192.0.2.1:9345", "point:s1": "192.0.2.2:9345"} {
		if got := written(t, plan, id, rke2.JoinDropInPath); !strings.Contains(got, want) {
			t.Errorf("%s writes %q, want a server at %s", id, got, want)
		}
	}
	if got := written(t, plan, "configure:s1", rke2.JoinDropInPath); got != "" {
		t.Errorf("the first is told to join: %s", got)
	}
}

func TestFoundSplitRoles(t *testing.T) {
	w := blankWorld(t, "c1", "c2", "e1", "e2", "e3", "a1")
	w.node("e1").Labels = map[string]string{"disk": "fast"}
	w.expect(converge.Plan, `
		save-token
		download:e1
		install:e1 <- download:e1
		configure:e1 <- save-token
		found:e1 <- configure:e1 install:e1
		download:e2 <- install:e1
		install:e2 <- download:e2
		check:e2 <- found:e1 install:e2
		configure:e2 <- save-token
		join:e2 <- check:e2 configure:e2
		await:e2 <- join:e2
		download:e3 <- install:e1
		install:e3 <- download:e3
		check:e3 <- install:e3 join:e2
		configure:e3 <- save-token
		join:e3 <- check:e3 configure:e3
		await:e3 <- join:e3
		download:c1 <- install:e1
		install:c1 <- download:c1
		check:c1 <- install:c1 join:e3
		configure:c1 <- save-token
		join:c1 <- check:c1 configure:c1
		download:c2 <- install:e1
		install:c2 <- download:c2
		check:c2 <- install:c2 join:c1
		configure:c2 <- save-token
		join:c2 <- check:c2 configure:c2
		point:e1 <- await:e2 found:e1
		download:a1 <- install:e1
		install:a1 <- download:a1
		configure:a1 <- save-token
		join:a1 <- configure:a1 found:e1 install:a1 join:c1
		label:e1 <- found:e1 join:c1
		kubeconfig <- join:c1
		datastore <- await:e2 await:e3 found:e1 join:c1 join:c2
		healthy <- await:e2 await:e3 found:e1 join:a1 join:c1 join:c2`)
}

// interruptBootstrapping leaves a host as a first run does that was cut off after RKE2 made its CA.
func (w *world) interruptBootstrapping(name string) {
	host := w.host(name)
	host.Install.Version, host.Record = liveVersion, &record.Record{Files: map[string]record.File{}, Bootstrapping: true}
	w.settleFiles(w.node(name))
	delete(host.Files, rke2.JoinDropInPath)
	delete(host.Config, "server")
	host.Membership = observe.Membership{Identity: liveCA, Server: true, NodePassword: true}
}

func TestInterruptedBootstrappingGoesOnWhereItBegan(t *testing.T) {
	w := blankWorld(t, "s1", "s2", "s3")
	w.interruptBootstrapping("s2")
	plan := w.expect(converge.Plan, `
		save-token
		found:s2
		download:s1
		install:s1 <- download:s1
		check:s1 <- found:s2 install:s1
		configure:s1 <- save-token
		join:s1 <- check:s1 configure:s1
		await:s1 <- join:s1
		download:s3
		install:s3 <- download:s3
		check:s3 <- install:s3 join:s1
		configure:s3 <- save-token
		join:s3 <- check:s3 configure:s3
		point:s2 <- await:s1 found:s2
		kubeconfig <- found:s2
		datastore <- await:s1 found:s2 join:s3
		healthy <- await:s1 found:s2 join:s3`)
	if got := written(t, plan, "configure:s1", rke2.ConfigPath); !strings.Contains(got, liveTokens.Server) {
		t.Errorf("s1 does not get the token that the bootstrapping began with:\n%s", got)
	}
}

func TestBootstrappingIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		stage func(*world)
		want  []string
	}{
		"while a server is silent": {func(w *world) { w.cut("s3") }, []string{"might hold one", "s3"}},
		"while all are silent":     {func(w *world) { w.cut("s1", "s2", "s3") }, []string{"no server can be reached"}},
		"beside a surviving agent": {func(w *world) {
			w.host("a1").Membership = observe.Membership{Identity: liveCA, NodePassword: true}
		}, []string{"a1 has the CA of cluster 69590970 and a node password", "drover snapshot restore"}},
		"beside a node password": {func(w *world) { w.host("a1").Membership.NodePassword = true }, []string{"a1 has a node password"}},
		"beside snapshots":       {func(w *world) { w.host("s2").Membership.Snapshots = true }, []string{"s2 has etcd snapshots"}},
		"on a server that lost only its etcd data": {func(w *world) {
			w.host("s1").Membership = observe.Membership{Identity: liveCA, Server: true}
		}, []string{"s1 has the CA"}},
		"after its own first run, if another host has been in a cluster": {func(w *world) {
			w.interruptBootstrapping("s1")
			w.host("a1").Membership.NodePassword = true
		}, []string{"a1 has a node password"}},
		"with an even number of members": {func(w *world) { w.add("s4") }, []string{"4 etcd members"}},
		"with a token that names a CA":   {func(w *world) { w.Cluster.Token = "K10" + liveCA.Hash() + "::server:x" }, []string{"full form"}},
		"outside the limit":              {func(w *world) { w.Limit = map[string]bool{"s2": true} }, []string{"leaves out s1"}},
		"at a release that is too old":   {func(w *world) { w.Version.Minor = 31 }, []string{"v1.31.3+rke2r3 is not supported"}},
		"on an unknown architecture":     {func(w *world) { w.host("a1").Facts.Machine = "s390x" }, []string{"a1", "s390x"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := blankWorld(t, "s1", "s2", "s3", "a1")
			c.stage(w)
			w.expectRefusal(converge.Plan, c.want...)
		})
	}
}

func TestWipedFirstServerBootstrapsNothing(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3", "a1")
	w.wipe("s1")
	w.expect(converge.Plan, `
		configure:s2
		configure:s3
		configure:a1
		kubeconfig
		held s1: etcd still lists the member s1-0000abcd, and this host has lost its data. Bring it back with 'drover node replace s1'.`)
}

func TestStoppedSurvivorsAreStartedBesideAWipedServer(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3")
	w.wipe("s1")
	w.kill("s2", "s3")
	w.loseQuorum()
	w.expect(converge.Plan, `
		configure:s2
		start:s2 <- configure:s2
		configure:s3
		start:s3 <- configure:s3
		kubeconfig <- start:s2
		healthy <- start:s2 start:s3
		held s1: etcd is down, so it cannot say whether it knows an earlier s1; run again once it is up`)
}

func TestBlankServersCannotMendALostQuorum(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3")
	w.wipe("s1", "s2")
	w.loseQuorum()
	w.expectRefusal(converge.Plan, "etcd has no quorum", "s1 and s2")
}
