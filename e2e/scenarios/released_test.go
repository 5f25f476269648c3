package scenarios

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

// released is the commit whose clusters and files every later drover must work with.
const released = "134f3dc"

// buildReleased builds that drover from the repository's history, once.
func buildReleased(t *testing.T) string {
	if exec.Command("git", "-C", harness.Root(), "cat-file", "-e", released+"^{commit}").Run() != nil {
		t.Skipf("this checkout's history lacks %s; 'git fetch --unshallow' brings it", released)
	}
	program := filepath.Join(harness.Root(), "bin", "drover-"+released)
	onThisMachine(t, t.TempDir(), `[ ! -x "$3" ] || exit 0
git -C "$1" archive "$2" | tar -x && CGO_ENABLED=0 go build -ldflags='-s -w' -o "$3" ./cmd/drover`, harness.Root(), released, program)
	return program
}

// TestWhatTheReleaseMadeStillWorks has the released drover build a cluster and write its files, and this one go on from there.
func TestWhatTheReleaseMadeStillWorks(t *testing.T) {
	t.Parallel()
	program := buildReleased(t)
	c := harness.Start(t, harness.Shape{Servers: 1, Agents: 1})
	old := func(args ...string) {
		awaitExit(t, c.StartProgram(harness.Options{}, slices.Concat([]string{program}, args, []string{"-i", c.Inventory()})...), 0)
	}
	c.WriteInventoryFile("../shop/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}}")
	c.SetGroupVars("all", harness.Vars{
		"kubernetes_audit": true, "enable_nodelocaldns": false,
		"containerd_registry_auth": []harness.Vars{{"registry": "mirror.example.org", "username": "u", "password": "longpassword"}},
		"rke2_addons":              []harness.Vars{{"name": "shop", "manifests": filepath.Join(c.Inventory(), "../shop")}},
	})
	old("converge")
	id := clusterID(c)
	writeNote(c, "kept")
	old("snapshot", "save", "--out", "old.tar.gz")
	old("token", "rotate", "--confirm", "rotate:"+id)
	c.SetHostVars("agent1", harness.Vars{"kubelet_max_pods": 77})
	old("plan", "--out", "old.plan")

	// This drover also gives the packaged charts a failure policy and closes RKE2's folders, which nobody has reviewed.
	c.Step("its plan opens and is compared, and only what it showed restarts", func(t *testing.T, c *harness.Cluster) {
		untouched(t, c, func() {
			refused(t, c, []string{"converge", "--plan", "old.plan"}, "the plan is from drover",
				"in the plan, new: charts, manifests:server1, prepare:agent1 and prepare:server1")
		})
		restartsOnly(t, c, []string{"agent1"}, func() { c.DroverExits(0, "converge") })
		untouched(t, c, func() {
			c.DroverExits(0, "plan", "--detailed-exitcode")
			c.DroverExits(0, "health")
		})
	})
	c.Step("its bundle is restored", func(t *testing.T, c *harness.Cluster) {
		writeNote(c, "later")
		c.DroverExits(0, "snapshot", "restore", "old.tar.gz", "--confirm", "restore:"+id)
		hasJustNotes(t, c, "kept")
		c.DroverExits(0, "plan", "--detailed-exitcode")
	})
}
