package tasks

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/converge"
)

func stacked(t *testing.T) *world { return liveWorld(t, "s1", "s2", "s3", "a1", "a2") }

func TestConvergedClusterGivesAnEmptyPlan(t *testing.T) {
	for _, hosts := range [][]string{{"s1"}, {"s1", "s2", "s3", "a1"}, {"c1", "e1", "e2", "e3", "a1"}} {
		liveWorld(t, hosts...).expect(converge.Plan, "")
	}
}

func TestChangeRestartsOnlyTheNodeItAffects(t *testing.T) {
	w := stacked(t)
	w.node("a2").Kubelet = map[string]any{"maxPods": 200}
	w.expect(converge.Plan, `
		configure:a2
		restart:a2 <- configure:a2
		healthy <- restart:a2`)
}

func TestServersRestartOneAtATimeAndBeforeAgents(t *testing.T) {
	w := stacked(t)
	w.configure("debug", true, "s1", "s2", "s3", "a1")
	w.expect(converge.Plan, `
		check:s1
		configure:s1 <- check:s1
		restart:s1 <- configure:s1
		check:s2 <- restart:s1
		configure:s2 <- check:s2
		restart:s2 <- configure:s2
		check:s3 <- restart:s2
		configure:s3 <- check:s3
		restart:s3 <- configure:s3
		configure:a1 <- restart:s1 restart:s3
		restart:a1 <- configure:a1
		healthy <- restart:a1 restart:s1 restart:s2 restart:s3`)
}

func TestRestartOfTheOnlyServerIsAnnounced(t *testing.T) {
	w := liveWorld(t, "s1")
	w.configure("debug", true)
	w.expect(converge.Plan, `
		configure:s1
		restart:s1 <- configure:s1
		healthy <- restart:s1
		note: etcd has 1 member, so it can lose quorum during a server's restart, and the API with it; workloads keep running`)
}

func TestOwedRestartHappensThoughTheFilesAreRight(t *testing.T) {
	w := stacked(t)
	w.host("s2").Record.RestartPending = []string{"config.yaml changes"}
	w.expect(converge.Plan, `
		check:s2
		restart:s2 <- check:s2
		healthy <- restart:s2`)
}

func TestUnwellServerRestartsFirst(t *testing.T) {
	w := stacked(t)
	w.configure("debug", true)
	w.host("s3").API = observe.Health{}
	w.expect(converge.Plan, `
		check:s3
		configure:s3 <- check:s3
		restart:s3 <- configure:s3
		check:s1 <- restart:s3
		configure:s1 <- check:s1
		restart:s1 <- configure:s1
		check:s2 <- restart:s1
		configure:s2 <- check:s2
		restart:s2 <- configure:s2
		healthy <- restart:s1 restart:s2 restart:s3`)
}

func TestChangesThatOweNoRestart(t *testing.T) {
	w := stacked(t)
	w.node("a1").Labels = map[string]string{"tier": "web"}
	w.node("a2").Taints = []spec.Taint{{Key: "gpu", Effect: "NoSchedule"}}
	w.Cluster.Manifests = []rke2.File{{Path: "rke2-coredns-config.yaml", Mode: 0o600, Content: []byte("kind: HelmChartConfig\n")}}
	w.expect(converge.Plan, `
		manifests:s1
		manifests:s2
		manifests:s3
		configure:a2
		label:a1
		label:a2
		healthy <- manifests:s1 manifests:s2 manifests:s3`)
}

func TestNewNodesRestartNoOther(t *testing.T) {
	w := liveWorld(t, "s1", "a1")
	w.add("s2", "s3", "a2")
	w.expect(converge.Plan, `
		download:s2
		install:s2 <- download:s2
		check:s2 <- install:s2
		configure:s2
		join:s2 <- check:s2 configure:s2
		await:s2 <- join:s2
		download:s3
		install:s3 <- download:s3
		check:s3 <- install:s3 join:s2
		configure:s3
		join:s3 <- check:s3 configure:s3
		point:s1 <- await:s2
		download:a2
		install:a2 <- download:a2
		configure:a2
		join:a2 <- configure:a2 install:a2
		datastore <- await:s2 join:s3
		healthy <- await:s2 join:a2 join:s3`)
}

