package scenarios

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

// addressed gives the servers addresses beside those that SSH uses, and takes them away again.
type addressed map[string]string

// move leaves a server as a reboot with another address would: RKE2 starts, and its files name the old one.
func (a addressed) move(c *harness.Cluster, host string, step byte) {
	own := c.Address(host)
	next := netip.MustParseAddr(own).As4()
	next[3] += step
	old, address := a[host], netip.AddrFrom4(next).String()
	script := "set -e; set -- $(ip -o -4 address show to " + own + "); link=$2 length=${4#*/}\n"
	// etcd accepts a peer only from the address in its certificate.
	script += "ip address add " + address + "/$length dev $link\n" +
		"ip route replace $(ip route show dev $link scope link | head -n 1 | cut -d ' ' -f 1) dev $link src " + address + "\n"
	if old != "" {
		script += "rke2-killall.sh >/dev/null 2>&1; ip address del " + old + "/$length dev $link; systemctl --no-block start rke2-server"
	}
	c.Sh(host, script)
	a[host] = address
}

func (a addressed) tell(c *harness.Cluster, hosts ...string) {
	for _, host := range hosts {
		c.SetHostVars(host, harness.Vars{"ip": a[host]})
	}
}

// inUse requires that etcd, the certificates, the agent and the kubeconfig have the servers' present addresses.
func (a addressed) inUse(t *testing.T, c *harness.Cluster, servers ...string) {
	t.Helper()
	nowRunning(t, c, servers, "agent1")
	joins, kubeconfig := c.Sh("agent1", "cat "+joinDropIn), privateFile(t, c, "artifacts/admin.conf")
	joined, exported := false, false
	for _, host := range servers {
		mustContain(t, c.Sh(servers[0], "curl -fsk https://127.0.0.1:9345/db/info"), "https://"+a[host]+":2380")
		c.Sh("agent1", "curl -s --cacert "+dataDir+"/agent/server-ca.crt https://"+a[host]+":6443/readyz")
		joined, exported = joined || strings.Contains(joins, a[host]+":"), exported || strings.Contains(kubeconfig, a[host]+":")
	}
	if !joined || !exported {
		t.Errorf("a server's address is in agent1's files: %t; in the kubeconfig: %t", joined, exported)
	}
	c.DroverExits(0, "plan", "--detailed-exitcode")
}

// TestNewAddresses renumbers the only server, one of three, and all three.
func TestNewAddresses(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 3, Agents: 1})
	a := addressed{}
	for _, host := range threeServers {
		a.move(c, host, 100)
	}
	a.tell(c, threeServers...)
	c.SetGroups("server2")
	c.SetGroups("server3")
	c.SetHostVars("agent1", harness.Vars{"node_labels": harness.Vars{"team": "shop", "retired": "x", "dropped": "x"}})
	c.DroverExits(0, "converge")
	writeNote(c, "before")
	c.Sh("server1", "rke2 etcd-snapshot save --name kept")
	writeNote(c, "since")
	recovery := confirmed(c, "recover", "recover")

	c.Step("a label goes when it leaves the inventory, unless it is someone else's", removesLabels)
	c.Step("the only server keeps its data", func(t *testing.T, c *harness.Cluster) {
		a.move(c, "server1", 110)
		refused(t, c, recovery, "set ip to its new one")
		a.tell(c, "server1")
		refused(t, c, []string{"plan"}, "'drover recover'")
		mustContain(t, c.DroverExits(4, "recover").Stderr, "to "+a["server1"])
		c.DroverExits(0, recovery...)
		a.inUse(t, c, "server1")
		hasJustNotes(t, c, "before", "since")
	})
	c.Step("a joiner that etcd has dropped starts anew", rejoinsDroppedLearner)
	c.Step("one of three keeps its member and its Node", func(t *testing.T, c *harness.Cluster) {
		identity := func() string {
			return c.Sh("server1", "cat "+dataDir+"/server/db/etcd/name") + c.Kubectl("get", "node", "server1", "-o", "jsonpath={.metadata.uid}")
		}
		before := identity()
		a.move(c, "server1", 120)
		a.tell(c, "server1")
		c.Sh("server2", "timeout 60 sh -c 'until curl -fs http://127.0.0.1:2381/health; do sleep 1; done'")
		restartsOnly(t, c, nil, func() { c.DroverExits(0, recovery...) }, "server2", "server3", "agent1")
		a.inUse(t, c, threeServers...)
		if identity() != before {
			t.Error("server1 has joined anew")
		}
	})
	c.Step("a restore takes all three to new addresses", func(t *testing.T, c *harness.Cluster) {
		for _, host := range threeServers {
			a.move(c, host, 130)
		}
		a.tell(c, threeServers...)
		c.DroverExits(0, confirmed(c, "restore", "snapshot", "restore", "latest")...)
		a.inUse(t, c, threeServers...)
		hasJustNotes(t, c, "before")
	})
}

func removesLabels(t *testing.T, c *harness.Cluster) {
	c.Kubectl("label", "node", "agent1", "theirs=1")
	c.SetHostVars("agent1", harness.Vars{"node_labels": harness.Vars{"team": "shop", "retired": nil, "theirs": nil}})
	restartsOnly(t, c, nil, func() { c.DroverExits(0, "converge") })
	labels := c.Kubectl("get", "node", "agent1", "-o", "jsonpath={.metadata.labels}")
	if mustContain(t, labels, `"team":"shop"`, `"theirs":"1"`); strings.Contains(labels, "retired") || strings.Contains(labels, "dropped") {
		t.Errorf("agent1 has %s", labels)
	}
}

// rejoinsDroppedLearner keeps server2 from etcd's peer port, and removes its learner as RKE2 would five minutes later.
func rejoinsDroppedLearner(t *testing.T, c *harness.Cluster) {
	c.SetGroups("server2", "kube_control_plane", "etcd")
	c.SetGroups("server3", "kube_control_plane", "etcd")
	const blocked = " prohibit ipproto 6 dport 2380"
	// Preflight must still find the port open, so the way is closed only once the run has begun.
	run := c.StartDrover(harness.Options{}, "converge")
	c.Sh("server2", "timeout 120 sh -c 'until test -e "+configPath+"; do sleep 0.02; done'; ip rule add"+blocked)
	c.Sh("server2", "timeout 300 sh -c 'until test -e "+dataDir+"/server/db/etcd/member/snap/db; do sleep 0.2; done'")
	c.Sh("server1", `cd `+dataDir+`/server/tls/etcd
ask() { curl -fsS --cacert server-ca.crt --cert client.crt --key client.key "https://127.0.0.1:2382/v3/cluster/member/$1" -d "$2"; }
id=$(ask list {} | tr '{' '\n' | grep isLearner | cut -d '"' -f 4) && ask remove "{\"ID\":\"$id\"}"`)
	c.Sh("server2", "ip rule del"+blocked)
	awaitExit(t, run, 0)
	nowRunning(t, c, threeServers, "agent1")
	c.Sh("server2", "ls -d "+dataDir+"/server/db/etcd-old-*")
}
