package tasks

import (
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/node"
	"github.com/drover-rke2/drover/tasks/plan"
)

func remove(names ...string) func(plan.Input) (*plan.Plan, error) {
	return node.Removal{Names: names}.Plan
}

func removeDead(names ...string) func(plan.Input) (*plan.Plan, error) {
	return node.Removal{Names: names, Dead: true}.Plan
}

// drop takes hosts out of the inventory. The cluster still remembers them.
func (w *world) drop(hosts ...string) {
	w.Cluster.Nodes = slices.DeleteFunc(w.Cluster.Nodes, func(n *spec.Node) bool { return slices.Contains(hosts, n.Host) })
	for _, host := range hosts {
		delete(w.State.Hosts, host)
	}
}

// forget takes a name out of the cluster, and leaves its host as it is.
func (w *world) forget(name string) {
	delete(w.State.Nodes, name)
	delete(w.State.NodePasswords, name)
	w.dropMember(name)
}

func (w *world) dropMember(name string) {
	w.State.Members = slices.DeleteFunc(slices.Clone(w.State.Members), func(m etcd.Member) bool { return m.NodeName() == name })
}

func (w *world) editNode(name string, edit func(*kube.Node)) {
	object := w.State.Nodes[name]
	edit(&object)
	w.State.Nodes[name] = object
}

func (w *world) limit(hosts ...string) {
	w.Limit = map[string]bool{}
	for _, host := range hosts {
		w.Limit[host] = true
	}
}

func expectLoss(t *testing.T, p *plan.Plan, texts ...string) {
	t.Helper()
	graph, _ := p.Graph(&action.Env{})
	var losses string
	for _, gate := range graph.Gates() {
		losses += gate.Loss + "\n"
	}
	for _, text := range texts {
		if !strings.Contains(losses, text) {
			t.Errorf("the gates lack %q:\n%s", text, losses)
		}
	}
}

func TestAgentsLeaveTogetherWithoutASnapshot(t *testing.T) {
	w := stacked(t)
	w.Cluster.Operations.Removal.Ungraceful = true
	w.State.Blocks = map[string][]kube.Block{"a2": {{Budget: "shop/db", Pods: []string{"shop/db-0"}}}}
	w.expect(remove("a1", "a2", "a1"), `
		drain:a1 !remove:a1
		uninstall:a1 <- drain:a1 !remove:a1
		delete-node:a1 <- uninstall:a1 !remove:a1
		drain:a2 !remove:a2
		uninstall:a2 <- drain:a2 !remove:a2
		delete-node:a2 <- uninstall:a2 !remove:a2
		note: the drain of a2 would block: the disruption budget shop/db allows no eviction of shop/db-0
		note: take a1 and a2 out of the inventory's role groups afterwards, or converge will join it again`)
}

func TestTheFirstServerLeavesAndTheRestStopPointingAtIt(t *testing.T) {
	w := stacked(t)
	w.Cluster.Endpoint.ExternalBalancer = true
	w.cut("a2")
	plan := w.expect(remove("s1"), `
		snapshot:s2
		point:s2 <- snapshot:s2
		point:s3 <- snapshot:s2
		point:a1 <- snapshot:s2
		kubeconfig <- point:a1 point:s2 point:s3
		drain:s1 <- point:a1 point:s2 point:s3 !remove:s1
		volumes:s1 <- drain:s1
		leave:s1 <- volumes:s1 !remove:s1
		uninstall:s1 <- leave:s1 !remove:s1
		delete-node:s1 <- uninstall:s1 !remove:s1
		note: a2 did not answer, and may go on naming a server that has left; run 'drover converge' once it is back
		note: etcd will have 2 voters, which survive no more failures than 1 would
		note: take s1 out of the inventory's role groups afterwards, or converge will join it again`)
	for task, want := range map[string]string{"point:s2": "192.0.2.3:", "point:s3": "192.0.2.2:", "point:a1": "192.0.2.2:"} {
		if got := written(t, plan, task, rke2.JoinDropInPath); !strings.Contains(got, want) {
			t.Errorf("%s writes %q", task, got)
		}
	}
	expectLoss(t, plan, "etcd's member s1-0000abcd", "its local snapshots", "Take s1 out of the balancer")
}

func TestADeadServerLeavesBeforeAHealthyOne(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3")
	w.cut("s3")
	plan := w.expect(removeDead("s2", "s3"), `
		snapshot:s1
		point:s1 <- snapshot:s1
		leave:s3 <- point:s1 !remove:s3
		delete-node:s3 <- leave:s3 !remove:s3
		drain:s2 <- delete-node:s3 !remove:s2
		volumes:s2 <- drain:s2
		leave:s2 <- volumes:s2 !remove:s2
		uninstall:s2 <- leave:s2 !remove:s2
		delete-node:s2 <- uninstall:s2 !remove:s2
		note: take s3 and s2 out of the inventory's role groups afterwards, or converge will join it again`)
	expectLoss(t, plan, "s3 itself is not touched", "It is not drained")
}

