package scenarios

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

// TestMistakesAmongServers has an inventory stray into three servers, and rotations lose the server that leads them.
func TestMistakesAmongServers(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 3, Spare: 1})
	c.DroverExits(0, "converge")
	id := clusterID(c)
	writeNote(c, "precious")

	c.Step("an inventory with one of production's addresses changes nothing", func(t *testing.T, c *harness.Cluster) {
		commands := [][]string{{"converge"}, {"reset", "--confirm", "reset:" + id}, {"certs", "rotate"}, {"snapshot", "save"}}
		untouched(t, c, func() {
			withFile(t, c, "hosts.yml", func(hosts string) string { return hosts }, func() {
				c.RemoveHost("server1")
				c.RemoveHost("server2")
				c.SetGroups("spare1", "kube_node")
				for _, command := range commands {
					refused(t, c, command, "lacks 2 of its 3 members")
				}
			})
			withFile(t, c, "credentials/rke2_token", func(string) string { return "staging-token\n" }, func() {
				for _, command := range commands {
					refused(t, c, command, "is no token of that cluster")
				}
			})
		})
	})
	c.Step("nothing runs beside an interrupted rotation of the key, which ends without its server", func(t *testing.T, c *harness.Cluster) {
		killAt(c, "restart rke2-server", "secrets", "rotate", "--confirm", "rotate:"+id)
		restartsOnly(t, c, nil, func() {
			mustContain(t, c.DroverExits(1, "health").Stdout, "drover secrets rotate")
			for _, command := range [][]string{
				{"converge", "-e", "kubelet_max_pods=111"}, {"upgrade"}, {"node", "remove", "server2", "--confirm", "remove:server2"},
			} {
				refused(t, c, command, "drover secrets rotate")
			}
		}, "server2", "server3")
		losesFirstServer(t, c, "secrets", id)
	})
	c.Step("a rotation of the token ends without its server", func(t *testing.T, c *harness.Cluster) {
		c.Do(harness.Wipe, "server1")
		c.AwaitLeader("server2", "server3")
		c.DroverExits(0, "node", "replace", "server1", "--confirm", "replace:server1")
		before := c.Sh("server2", "cat "+dataDir+"/server/token")
		killAt(c, "give the datastore the new token", "token", "rotate", "--confirm", "rotate:"+id)
		losesFirstServer(t, c, "token", id)
		if after := c.Sh("server2", "cat "+dataDir+"/server/token"); after == before || after != c.Sh("server3", "cat "+dataDir+"/server/token") {
			t.Error("the servers do not share a new token")
		}
	})
}

// killAt kills a command when its progress shows a text.
func killAt(c *harness.Cluster, text string, args ...string) {
	run := c.StartDrover(harness.Options{}, args...)
	run.WaitFor(text)
	run.Signal(os.Kill)
	run.Wait()
}

func losesFirstServer(t *testing.T, c *harness.Cluster, rotation, id string) {
	c.Do(harness.PowerOff, "server1")
	c.AwaitLeader("server2", "server3")
	refused(t, c, []string{rotation, "rotate", "--confirm", "rotate:" + id}, "drover node remove --dead")
	c.DroverExits(0, "node", "remove", "server1", "--dead", "--confirm", "remove:server1")
	c.DroverExits(0, rotation, "rotate", "--confirm", "rotate:"+id)
	for _, server := range []string{"server2", "server3"} {
		if result, err := c.KubectlOn(server, "", "get", "secret", "precious"); err != nil || result.Code != 0 {
			t.Errorf("%s cannot read the Secret: %v %s", server, err, result.Stderr)
		}
		c.Sh(server, "! grep _rotation /var/lib/drover/record.json")
	}
}

