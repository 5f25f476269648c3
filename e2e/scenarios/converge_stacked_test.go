package scenarios

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
	"github.com/drover-rke2/drover/e2e/lab"
)

var threeServers = []string{"server1", "server2", "server3"}

// TestConvergeStacked follows three servers and two agents through a cluster's life.
// KUBESPRAY_GROUP_VARS may name the group_vars of Kubespray's own sample, to use in place of the look-alike.
func TestConvergeStacked(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 3, Agents: 2})
	vars := os.DirFS(cmp.Or(os.Getenv("KUBESPRAY_GROUP_VARS"), "testdata/kubespray-like"))
	if err := os.CopyFS(filepath.Join(c.Inventory(), "group_vars"), vars); err != nil {
		t.Fatal(err)
	}
	c.SetHostVars("agent2", harness.Vars{
		"node_labels": harness.Vars{"node-role.kubernetes.io/ingress": "true"}, "node_taints": []string{"edge=yes:NoSchedule"},
	})

	c.Step("plan changes nothing", planOnBlankHosts)
	c.Step("no bootstrapping while a server is silent", func(t *testing.T, c *harness.Cluster) {
		c.Sh("server3", "systemctl stop ssh.service")
		untouched(t, c, func() { refused(t, c, []string{"converge"}, "server3") }, "server1", "server2", "agent1")
		c.Sh("server3", "systemctl start ssh.service")
	})
	c.Step("converge builds the cluster", buildsTheCluster)
	c.Step("every node checked the CA of the cluster that this run bootstrapped", func(t *testing.T, c *harness.Cluster) {
		joinedPinned(t, c, c.Hosts()...)
	})
	c.Step("a second run writes and restarts nothing", func(t *testing.T, c *harness.Cluster) {
		untouched(t, c, func() {
			mustContain(t, c.DroverExits(0, "converge", "-o", "json").Stdout, `"changed": false`, `"tasks": []`)
			c.DroverExits(0, "plan", "--detailed-exitcode")
			c.DroverExits(0, "health")
		})
	})
	c.Step("what is fixed cannot change", refusesFixedChanges)
	c.Step("a change restarts only the node it affects", func(t *testing.T, c *harness.Cluster) {
		c.SetHostVars("agent1", harness.Vars{"kubelet_max_pods": 123})
		mustContain(t, c.DroverExits(2, "plan", "--detailed-exitcode").Stdout, "+maxPods: 123", "restart 1 host: agent1",
			"from kubelet_max_pods (")
		restartsOnly(t, c, []string{"agent1"}, func() { c.DroverExits(0, "converge") })
		mustContain(t, c.Kubectl("get", "node", "agent1", "-o", "jsonpath={.status.capacity.pods}"), "123")
	})
	c.Step("servers restart in turn, and a pending restart is made up for", restartsServersInTurn)
	c.Step("no server restarts while another is silent", func(t *testing.T, c *harness.Cluster) {
		c.Sh("server3", "systemctl stop ssh.service")
		restartsOnly(t, c, nil, func() {
			result := c.DroverExits(1, "converge", "-e", `{"rke2_server_config": {"etcd-snapshot-name": "other"}}`)
			mustContain(t, result.Stderr, "server1 was left out", "server3 was left out")
		}, "server1", "server2")
		c.Sh("server3", "systemctl start ssh.service")
	})
	c.Step("an agent that is down does not stop the others", func(t *testing.T, c *harness.Cluster) {
		c.Sh("agent1", "systemctl stop ssh.service")
		c.Sh("agent2", "systemctl stop rke2-agent")
		mustContain(t, c.DroverExits(1, "health").Stdout, "agent1: unreachable", "rke2-agent is inactive")
		mustContain(t, c.DroverExits(1, "converge").Stderr, "agent1 was left out")
		c.Sh("agent2", "systemctl is-active rke2-agent")
		c.Sh("agent1", "systemctl start ssh.service")
	})
	c.Step("the first server is wiped, and there is still one cluster", func(t *testing.T, c *harness.Cluster) {
		hashes := c.CAHashes("server2", "server3")
		c.Do(harness.Wipe, "server1")
		c.AwaitLeader("server2", "server3")
		untouched(t, c, func() { mustContain(t, c.DroverExits(1, "converge").Stderr, "drover node replace server1") }, "server1")
		if now := c.CAHashes(threeServers...); now["server1"] != "" || now["server2"] != hashes["server2"] ||
			now["server3"] != hashes["server2"] {
			t.Errorf("the CAs were %v and are %v", hashes, now)
		}
		if err := harness.Exactly(threeServers...)(c.Voters("server2")); err != nil {
			t.Error(err)
		}
	})
	c.Step("stopped survivors are started together, and the blank server still bootstraps nothing", func(t *testing.T, c *harness.Cluster) {
		c.Sh("server2", "rke2-killall.sh")
		c.Sh("server3", "rke2-killall.sh")
		mustContain(t, c.DroverExits(1, "health").Stdout, "no quorum")
		untouched(t, c, func() { c.DroverExits(1, "converge", "-f", "1") }, "server1")
		mustContain(t, c.Kubectl("get", "--raw", "/readyz"), "ok")
	})
	c.Step("blank servers beside surviving agents are refused", func(t *testing.T, c *harness.Cluster) {
		c.Do(harness.Wipe, "server2", "server3")
		untouched(t, c, func() {
			refused(t, c, []string{"converge"}, "agent1", "restore")
			refused(t, c, []string{"converge", "--limit", "kube_control_plane"}, "agent1", "restore")
		})
	})
}

