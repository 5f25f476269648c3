package scenarios

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

// byHand drives RKE2 on one host without drover. These scenarios hold the stand-in to what real RKE2 does.
type byHand struct {
	t    *testing.T
	c    *harness.Cluster
	host string
}

const (
	handData = "/var/lib/rancher/rke2"
	// handLean leaves out the components that these scenarios would only wait for.
	handLean = "disable-controller-manager: true\ndisable-scheduler: true\n"
)

func (h byHand) install(version string) byHand {
	h.t.Helper()
	h.c.Lab()
	h.sh(fetchTarball(version) + " | tar -xzC /usr/local && systemctl daemon-reload")
	return h
}

func (h byHand) configure(yaml string) byHand {
	h.t.Helper()
	h.c.WriteFile(h.host, "/etc/rancher/rke2/config.yaml", yaml)
	return h
}

// joining is the line of config.yaml that names a server.
func (h byHand) joining(server string) string {
	return "server: https://" + h.c.Address(server) + ":9345\n"
}

func (h byHand) sh(script string) string {
	h.t.Helper()
	return h.c.Sh(h.host, script)
}

// ends requires an exit code of a script and texts in its output, which it returns.
func (h byHand) ends(code int, script string, texts ...string) string {
	h.t.Helper()
	result, err := h.c.Try(h.host, script)
	if err != nil || result.Code != code {
		h.t.Fatalf("%s: %s: exit %d, want %d: %v\n%s", h.host, script, result.Code, code, err, result.Output())
	}
	mustContain(h.t, result.Output(), texts...)
	return result.Output()
}

func (h byHand) until(script string) {
	h.t.Helper()
	h.c.Eventually(h.host+": "+script, func() error {
		result, err := h.c.Try(h.host, script)
		if err == nil && result.Code != 0 {
			err = fmt.Errorf("exit %d: %s", result.Code, result.Output())
		}
		return err
	})
}

// hangs restarts a unit, and requires it to log a text while it is still starting.
func (h byHand) hangs(unit, text string) {
	h.t.Helper()
	h.sh("systemctl restart --no-block " + unit)
	h.until("journalctl -u " + unit + " | grep -F " + harness.Quote(text))
	h.ends(3, "systemctl is-active "+unit, "activating")
}

func (h byHand) status(path, login string) string {
	h.t.Helper()
	return h.sh("curl -sk -o /dev/null -w '%{http_code}' " + login + " https://" + h.c.Address("server1") + ":9345" + path)
}

func TestStandInStacked(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 2, Agents: 1})
	for _, host := range c.Hosts() {
		byHand{t, c, host}.install(harness.Stable)
	}
	c.Step("a blank server bootstraps a cluster", handBootstraps)
	c.Step("a server that differs cannot join", handRefusesJoins)
	c.Step("an agent hangs on a bad label or password", handAgents)
	c.Step("pods outlive the unit", handStops)
	c.Step("snapshots", handSnapshots)
	c.Step("a second server joins", func(t *testing.T, c *harness.Cluster) {
		second := byHand{t, c, "server2"}
		second.configure(handLean + "token: first\nagent-token: nodes\n" + second.joining("server1")).sh("systemctl start rke2-server")
		c.AwaitVoters("server1", "server2")
	})
	c.Step("keys and token rotate", handRotates)
	c.Step("a removed member joins again only if it is given a tombstone", handRemoves)
	c.Step("a restore needs the token of its time", handRestores)
}

