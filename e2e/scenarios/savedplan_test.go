package scenarios

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

func TestSavedPlan(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1, Agents: 1})
	apply := []string{"converge", "--plan", "plan.json"}
	registryPassword := func(password string) harness.Vars {
		return harness.Vars{
			"containerd_registry_auth": []harness.Vars{{"registry": "registry.example", "username": "puller", "password": password}},
		}
	}

	c.Step("a plan bootstraps a cluster from another checkout, within its limit", func(t *testing.T, c *harness.Cluster) {
		c.DroverExits(0, "plan", "--out", "plan.json", "--limit", "server1")
		untouched(t, c, func() {
			refused(t, c, append(apply, "--limit", "agent1"), "another --limit")
			refused(t, c, append(apply, "-e", "kube_version="+harness.Kubernetes(harness.Older)),
				"the release was "+harness.Stable+" and is "+harness.Older)
			refused(t, c, []string{"converge", "--plan", ""}, "empty")
		})
		checkout := filepath.Join(c.Home, "checkout")
		if err := os.CopyFS(checkout, os.DirFS(c.Inventory())); err != nil {
			t.Fatal(err)
		}
		awaitExit(t, c.StartDrover(harness.Options{NoInventory: true}, append(apply, "-i", checkout)...), 0)
		nowRunning(t, c, []string{"server1"})
		refused(t, c, apply, "the cluster's ID was blank")
	})

	c.Step("the pipelines of init plan, apply, find drift and prove a backup", pipelinesRun)

	c.SetHostVars("agent1", registryPassword("first-password"))
	c.DroverExits(0, "plan", "--out", "plan.json")
	c.Step("what has changed since is named, and nothing is touched", func(t *testing.T, c *harness.Cluster) {
		untouched(t, c, func() {
			c.SetHostVars("agent1", registryPassword("other-password"))
			refused(t, c, apply, "in the inventory, changed: host agent1", "in a value that is not shown: configure:agent1")
			c.SetHostVars("agent1", registryPassword("first-password"))

			c.Kubectl("cordon", "server1")
			refused(t, c, apply, "in the cluster, changed: Node server1")
			c.Kubectl("uncordon", "server1")

			saved, err := os.ReadFile(filepath.Join(c.Home, "plan.json"))
			if err == nil {
				err = os.WriteFile(filepath.Join(c.Home, "edited.json"), []byte(strings.ReplaceAll(string(saved), "puller", "nobody")), 0o600)
			}
			if err != nil {
				t.Fatal(err)
			}
			refused(t, c, []string{"converge", "--plan", "edited.json"}, "edited after it was written")
		})
		c.WriteFile("server1", configPath+".d/90-by-hand.yaml", "debug: true\n")
		refused(t, c, apply, "in the cluster, changed: host server1")
		c.Sh("server1", "rm "+configPath+".d/90-by-hand.yaml")
	})
	c.Step("the plan runs once", func(t *testing.T, c *harness.Cluster) {
		c.DroverExits(0, apply...)
		nowRunning(t, c, []string{"server1"}, "agent1")
		c.Sh("agent1", "grep -q first-password /etc/rancher/rke2/registries.yaml")
		refused(t, c, apply, "in the cluster, new: Node agent1")
	})
}
