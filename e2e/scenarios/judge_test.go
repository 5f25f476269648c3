package scenarios

import (
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

const (
	configPath = "/etc/rancher/rke2/config.yaml"
	dataDir    = "/var/lib/rancher/rke2"
)

// mustContain fails unless text holds each of wants.
func mustContain(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

// untouched runs do, and fails if a file of RKE2's or drover's changed on those hosts, or their units were started.
func untouched(t *testing.T, c *harness.Cluster, do func(), hosts ...string) {
	t.Helper()
	stamps := c.Stamps(hosts...)
	restartsOnly(t, c, nil, do, hosts...)
	if changed := harness.Changed(stamps, c.Stamps(hosts...)); len(changed) > 0 {
		t.Errorf("changed: %v", changed)
	}
}

// restartsOnly runs do, and fails unless, among those hosts, just the wanted ones had their units started.
func restartsOnly(t *testing.T, c *harness.Cluster, want []string, do func(), hosts ...string) {
	t.Helper()
	before := c.Invocations(hosts...)
	do()
	if got := harness.Changed(before, c.Invocations(hosts...)); !slices.Equal(got, want) {
		t.Errorf("restarted %v, want %v", got, want)
	}
}

// refused requires exit code 3, and the texts on stderr.
func refused(t *testing.T, c *harness.Cluster, args []string, texts ...string) {
	t.Helper()
	mustContain(t, c.DroverExits(3, args...).Stderr, texts...)
}

// nowRunning requires, without waiting, that just these Nodes are Ready and that the first voter sees just these voters.
func nowRunning(t *testing.T, c *harness.Cluster, voters []string, others ...string) {
	t.Helper()
	if err := harness.Exactly(voters...)(c.Voters(voters[0])); err != nil {
		t.Errorf("voters: %v", err)
	}
	if err := harness.Exactly(slices.Concat(voters, others)...)(c.ReadyNodes()); err != nil {
		t.Errorf("Ready Nodes: %v", err)
	}
}

// runningArgs is what a node's RKE2 last started with.
func runningArgs(c *harness.Cluster, node string) string {
	return c.Kubectl("get", "node", node, "-o", `jsonpath={.metadata.annotations.rke2\.io/node-args}`)
}

// joinedPinned requires that RKE2 took no CA on trust at its last start on those hosts, and that no file still names the CA.
func joinedPinned(t *testing.T, c *harness.Cluster, hosts ...string) {
	t.Helper()
	for _, host := range hosts {
		if found := c.Sh(host, `for id in $(systemctl show -p InvocationID --value rke2-server rke2-agent); do
	journalctl -q -o cat _SYSTEMD_INVOCATION_ID=$id | grep 'does not include a CA hash'
done
grep -rlE 'K10[0-9a-f]{64}::' /etc/rancher/rke2; :`); found != "" {
			t.Errorf("%s: %s", host, found)
		}
	}
}