func handBootstraps(t *testing.T, c *harness.Cluster) {
	first := byHand{t, c, "server1"}
	first.configure(handLean + "token: first\nagent-token: nodes\ncluster-init: true\nwrite-kubeconfig-mode: 0644\nnode-label: [a=1]\n")
	c.WriteFile("server1", "/etc/rancher/rke2/config.yaml.d/more.yml", "node-label+: b=2\n")
	first.ends(0, "systemctl start rke2-server && journalctl -u rke2-server",
		"Unknown flag --cluster-init found in config.yaml, skipping", "rke2 is up and running")
	first.ends(0, "stat -c %a /etc/rancher/rke2/rke2.yaml", "420")
	first.ends(0, "cat "+handData+"/server/token", "K10"+c.CAHashes("server1")["server1"]+"::server:first\n")
	first.until(handData + "/bin/kubectl --kubeconfig /etc/rancher/rke2/rke2.yaml wait --for condition=EtcdIsVoter node/server1")
	mustContain(t, c.Kubectl("get", "node", "server1", "-o", "jsonpath={.metadata.labels} {.metadata.annotations.rke2\\.io/node-args}"),
		`"a":"1","b":"2"`, `"node-role.kubernetes.io/etcd":"true"`, `"--token","********"`, `"--cluster-init","true"`)
	for _, probe := range []struct{ path, login, want string }{
		{"/ping", "", "200"}, {"/v1-rke2/readyz", "", "403"}, {"/v1-rke2/readyz", "-u node:first", "401"},
		{"/v1-rke2/readyz", "-u node:nodes", "200"},
		{"/db/info", "-u node:nodes", "403"}, {"/db/info", "-u server:first", "200"},
	} {
		if got := first.status(probe.path, probe.login); got != probe.want {
			t.Errorf("%+v: got %s", probe, got)
		}
	}
}

func handRefusesJoins(t *testing.T, c *harness.Cluster) {
	second := byHand{t, c, "server2"}
	for config, want := range map[string]string{
		"":               "token is required to join a cluster",
		"token: second":  "not authorized",
		"token: nodes":   "not authorized",
		"profile: cis":   "invalid kernel parameter value kernel.panic=0 - expected 10",
		"profile: etcd":  "missing required",
		"cni: weave":     "Invalid value weave for --cni flag",
		"debug: perhaps": "invalid boolean value",
		"token: K10" + strings.Repeat("0", 64) + "::server:first": "token CA hash does not match",
		"token: first\nagent-token: nodes\ncluster-domain: other": "critical configuration mismatched: cluster-domain",
	} {
		second.configure(second.joining("server1")+config).ends(1, "rke2 server", "level=fatal", want)
	}
}

func handAgents(t *testing.T, c *harness.Cluster) {
	agent := byHand{t, c, "agent1"}
	config := agent.joining("server1") + "token: nodes\n"
	agent.configure(config+"node-label: node-role.kubernetes.io/worker=true\n").hangs("rke2-agent", "Kubelet exited")
	// With a bootstrap token, RKE2 takes no node back that has a kubelet's certificate and no Node.
	agent.sh("systemctl stop rke2-agent && rm " + handData + "/agent/client-kubelet.crt")
	agent.configure(agent.joining("server1") + "token: " + c.Sh("server1", "rke2 token create") + "\n").sh("systemctl start rke2-agent")
	agent.configure(config)
	agent.ends(0, "cat "+handData+"/agent/etc/rke2-api-server-agent-load-balancer.json", c.Address("server1")+":6443\"\n")
	agent.sh("rm /etc/rancher/node/password")
	agent.hangs("rke2-agent", "Node password rejected")
	// RKE2 leaves the Secret to the garbage collector, which this cluster lacks.
	c.Kubectl("-n", "kube-system", "delete", "--ignore-not-found", "node/agent1", "secret/agent1.node-password.rke2")
	agent.until("systemctl is-active rke2-agent")
	agent.sh("rke2-uninstall.sh && test ! -e /etc/rancher && ! pgrep -x kubelet")
}

func handStops(t *testing.T, c *harness.Cluster) {
	first := byHand{t, c, "server1"}
	const pids = "pgrep -x etcd && pgrep -x kube-apiserver"
	before := first.sh(pids)
	first.ends(0, "systemctl stop rke2-server && curl -s http://127.0.0.1:2381/health", `"health":"true"`)
	first.ends(1, "rke2 server --token other", "bootstrap data already found and encrypted with different token")
	if after := first.sh("systemctl start rke2-server && " + pids); after != before {
		t.Errorf("a restart without a change replaced pods: %q, then %q", before, after)
	}
}
