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

func probeObjects(c *harness.Cluster) ([]string, error) {
	names, err := c.TryKubectl("", "-n", "kube-system", "get", "jobs,services,pods", "-l", "drover-rke2.github.io/verify", "-o", "name")
	return strings.Fields(names), err
}

// worksAgain requires that there is nothing left to do and, where pods run, that their traffic gets through.
func worksAgain(t *testing.T, c *harness.Cluster) {
	t.Helper()
	untouched(t, c, func() { c.DroverExits(0, "converge") })
	if c.DroverExits(0, "health"); harness.Real {
		c.DroverExits(0, "verify")
	}
}

func verifyNamesCauses(t *testing.T, c *harness.Cluster) {
	c.NeedsReal("the stand-in runs no container")
	// failed returns the errors of the checks that fail.
	failed := func(code int, args ...string) (text string) {
		t.Helper()
		result := c.DroverExits(code, append([]string{"verify", "-o", "json"}, args...)...)
		for _, check := range decodeOutput[struct {
			Checks []struct{ Name, Error string }
		}](t, result, code).Checks {
			if check.Error != "" {
				text += check.Name + ": " + check.Error + "\n"
			}
		}
		must(t, harness.Exactly()(probeObjects(c)))
		t.Log(text)
		return text
	}
	dropping := func(match string, do func()) {
		rule := " PREROUTING -t raw -p udp -s " + c.Address("server1") + " " + match + " -j DROP"
		c.Sh("agent1", "iptables -I"+rule)
		defer c.Sh("agent1", "iptables -D"+rule)
		do()
	}
	report := filepath.Join(t.TempDir(), "verify.xml")
	failed(0, "--junit", report, "-e", "rke2_registration_address="+c.Address("server1"))
	xml, err := os.ReadFile(report)
	must(t, err)
	mustContain(t, string(xml), `failures="0"`, "full-size packets", "resolve a cluster name", "the shared endpoint answers")

	dropping("", func() { mustContain(t, failed(1), "from agent1 to server1", "the overlay's UDP") })
	dropping("-m length --length 1300:", func() {
		if text := failed(1); !strings.Contains(text, "the MTU") || strings.Contains(text, "the overlay's UDP") {
			t.Error("the MTU is not named, or not alone")
		}
	})

	scale := func(replicas string) {
		for _, name := range []string{"rke2-coredns-rke2-coredns-autoscaler", "rke2-coredns-rke2-coredns"} {
			c.Kubectl("-n", "kube-system", "scale", "deployment", name, "--replicas", replicas)
		}
	}
	scale("0")
	c.Kubectl("-n", "kube-system", "wait", "pod", "-l", "k8s-app=kube-dns", "--for=delete", "--timeout=2m")
	mustContain(t, failed(1), "pods resolve a cluster name", "is scaled to 0")
	mustContain(t, c.DroverExits(1, "health").Stdout, "is scaled to 0")
	scale("1")
	c.DroverExits(0, "converge")
}

func verifyCleansUp(t *testing.T, c *harness.Cluster) {
	run := c.StartDrover(harness.Options{}, "verify", "--wait-timeout", "10s")
	exist := func() error {
		if left, err := probeObjects(c); len(left) != 4 {
			return errors.Join(fmt.Errorf("there are %v, and not a Job, a Service and two pods", left), err)
		}
		return nil
	}
	c.Eventually("the probes exist", exist)
	run.Signal(syscall.SIGKILL)
	run.Wait()
	must(t, exist())
	c.Eventually("the cluster has deleted them", func() error { return harness.Exactly()(probeObjects(c)) })
}

func chartValuesAreRolledBack(t *testing.T, c *harness.Cluster) {
	deployment := func() string {
		return c.Kubectl("-n", "kube-system", "get", "deployment/rke2-coredns-rke2-coredns", "-o", "jsonpath={.metadata.uid}")
	}
	before := deployment()
	fails := func(values harness.Vars, cause string) {
		t.Helper()
		c.SetGroupVars("all", harness.Vars{"rke2_addons": []harness.Vars{{"name": "dns", "chart_config": "rke2-coredns", "values": values}}})
		restartsOnly(t, c, nil, func() { mustContain(t, c.DroverExits(1, "converge").Stderr, cause, "was rolled back") })
		c.SetGroupVars("all", harness.Vars{"rke2_addons": []harness.Vars{}})
		if worksAgain(t, c); deployment() != before {
			t.Error("CoreDNS was uninstalled")
		}
	}
	fails(harness.Vars{"priorityClassName": "Not A Name"}, "Not A Name")
	if harness.Real {
		fails(harness.Vars{"extraConfig": harness.Vars{"nonsense": harness.Vars{"parameters": "{"}}}, "Corefile")
	}
}