func TestAMemberWithoutANodeIsRemovedByNameOrAddress(t *testing.T) {
	w := stacked(t)
	w.State.Members = append(w.State.Members,
		etcd.Member{ID: 8, Name: "old-1234abcd", Learner: true}, etcd.Member{ID: 9, PeerURLs: []string{"https://192.0.2.77:2380"}, Learner: true})
	w.expect(removeDead("old", "192.0.2.77"), `
		leave:old !remove:old
		delete-node:old <- leave:old !remove:old
		leave:192.0.2.77 <- delete-node:old !remove:192.0.2.77
		delete-node:192.0.2.77 <- leave:192.0.2.77 !remove:192.0.2.77`)
}

func TestAnInterruptedRemovalIsFinished(t *testing.T) {
	const advice = "\nnote: take s3 out of the inventory's role groups afterwards, or converge will join it again"
	w := stacked(t)
	w.kill("s3")
	w.dropMember("s3")
	w.expect(remove("s3"), `
		drain:s3 !remove:s3
		uninstall:s3 <- drain:s3 !remove:s3
		delete-node:s3 <- uninstall:s3 !remove:s3`+advice)
	w.wipe("s3")
	delete(w.State.Nodes, "s3")
	w.expect(remove("s3"), "delete-node:s3 !remove:s3"+advice)
	w.forget("s3")
	w.expect(remove("s3"), "note: s3 is not in the cluster"+advice)
}

func TestAHostThatMustNotBeContactedIsStillDrained(t *testing.T) {
	w := stacked(t)
	delete(w.State.Hosts, "a1")
	w.expect(removeDead("a1"), `
		drain:a1 !remove:a1
		volumes:a1 <- drain:a1
		delete-node:a1 <- volumes:a1 !remove:a1
		note: take a1 out of the inventory's role groups afterwards, or converge will join it again`)
}

func TestRemovalsThatAreRefused(t *testing.T) {
	five := []string{"s1", "s2", "s3", "s4", "s5", "a1"}
	for name, c := range map[string]struct {
		hosts   []string
		stage   func(*world)
		planner func(plan.Input) (*plan.Plan, error)
		want    string
	}{
		"the last server":      {[]string{"s1", "a1"}, nil, remove("s1"), "last server"},
		"all servers":          {five[:3], nil, remove("s1", "s2", "s3"), "last server"},
		"the last but a blank": {five[:1], func(w *world) { w.add("s2") }, remove("s1"), "last server"},
		"the last API server":  {[]string{"e1", "e2", "e3", "c1"}, nil, remove("c1"), "last API server"},
		"the last ready API": {
			[]string{"e1", "c1", "c2"}, func(w *world) { w.kill("c2") }, remove("c1"), "none of the API servers that would stay is ready",
		},
		"one of three is down": {
			five[:3], func(w *world) { w.kill("s3") }, remove("s1"), "without s1, etcd would have 1 healthy of 2 voters, and it needs 2",
		},
		"the second of two": {
			five, func(w *world) { w.cut("s4") }, remove("s1", "s2", "s3"), "without s3, etcd would have 1 healthy of 2 voters",
		},
		"an unknown voter":     {five[:3], func(w *world) { w.drop("s3") }, remove("s1"), "Not known to be healthy: s3-0000abcd"},
		"no quorum":            {five[:3], func(w *world) { w.cut("s2", "s3"); w.loseQuorum() }, removeDead("s2"), "etcd has no quorum"},
		"unreachable":          {five, func(w *world) { w.cut("a1") }, remove("a1"), "add --dead"},
		"not in the inventory": {five, func(w *world) { w.drop("a1") }, remove("a1"), "add --dead if the host is gone"},
		"a slip of the pen":    {five, nil, removeDead("a7"), "neither the inventory's role groups nor the cluster have a7"},
		"another cluster's": {
			five, func(w *world) { w.host("a1").Membership.Identity = otherCA }, remove("a1"), "a1 belongs to cluster b2b2b2b2",
		},
		"another host's address": {five, func(w *world) { w.State.Hosts["a1"] = w.host("s2") }, remove("a1"), "runs as the node s2"},
		"no snapshot": {five[:3], func(w *world) {
			w.host("s2").Units[rke2.ServerUnit], w.host("s3").Units[rke2.ServerUnit] = observe.Unit{
				State: "inactive",
			}, observe.Unit{State: "inactive"}
		}, remove("s1"), "no snapshot can be taken"},
	} {
		t.Run(name, func(t *testing.T) {
			w := liveWorld(t, c.hosts...)
			if c.stage != nil {
				c.stage(w)
			}
			w.expectRefusal(c.planner, c.want)
		})
	}
}