func TestServersStartTogetherAfterAnOutage(t *testing.T) {
	w := stacked(t)
	w.kill("s1", "s2", "s3")
	w.loseQuorum()
	if plan := w.expect(converge.Plan, `
		start:s1
		start:s2
		start:s3
		healthy <- start:s1 start:s2 start:s3`); plan.Together != 3 {
		t.Errorf("%d tasks may run together, want 3", plan.Together)
	}
}

func TestUnreachableAgentDoesNotStopTheOthers(t *testing.T) {
	w := stacked(t)
	w.configure("debug", true, "a1", "a2")
	w.cut("a1")
	w.expect(converge.Plan, `
		configure:a2
		restart:a2 <- configure:a2
		healthy <- restart:a2
		held a1: unreachable`)
}

func TestUnreachableServerStopsWhatCouldCostQuorum(t *testing.T) {
	w := stacked(t)
	w.add("s4")
	w.configure("debug", true, "s1", "s2", "a1")
	w.cut("s3")
	w.expect(converge.Plan, `
		configure:a1
		restart:a1 <- configure:a1
		healthy <- restart:a1
		held s3: unreachable
		held s1: it needs to restart, which could cost quorum while s3 does not answer
		held s2: it needs to restart, which could cost quorum while s3 does not answer
		held s4: it needs to join, which could cost quorum while s3 does not answer`)
}

func TestLimitLeavesTheOthersAlone(t *testing.T) {
	w := stacked(t)
	w.configure("debug", true, "s1", "s2", "s3", "a1", "a2")
	w.Limit = map[string]bool{"a2": true}
	delete(w.State.Hosts, "a1")
	w.expect(converge.Plan, `
		configure:a2
		restart:a2 <- configure:a2
		healthy <- restart:a2`)
}

func TestWhatTheInventoryLacksIsReportedAndKept(t *testing.T) {
	w := stacked(t)
	w.State.Nodes["old"] = kube.Node{Name: "old"}
	w.State.Members = append(w.State.Members, etcd.Member{ID: 99, Name: "old-0000abcd"})
	w.configure("debug", true, "s1")
	w.expect(converge.Plan, `
		held s1: it needs to restart, which could cost quorum while etcd lists old-0000abcd, which is not in the inventory and so cannot \
			be checked
		note: the cluster has Nodes that the inventory lacks, which converge leaves alone: old; 'drover node remove --dead' takes them out`)
}

func TestDeletionsAreGated(t *testing.T) {
	w := blankWorld(t, "s1")
	w.Cluster.Manifests = []rke2.File{{Path: "kube-vip.yaml", Mode: 0o600, Content: []byte("kind: DaemonSet\nmetadata: {name: kube-vip}\n")}}
	w.settle()
	w.Cluster.Manifests = nil
	w.configure("disable", []string{"rke2-metrics-server"})
	w.expect(converge.Plan, `
		manifests:s1 !prune:kube-vip
		configure:s1 <- manifests:s1 !prune:rke2-metrics-server
		restart:s1 <- configure:s1
		healthy <- manifests:s1 restart:s1
		note: etcd has 1 member, so it can lose quorum during a server's restart, and the API with it; workloads keep running`)
}

func TestStepsSelectTasks(t *testing.T) {
	w := blankWorld(t, "s1", "a1")
	w.Steps = func(step spec.Step) bool { return step == spec.StepDownload }
	w.expect(converge.Plan, `
		download:s1
		download:a1`)

	w.Steps = func(step spec.Step) bool { return step != spec.StepDownload }
	w.expectRefusal(converge.Plan, "s1 cannot start without the step download")
}

