package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/drover-rke2/drover/e2e/harness"
)

// heldWorkload has one pod on a node, and a budget that lets none go.
const heldWorkload = `apiVersion: apps/v1
kind: Deployment
metadata: {name: held}
spec:
  selector: {matchLabels: {app: held}}
  template:
    metadata: {labels: {app: held}}
    spec:
      nodeSelector: {kubernetes.io/hostname: %s}
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      containers: [{name: held, ` + harness.Workload + `}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: keep-one}
spec: {minAvailable: 1, selector: {matchLabels: {app: held}}}
`

// TestUpgrade takes three servers and two agents to the next minor version.
func TestUpgrade(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 3, Agents: 2})
	c.SetGroupVars("all", harness.Vars{"rke2_version": harness.Older})
	c.DroverExits(0, "converge")
	c.Apply(fmt.Sprintf(heldWorkload, "server1"))
	c.Kubectl("wait", "--for=jsonpath={.status.currentHealthy}=1", "pdb/keep-one", "--timeout=2m")
	c.SetGroupVars("all", harness.Vars{"rke2_version": harness.Stable})
	c.Kubectl("cordon", "agent2")
	// The stand-in has no container runtime, so one node gets a crictl that has one of the old release's images.
	c.Sh("agent1", `[ -e `+dataDir+`/bin/crictl ] || { cat >`+dataDir+`/bin/crictl && chmod +x `+dataDir+`/bin/crictl; } <<'END'
#!/bin/sh
[ "$1" = pull ] && echo "$2" >>/run/pulled || echo '{"images": [{"repoTags": ["docker.io/rancher/rke2-images-core:old"]}]}'
END`)

	c.Step("no agent goes ahead of the servers", func(t *testing.T, c *harness.Cluster) {
		refused(t, c, []string{"upgrade", "--limit", "agent1"}, "agent1 would go ahead of server1")
		refused(t, c, []string{"converge"}, "drover upgrade")
	})
	c.Step("a budget blocks, and nothing is left cordoned", func(t *testing.T, c *harness.Cluster) {
		block := "the disruption budget default/keep-one allows no eviction of default/held-"
		mustContain(t, c.DroverExits(0, "upgrade", "--dry-run").Stdout, "the drain of server1 would block: "+block)
		untouched(t, c, func() {
			failed := c.DroverExits(1, "upgrade", "-e", "drain_timeout=2s", "-e", "drain_retries=0")
			mustContain(t, failed.Stderr, "after 2s the node still has default/held-", block)
		})
		cordoned(t, c, "agent2")
		for _, host := range c.Hosts() {
			c.Sh(host, "test -s /var/lib/drover/releases/"+harness.Stable+"/rke2.linux-*.tar.gz")
		}
		mustContain(t, c.Sh("agent1", "cat /run/pulled || CRI_CONFIG_FILE="+dataDir+"/agent/etc/crictl.yaml "+dataDir+"/bin/crictl images"),
			strings.Replace(harness.Stable, "+", "-", 1))
		c.Kubectl("delete", "pdb", "keep-one")
	})
	c.Step("a run that is killed is finished by the next, and no write is lost", upgradesUnderWrites)
	c.Step("there is no way down", func(t *testing.T, c *harness.Cluster) {
		untouched(t, c, func() {
			mustContain(t, c.DroverExits(0, "upgrade", "-o", "json").Stdout, `"tasks": []`)
			refused(t, c, []string{"upgrade", "-e", "rke2_version=" + harness.Older}, "cannot be downgraded")
			c.DroverExits(0, "plan", "--detailed-exitcode")
		})
	})
}

func upgradesUnderWrites(t *testing.T, c *harness.Cluster) {
	stop, written := make(chan struct{}), make(chan []string, 1)
	go func() { written <- writeUntil(t, c, stop) }()
	var acknowledged []string
	func() {
		defer func() { close(stop); acknowledged = <-written }()
		first := c.StartDrover(harness.Options{}, "upgrade")
		first.WaitFor("done  server1: restart rke2-server")
		first.WaitFor("done  server2: install RKE2")
		first.Signal(syscall.SIGKILL)
		first.Wait()
		restartsOnly(t, c, []string{"agent1", "agent2", "server3"}, func() {
			c.DroverExits(0, "playbook", "upgrade-cluster.yml", "-e", "serial=1")
		}, "server1", "server3", "agent1", "agent2")
	}()

	allStored(t, c, acknowledged)
	nowRunning(t, c, threeServers, "agent1", "agent2")
	cordoned(t, c, "agent2")
	if versions := c.Kubectl("get", "nodes", "-o",
		"jsonpath={.items[*].status.nodeInfo.kubeletVersion}"); strings.Count(versions, harness.Stable) != 5 {
		t.Errorf("the kubelets are at %s", versions)
	}
	started := c.StartTimes()
	if order := []string{
		"server1", "server2", "server3", "agent1", "agent2",
	}; !slices.IsSortedFunc(order, func(a, b string) int { return int(started[a] - started[b]) }) {
		t.Errorf("the nodes restarted out of order: %v", started)
	}
	if saved := strings.Join(savedSnapshots(t, c), " "); !strings.Contains(saved, "before-upgrade") {
		t.Errorf("no snapshot from before the upgrade was kept: %s", saved)
	}
}