func planOnBlankHosts(t *testing.T, c *harness.Cluster) {
	untouched(t, c, func() {
		mustContain(t, c.DroverExits(0, "id").Stdout, "blank\n")
		mustContain(t, c.DroverExits(2, "plan", "-v", "--detailed-exitcode").Stdout, "bootstrap the cluster", "+token: ********")
		mustContain(t, c.DroverExits(0, "plan", "-o", "dot").Stdout, `"join:server2" -> "check:server3"`)
		mustContain(t, c.DroverExits(0, "plan", "-v", "-o", "markdown").Stdout, "```diff")
		var plan struct{ Tasks []struct{ ID string } }
		if err := json.Unmarshal([]byte(c.DroverExits(0, "converge", "--dry-run", "-o", "json").Stdout), &plan); err != nil ||
			len(plan.Tasks) == 0 {
			t.Errorf("the plan has %d tasks: %v", len(plan.Tasks), err)
		}
	})
	if _, err := os.Stat(filepath.Join(c.Inventory(), "credentials")); err == nil {
		t.Error("planning wrote credentials")
	}
}

func buildsTheCluster(t *testing.T, c *harness.Cluster) {
	proxyMode := "ipvs"
	if harness.Real && !lab.HasIPVS() {
		proxyMode = "iptables"
	}
	output := c.DroverExits(0, "converge").Output()
	nowRunning(t, c, threeServers, "agent1", "agent2")
	for _, server := range threeServers {
		mustContain(t, c.Sh(server, "cat "+configPath), "10.233.64.0/18", "10.233.0.0/18", c.CNI("calico"))
		if !harness.Real { // a folder of real releases need not have the cache's image
			mustContain(t, c.Sh(server, "cat "+dataDir+"/server/manifests/rke2-coredns-config.yaml"), "nodelocal", "169.254.25.10")
		}
		mustContain(t, c.Sh(server, "cat "+configPath+".d/*"), ":9345")
	}
	for _, host := range c.Hosts() {
		mustContain(t, c.Sh(host, "stat -c %a "+configPath+"; cat "+configPath), "600\n", "proxy-mode="+proxyMode)
		c.Sh(host, `! grep -q ^/ /proc/swaps && ! grep -q '^/.*swap' /etc/fstab && grep -q 1 /proc/sys/net/ipv4/ip_forward`)
		c.Sh(host, "[ "+proxyMode+" != ipvs ] || lsmod | grep -q ^ip_vs")
	}
	mustContain(t, c.Kubectl("get", "node", "agent2", "-o", "json"), `"node-role.kubernetes.io/ingress": "true"`, `"key": "edge"`)
	mustContain(t, c.Kubectl("get", "node", "server2", "-o", "jsonpath={.spec.taints}"), "node-role.kubernetes.io/control-plane")
	mustContain(t, c.DroverExits(0, "id").Stdout, c.CAHashes("server1")["server1"][:8]+"\n")

	token := strings.TrimSpace(privateFile(t, c, "credentials/rke2_token"))
	mustContain(t, c.Sh("server3", "cat "+dataDir+"/server/token"), ":"+token)
	if strings.Contains(output, token) {
		t.Error("converge printed the token")
	}
	for _, kubeconfig := range []string{privateFile(t, c, "artifacts/admin.conf"), c.DroverExits(0, "kubeconfig").Stdout} {
		c.WriteFile("agent1", "/tmp/admin.conf", kubeconfig)
		mustContain(t, c.Sh("agent1", dataDir+"/bin/kubectl --kubeconfig /tmp/admin.conf get nodes"), "agent2")
	}
}