func TestChangesThatAreRefused(t *testing.T) {
	for name, c := range map[string]struct {
		stage func(*world)
		want  []string
	}{
		"pod range": {
			func(w *world) { w.configure("cluster-cidr", "10.1.0.0/16") }, []string{"kube_pods_subnet", "from 10.233.64.0/18 to 10.1.0.0/16"},
		},
		"service range": {func(w *world) { w.configure("service-cidr", "10.2.0.0/16") }, []string{"kube_service_addresses", "from 10.43.0.0/16"}},
		"CNI":           {func(w *world) { w.configure("cni", "cilium") }, []string{"from calico to cilium"}},
		"domain":        {func(w *world) { w.configure("cluster-domain", "x.example") }, []string{"from cluster.local to x.example"}},
		"CNI, though the files were edited to match": {func(w *world) {
			w.configure("cni", "cilium")
			for _, n := range w.Cluster.Servers() {
				w.settleFiles(n)
			}
		}, []string{"from calico to cilium"}},
		"agent to server": {
			func(w *world) { w.node("a1").Role = w.node("s1").Role }, []string{"a1: its role cannot change from agent to server"},
		},
		"server to agent":     {func(w *world) { w.node("s3").Role = rke2.Role{} }, []string{"s3: its role cannot change from server to agent"}},
		"server to etcd-only": {func(w *world) { w.node("s3").Role.ControlPlane = false }, []string{"from server to etcd-only"}},
		"node name":           {func(w *world) { w.node("a1").Name = "other" }, []string{"node name cannot change from a1 to other"}},
		"data folder":         {func(w *world) { w.node("a1").DataDir = "/data" }, []string{"data folder cannot change"}},
		"etcd address": {
			func(w *world) { w.node("s2").IPs[0] = netip.MustParseAddr("192.0.2.99") }, []string{"from 192.0.2.2 to 192.0.2.99"},
		},
		"version": {func(w *world) {
			w.Cluster.Release.Version = rke2.Version{Major: 1, Minor: 35, Revision: 1}
		}, []string{"v1.35.0+rke2r1", "drover upgrade"}},
		"a node's version": {func(w *world) { w.host("a2").Install.Version.Patch = 9 }, []string{"a2 has v1.34.9"}},
		"token":            {func(w *world) { w.Cluster.Token = "another" }, []string{"rke2_token differs"}},
		"agent token":      {func(w *world) { w.Cluster.AgentToken = "another" }, []string{"rke2_agent_token differs"}},
		"two CAs": {
			func(w *world) { w.host("s3").Membership.Identity = otherCA }, []string{"s1 and s2 in cluster 69590970; s3 in cluster b2b2b2b2"},
		},
		"two etcd clusters": {func(w *world) { w.host("s3").Members = []etcd.Member{{ID: 99}} }, []string{"not members of one etcd"}},
		"another's agent":   {func(w *world) { w.host("a1").Membership.Identity = otherCA }, []string{"a1 belongs to cluster b2b2b2b2"}},
		"overriding drop-in": {func(w *world) {
			const path = rke2.ConfigDropInDir + "/99-mine.yaml"
			w.host("s2").ForeignDropIns, w.host("s2").Files[path] = []string{path}, observe.File{Content: []byte("cni: none\n")}
		}, []string{"99-mine.yaml overrides cni"}},
		"several at once": {func(w *world) {
			w.configure("cni", "cilium")
			w.Cluster.Token = "another"
		}, []string{"cilium", "rke2_token"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := stacked(t)
			c.stage(w)
			w.expectRefusal(converge.Plan, c.want...)
		})
	}
}

func TestHealthNamesEachProblem(t *testing.T) {
	w := stacked(t)
	judge := func() cluster.HealthReport { return w.View().Health(w.Local, func(text string) string { return text }) }
	if report := judge(); !report.Healthy || report.Etcd.Healthy != 3 || report.ClusterID != "69590970" {
		t.Fatalf("a sound cluster: %+v", report)
	}
	w.cut("a1")
	w.kill("s3")
	w.State.Nodes["a2"] = kube.Node{Reason: "no CNI"}
	want := []string{
		"s3: rke2-server is inactive; see 'journalctl -u rke2-server' there", "a1: unreachable", "a2: its Node is not Ready: no CNI",
	}
	if report := judge(); report.Healthy || !report.Etcd.Quorum || report.Etcd.Healthy != 2 || !slices.Equal(report.Problems, want) {
		t.Errorf("got %+v, etcd %+v", report, report.Etcd)
	}
	w.kill("s2")
	w.loseQuorum()
	if report := judge(); report.Etcd.Quorum || report.Problems[0] != "etcd has no quorum: it needs 2 of its 3 voters" {
		t.Errorf("got %+v, etcd %+v", report, report.Etcd)
	}
}

func TestNoWipeIsAdvisedInARotationOfTheCA(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3", "a1")
	w.host("s1").Membership.Identity = otherCA
	w.expectRefusal(converge.Plan, "wipe none: restart rke2-server")
	w.host("s2").Membership.Identity, w.host("s3").Membership.Identity, w.Cluster.ID = otherCA, otherCA, otherCA.ID()
	w.expectRefusal(converge.Plan, "a1 belongs to cluster 69590970", "restart rke2-agent")
}