func allStored(t *testing.T, c *harness.Cluster, acknowledged []string) {
	t.Helper()
	stored := strings.Fields(c.Kubectl("get", "configmaps", "-o", "jsonpath={.items[*].metadata.name}"))
	if lost := slices.DeleteFunc(slices.Clone(acknowledged), func(name string) bool { return slices.Contains(stored, name) }); len(lost) > 0 ||
		len(acknowledged) < 10 {
		t.Errorf("of %d acknowledged writes, these are lost: %v", len(acknowledged), lost)
	}
	t.Logf("%d writes were acknowledged", len(acknowledged))
}

// writeUntil creates ConfigMaps through whichever server takes them, and returns the names that were acknowledged.
// It goes round the servers a few times, since an election in etcd can fail all of them for a moment.
func writeUntil(t *testing.T, c *harness.Cluster, stop <-chan struct{}) (acknowledged []string) {
	const mostRounds = 3
	for server, failures, n := 0, 0, 0; ; n++ {
		select {
		case <-stop:
			return acknowledged
		case <-time.After(200 * time.Millisecond):
		}
		name := fmt.Sprintf("write-%d", n)
		result, err := c.Try(threeServers[server],
			`cd `+dataDir+`/server/tls && curl -fsS -m 10 -o /dev/null --cacert server-ca.crt --cert client-admin.crt --key client-admin.key `+
				`-H 'Content-Type: application/json' -d '{"metadata": {"name": "`+name+
				`"}}' https://127.0.0.1:6443/api/v1/namespaces/default/configmaps`)
		if err == nil && result.Code == 0 {
			acknowledged, failures = append(acknowledged, name), 0
			continue
		}
		if server, failures = (server+1)%len(threeServers), failures+1; failures == mostRounds*len(threeServers) {
			t.Errorf("no server takes writes: %v %s", err, result.Stderr)
		}
	}
}

// cordoned requires that just these Nodes are cordoned.
func cordoned(t *testing.T, c *harness.Cluster, nodes ...string) {
	t.Helper()
	got := strings.Fields(c.Kubectl("get", "nodes", "-o", "jsonpath={.items[?(@.spec.unschedulable)].metadata.name}"))
	if !slices.Equal(got, nodes) {
		t.Errorf("cordoned: %v, want %v", got, nodes)
	}
}

// keepsToItsOwnCordons upgrades server1 and agent1.
func keepsToItsOwnCordons(t *testing.T, c *harness.Cluster) {
	c.SetGroupVars("all", harness.Vars{"rke2_version": harness.Stable})
	c.Apply(fmt.Sprintf(heldWorkload, "server1"))
	c.Kubectl("wait", "--for=jsonpath={.status.currentHealthy}=1", "pdb/keep-one", "--timeout=2m")
	pod := c.Kubectl("get", "pods", "-o", "name")
	refused(t, c, []string{"upgrade", "-e", "upgrade_node_confirm=true"}, "need a terminal")

	interrupted := c.StartDrover(harness.Options{}, "upgrade")
	c.Kubectl("wait", "--for=jsonpath={.spec.unschedulable}=true", "node/server1", "--timeout=2m")
	interrupted.Signal(syscall.SIGINT)
	awaitExit(t, interrupted, 130)
	cordoned(t, c)

	// drover's mark has outlived its cordon, and must not claim the one that someone has set since.
	c.Kubectl("annotate", "node", "agent1", "drover-rke2.github.io/cordoned-for=upgrade")
	c.Kubectl("cordon", "agent1")
	c.SetGroupVars("all", harness.Vars{
		"upgrade_node_confirm": true, "upgrade_node_always_cordon": true, "drain_timeout": "1s", "drain_retries": 0,
		"drain_fallback_enabled": true,
	})
	run := startAtTerminal(t, c, "upgrade")
	run.answer("Go ahead? (yes/no)", "yes")
	run.answer("Ready to upgrade server1? (yes/no)", "yes")
	run.answer("Ready to upgrade agent1? (yes/no)", "yes")
	awaitExit(t, run.Process, 0)
	cordoned(t, c, "agent1")
	if strings.Contains(c.Kubectl("get", "pods", "-o", "name"), pod) {
		t.Errorf("the fallback did not delete %s", pod)
	}
}