// privateFile reads a file beside the inventory that only its owner may read.
func privateFile(t *testing.T, c *harness.Cluster, name string) string {
	t.Helper()
	path := filepath.Join(c.Inventory(), name)
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("%s: %v, %v", name, info, err)
	}
	return string(content)
}

func refusesFixedChanges(t *testing.T, c *harness.Cluster) {
	untouched(t, c, func() {
		for variable, want := range map[string]string{
			"kube_pods_subnet=10.99.0.0/16":       "10.233.64.0/18",
			"kube_service_addresses=10.98.0.0/16": "10.233.0.0/18",
			"kube_network_plugin=cilium":          c.CNI("calico"),
			"cluster_name=other.example":          "cluster.local",
			"rke2_version=" + harness.Older:       "drover upgrade",
			"rke2_token=not-the-live-one":         "rke2_token differs",
		} {
			refused(t, c, []string{"converge", "-e", variable}, want)
		}
		c.SetGroups("agent1", "kube_control_plane", "etcd")
		refused(t, c, []string{"converge"}, "agent1: its role cannot change")
		c.SetGroups("agent1", "kube_node")
	})
}

// restartsServersInTurn has systemd refuse server2's restart, which ends the run between its new files and their use.
func restartsServersInTurn(t *testing.T, c *harness.Cluster) {
	const obstacle = "/run/systemd/system/rke2-server.service.d/refuse.conf"
	c.WriteFile("server2", obstacle, "[Unit]\nRefuseManualStop=yes\n")
	c.Sh("server2", "systemctl daemon-reload")
	c.SetGroupVars("all", harness.Vars{"rke2_server_config": harness.Vars{"etcd-snapshot-name": "renamed"}})
	untouched(t, c, func() {
		restartsOnly(t, c, []string{"server1"}, func() { c.DroverExits(1, "converge") })
	}, "server3")
	mustContain(t, c.Sh("server2", "cat "+configPath), "renamed")

	c.Sh("server2", "rm "+obstacle+" && systemctl daemon-reload")
	restartsOnly(t, c, []string{"server2", "server3"}, func() { c.DroverExits(0, "converge") })
	for _, server := range threeServers {
		mustContain(t, runningArgs(c, server), "renamed")
	}
	// The lab's nodes share one monotonic clock.
	moment := func(host, property string) int {
		microseconds, err := strconv.Atoi(c.Sh(host, "systemctl show --value -p "+property+"TimestampMonotonic rke2-server"))
		if err != nil {
			t.Fatal(err)
		}
		return microseconds
	}
	if up, down := moment("server2", "ActiveEnter"), moment("server3", "ActiveExit"); down < up {
		t.Errorf("server3 went down %d µs before server2 was back", up-down)
	}
}
