package scenarios

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

const twoPods = `apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec: {nodeName: agent1, containers: [{name: web, ` + harness.Workload + `}]}
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: v1
kind: Pod
metadata: {name: client}
spec: {nodeName: server1, containers: [{name: client, ` + harness.Workload + `}]}
`

// finding waits for the doctor to have one of that code and subject, whatever others it has.
func finding(t *testing.T, c *harness.Cluster, key string) (text string) {
	t.Helper()
	c.Eventually("the doctor finds "+key, func() error {
		result := c.Drover("doctor", "-o", "json")
		for _, f := range decodeOutput[struct{ Findings []doctorFinding }](t, result, result.Code).Findings {
			if f.Code+" "+f.Subject == key {
				text = fmt.Sprint(f)
				return nil
			}
		}
		return errors.New("it does not")
	})
	return text
}

// TestSampleInventory converges the sample's variables, and then makes the mistakes that keep a node from starting.
func TestSampleInventory(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1, Agents: 1})
	must(t, os.CopyFS(filepath.Join(c.Inventory(), "group_vars"), os.DirFS(filepath.Join(harness.Root(), "sample/inventory/group_vars"))))
	// failsAtOnce requires that the wait has ended for that cause, and not at its deadline.
	failsAtOnce := func(t *testing.T, c *harness.Cluster, causes ...string) {
		t.Helper()
		said := c.DroverExits(1, "converge", "-v").Stderr
		if mustContain(t, said, causes...); strings.Contains(said, "gave up after") || strings.Contains(said, "[+]") {
			t.Error("the run has waited to its deadline, or shows the API server's list of checks")
		}
	}
	rawConfig := func(c *harness.Cluster, host string, config harness.Vars) {
		c.SetHostVars(host, harness.Vars{"rke2_host_config": config})
	}

	c.Step("a runtime image that cannot be pulled is named", func(t *testing.T, c *harness.Cluster) {
		rawConfig(c, "agent1", harness.Vars{"runtime-image": "registry.invalid/rancher/rke2-runtime:v1"})
		failsAtOnce(t, c, "its runtime image cannot be pulled", "registry.invalid/rancher/rke2-runtime:v1", "lookup registry.invalid")
		mustContain(t, finding(t, c, "unit-looping agent1"), "runtime image cannot be pulled")
		rawConfig(c, "agent1", harness.Vars{})
	})
	c.Step("converge builds the cluster, and then changes nothing", func(t *testing.T, c *harness.Cluster) {
		c.DroverExits(0, "converge")
		nowRunning(t, c, []string{"server1"}, "agent1")
		untouched(t, c, func() { mustContain(t, c.DroverExits(0, "converge", "-o", "json").Stdout, `"tasks": []`) })
	})
	c.Step("a pod reaches one on another node by its Service's name", func(_ *testing.T, c *harness.Cluster) {
		c.NeedsReal("the stand-in runs no container")
		c.Apply(twoPods)
		c.Eventually("the client hears the web pod", func() error {
			answer, err := c.TryKubectl("", "exec", "client", "--", "busybox", "wget", "-qO-", "http://shop/hostname")
			return harness.Exactly("web")([]string{answer}, err)
		})
	})
	c.Step("verify passes, and names what is broken", verifyNamesCauses)
	c.Step("verify leaves nothing behind after a kill", verifyCleansUp)

	// rolledBack requires a run to fail for that cause, and the cluster to be as the inventory had it before.
	rolledBack := func(t *testing.T, c *harness.Cluster, host string, config harness.Vars, causes ...string) {
		t.Helper()
		before := c.Sh(host, "cat "+configPath)
		rawConfig(c, host, config)
		failsAtOnce(t, c, append(causes, "was rolled back")...)
		rawConfig(c, host, harness.Vars{})
		if after := c.Sh(host, "cat "+configPath); after != before {
			t.Errorf("%s is left with:\n%s", host, after)
		}
		worksAgain(t, c)
	}
	c.Step("an API server that crashes is rolled back, and the roll goes no further", func(t *testing.T, c *harness.Cluster) {
		rawConfig(c, "agent1", harness.Vars{"kubelet-arg": []string{"v=2"}})
		restartsOnly(t, c, []string{"server1"}, func() {
			rawConfig(c, "server1", harness.Vars{"kube-apiserver-arg": []string{"no-such-flag=1"}})
			failsAtOnce(t, c, "kube-apiserver crashes again and again", "unknown flag: --no-such-flag", "was rolled back")
		})
		rawConfig(c, "server1", harness.Vars{})
		rawConfig(c, "agent1", harness.Vars{})
		worksAgain(t, c)
	})
	c.Step("so is a kubelet that refuses its flag", func(t *testing.T, c *harness.Cluster) {
		rolledBack(t, c, "agent1", harness.Vars{"kubelet-arg": []string{"no-such-flag=1"}}, "no-such-flag")
	})
	c.Step("so are values that Helm cannot apply, and values on which CoreDNS crashes", chartValuesAreRolledBack)

	c.Step("the run after a kill rolls back a scheduler that crashes behind a unit that is up", func(t *testing.T, c *harness.Cluster) {
		const stale = "a complaint of the start before"
		c.Sh("server1", `echo "E$(date '+%m%d %T' -d '-1 minute').000000 7 kubelet.go:1] `+stale+`" >>`+dataDir+"/agent/logs/kubelet.log")
		rawConfig(c, "server1", harness.Vars{"kube-scheduler-arg": []string{"nor-this-one=1"}})
		before, run := c.Invocations("server1"), c.StartDrover(harness.Options{}, "converge")
		c.Eventually("the restart is ordered", func() error {
			return harness.Exactly("server1")(harness.Changed(before, c.Invocations("server1")), nil)
		})
		run.Signal(syscall.SIGKILL)
		run.Wait()
		found := finding(t, c, "component-failing server1")
		if mustContain(t, found, "unknown flag: --nor-this-one"); strings.Contains(found, stale) {
			t.Errorf("an old line is quoted: %s", found)
		}
		mustContain(t, c.DroverExits(1, "health").Stdout, "kube-scheduler crashes")
		failsAtOnce(t, c, "kube-scheduler crashes again and again", "was rolled back")
		c.Sh("server1", "pgrep -x kube-scheduler && ! grep -r nor-this-one /etc/rancher /var/lib/drover")
	})
}