// TestSharedBucket has two clusters with one bucket, one token, and servers of one name.
func TestSharedBucket(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1, Spare: 1})
	s3 := c.StartS3()
	c.SetGroupVars("all", harness.Vars{"rke2_token": "the-shared-token", "rke2_etcd_snapshot_retention": 2, "rke2_etcd_s3": harness.Vars{
		"endpoint": s3.PlainEndpoint, "insecure": true, "bucket": harness.S3Bucket, "access_key": harness.S3AccessKey,
		"secret_key": harness.S3SecretKey,
		"retention":  2,
	}})
	staging := filepath.Join(c.Home, "staging")
	withFile(t, c, "hosts.yml", replacing(c.Address("server1"), c.Address("spare1")), func() {
		must(t, os.CopyFS(staging, os.DirFS(c.Inventory())))
	})
	onStaging := func(t *testing.T, code int, args ...string) harness.Result {
		return awaitExit(t, c.StartDrover(harness.Options{NoInventory: true}, append(args, "-i", staging)...), code)
	}
	scheduled := func(host string) []string {
		name := c.Sh(host, `sed -n 's/^etcd-snapshot-name: "\(.*\)"/\1/p' `+configPath+".d/*")
		return slices.DeleteFunc(c.Objects(s3), func(key string) bool { return !strings.HasPrefix(key, name) })
	}
	const often, seldom = "rke2_etcd_snapshot_schedule_cron: '@every 3s'", "rke2_etcd_snapshot_schedule_cron: '@yearly'"

	c.DroverExits(0, "converge", "-e", "{"+seldom+"}")
	id := clusterID(c)
	writeNote(c, "production")
	c.DroverExits(0, "snapshot", "save")
	c.DroverExits(0, "snapshot", "save", "--name", c.Sh("server1", `sed -n 's/^etcd-snapshot-name: "\(.*\)"/\1/p' `+configPath+".d/*"))
	c.SetGroupVars("all", harness.Vars{"rke2_etcd_snapshot_schedule_cron": "@yearly"})
	ours := c.Objects(s3)
	onStaging(t, 0, "converge", "-e", "{"+often+"}")
	other := strings.TrimSpace(onStaging(t, 0, "id").Stdout)

	c.Step("neither retention nor a pruning takes the other's", func(t *testing.T, c *harness.Cluster) {
		seen := map[string]bool{}
		c.Eventually("staging has gone past its retention", func() error {
			for _, key := range scheduled("spare1") {
				seen[key] = true
			}
			return harness.Exactly("true")([]string{fmt.Sprint(len(seen) > 3)}, nil)
		})
		onStaging(t, 0, "snapshot", "save")
		onStaging(t, 0, "snapshot", "prune", "--keep", "1", "--confirm", "prune:"+other)
		onStaging(t, 3, "snapshot", "prune", "S3:"+ours[0], "--confirm", "prune:"+other)
		if left := c.Objects(s3); slices.ContainsFunc(ours, func(key string) bool { return !slices.Contains(left, key) }) {
			t.Errorf("of %v, the bucket has %v", ours, left)
		}
	})
	c.Step("the other's snapshot needs a phrase that names both", func(t *testing.T, c *harness.Cluster) {
		mustContain(t, onStaging(t, 4, "snapshot", "restore", ours[0], "--confirm", "restore:"+other).Stderr, "--confirm restore:"+other+":"+id)
	})
	c.Step("recover takes the cluster's own, also from a fresh checkout onto a blank host", func(t *testing.T, c *harness.Cluster) {
		c.Sh("server1", "systemctl stop rke2-server; rke2-killall.sh >/dev/null 2>&1; rm -rf "+etcdDir)
		c.DroverExits(0, "recover", "--confirm", "recover:"+id)
		hasJustNotes(t, c, "production")

		c.Do(harness.Wipe, "server1")
		must(t, os.RemoveAll(filepath.Join(c.Inventory(), "artifacts")))
		refused(t, c, []string{"recover", "--confirm", "recover:blank"}, id, other, "rke2_cluster_id")
		c.DroverExits(0, "recover", "--confirm", "recover:blank", "-e", "rke2_cluster_id="+id)
		hasJustNotes(t, c, "production")
	})
}
