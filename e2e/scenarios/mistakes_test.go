package scenarios

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

const (
	snapshotsDir = dataDir + "/server/db/snapshots"
	etcdDir      = dataDir + "/server/db/etcd"
	protections  = `rke2_etcd_snapshot_retention: 30
kubernetes_audit: true
supplementary_addresses_in_ssl_keys: [api.example.org]
containerd_registry_auth: [{registry: mirror.example.org, username: u, password: longpassword}]
`
	stakes = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: pv-db}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
  storageClassName: local, local: {path: /opt/pv}, claimRef: {namespace: default, name: db},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [agent1]}]}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bare, finalizers: [test.drover/keep]},
  spec: {nodeName: agent1, terminationGracePeriodSeconds: 3600, containers: [{name: c, image: x.invalid/x}]}}`
)

// TestMistakes has an operator slip in each of the usual ways, on one server whose etcd has a disk of its own.
func TestMistakes(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1, Agents: 1, Spare: 1})
	c.SetGroupVars("all", harness.Vars{"rke2_version": harness.Older, "rke2_token": "leaked-token", "enable_nodelocaldns": false})
	c.WriteInventoryFile("group_vars/all/protections.yml", protections)
	c.Sh("server1", "mkdir -p /srv/etcd "+etcdDir+" && mount --bind /srv/etcd "+etcdDir)

	c.Step("a data folder that is in use is refused", func(t *testing.T, c *harness.Cluster) {
		const files = "/data/data/customers.db /data/bin/backup.sh"
		c.Sh("agent1", "mkdir -p /data/data /data/bin && touch "+files)
		refused(t, c, []string{"converge", "-e", "rke2_data_dir=/data"}, "bin and data/customers.db")
		c.DroverExits(0, "reset", "-e", "rke2_data_dir=/data", "--confirm", "reset:blank")
		c.Sh("agent1", "ls "+files)
	})
	suggested := c.DroverExits(0, "converge").Stderr
	id := clusterID(c)
	mustContain(t, suggested, `rke2_cluster_id: "`+id+`"`, "is a mount point")
	mustContain(t, c.Sh("server1", "systemctl show -p RequiresMountsFor rke2-server"), etcdDir)
	writeNote(c, "orders")
	c.DroverExits(0, "snapshot", "save")

	c.Step("slips in the inventory and the flags change nothing", func(t *testing.T, c *harness.Cluster) {
		c.Sh("server1", "cd "+snapshotsDir+" && f=$(ls on-demand-*) && for i in $(seq 10 19); do cp $f on-demand-server1-17000000$i; done")
		untouched(t, c, func() { slipsInTheInventory(t, c, id) })
		if count := c.Sh("server1", "ls "+snapshotsDir+" | wc -l"); count != "11" {
			t.Errorf("%s snapshots are left", count)
		}
		c.Sh("server1", "rm "+snapshotsDir+"/*-17000000*")
	})
	c.Step("--out replaces only its own earlier file", keepsOtherFiles)
	c.Step("on a terminal a restart is asked for", func(t *testing.T, c *harness.Cluster) {
		change := func(answer string, code int) func() {
			return func() {
				run := startAtTerminal(t, c, "converge", "--limit", "agent1", "-e", "kubelet_max_pods=50")
				run.WaitFor("restart 1 host: agent1")
				run.answer("Go ahead?", answer)
				awaitExit(t, run.Process, code)
			}
		}
		untouched(t, c, change("no", 4))
		restartsOnly(t, c, []string{"agent1"}, change("yes", 0))
		restartsOnly(t, c, []string{"agent1"}, func() { awaitExit(t, startAtTerminal(t, c, "converge", "--auto-approve").Process, 0) })
	})
	c.Step("an empty datastore is not taken for the cluster", func(t *testing.T, c *harness.Cluster) {
		untouched(t, c, func() { refused(t, c, confirmed(c, "restore", "snapshot", "restore", "latest"), "is a mount point") })
		c.Sh("server1", "systemctl stop rke2-server; rke2-killall.sh >/dev/null 2>&1; umount "+etcdDir+" && systemctl start rke2-server")
		c.Eventually("the empty cluster serves", func() error {
			_, err := c.TryKubectl("", "get", "namespace", "kube-system")
			return err
		})
		c.Sh("server1", "rke2 etcd-snapshot save --name empty")
		restartsOnly(t, c, nil, func() {
			refused(t, c, []string{"converge"}, "younger than the cluster", "mount it", "snapshot restore")
			refused(t, c, []string{"recover"}, "younger than the cluster")
			mustContain(t, c.DroverExits(1, "health").Stdout, "younger than the cluster")
			mustContain(t, c.DroverExits(1, "doctor").Stdout, "datastore-emptied")
		}, "server1")
		mustContain(t, c.DroverExits(0, confirmed(c, "restore", "snapshot", "restore", "latest")...).Stderr,
			"is confirmed: Cluster "+id+" goes back")
		hasJustNotes(t, c, "orders")
	})
	c.Step("a restore stays restored", staysRestored)
	c.Step("a retired token does not come back", func(t *testing.T, c *harness.Cluster) {
		c.SetGroupVars("all", harness.Vars{"rke2_token": "fresh-token"})
		c.DroverExits(0, "token", "rotate", "--confirm", "rotate:"+id)
		must(t, os.RemoveAll(filepath.Join(c.Inventory(), "credentials")))
		untouched(t, c, func() {
			refused(t, c, []string{"converge", "-e", "rke2_token=leaked-token"}, "has been retired")
			refused(t, c, []string{"token", "rotate", "-e", "rke2_token=leaked-token", "--confirm", "rotate:" + id}, "has been retired")
		})
	})
	c.Step("what goes with a node is named, and a pod keeps its period", func(t *testing.T, c *harness.Cluster) {
		c.Apply(stakes)
		mustContain(t, c.DroverExits(0, "upgrade", "--dry-run", "-e", "rke2_version="+harness.Stable).Stdout, "pv-db", "default/bare",
			"from rke2_version (-e)")
		mustContain(t, c.DroverExits(4, "node", "remove", "agent1").Stderr, "pv-db (claim default/db)", "default/bare")
		watch := c.StartDrover(harness.Options{}, "node", "remove", "agent1", "--confirm", "remove:agent1")
		c.Eventually("the pod is evicted", func() error { return awaitsItsPeriod(c) })
		watch.Signal(os.Kill)
		watch.Wait()
		untouched(t, c, func() { refused(t, c, []string{"converge"}, "'drover node remove agent1'") })
		c.Kubectl("uncordon", "agent1")
	})
	c.Step("a reset crosses no mount point, and a rebuild follows it", func(t *testing.T, c *harness.Cluster) {
		// Not below /var/log/pods, where the kubelet itself deletes what belongs to no pod.
		places := snapshotsDir + " " + dataDir + "/agent/logs/old /var/log/containers/old /etc/rancher/rke2/ca"
		c.Sh("server1",
			"for place in "+places+"; do mkdir -p $place /srv/nas$place && touch /srv/nas$place/kept && mount --bind /srv/nas$place $place; done")
		c.DroverExits(0, "reset", "--confirm", "reset:"+id)
		if kept := c.Sh("server1", "find /srv/nas -type f | wc -l"); kept != "4" {
			t.Errorf("%s of 4 files are left", kept)
		}
		c.SetGroupVars("all", harness.Vars{"rke2_cluster_id": id})
		c.DroverExits(0, "converge", "--limit", "server1")
		refused(t, c, []string{"converge"}, `set rke2_cluster_id: "`+clusterID(c))
	})
}

// awaitsItsPeriod returns nil once the API server has been asked to evict the pod, and by its audit log with no period of drover's.
func awaitsItsPeriod(c *harness.Cluster) error {
	logged, err := c.Try("server1", `grep -h '"subresource":"eviction"' /var/log/kubernetes/audit/*.log | grep '"name":"bare"'`)
	if err != nil || logged.Stdout == "" || strings.Contains(logged.Stdout, "gracePeriodSeconds") {
		return errors.Join(err, fmt.Errorf("the audit log has %q", logged.Stdout))
	}
	return nil
}

func clusterID(c *harness.Cluster) string { return strings.TrimSpace(c.DroverExits(0, "id").Stdout) }

// withFile runs do while a file of the inventory has another content.
func withFile(t *testing.T, c *harness.Cluster, name string, edit func(string) string, do func()) {
	t.Helper()
	earlier, err := os.ReadFile(filepath.Join(c.Inventory(), name))
	must(t, err)
	c.WriteInventoryFile(name, edit(string(earlier)))
	defer c.WriteInventoryFile(name, string(earlier))
	do()
}

func replacing(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }

func slipsInTheInventory(t *testing.T, c *harness.Cluster, id string) {
	const file = "group_vars/all/protections.yml"
	withFile(t, c, file, replacing(protections, ""), func() {
		gated(t, c, "weaken:"+id, "converge")
		mustContain(t, c.DroverExits(4, "converge").Stderr, "from 30 to 5", "audit-policy-file",
			"loses api.example.org", "mirror.example.org.auth")
		c.DroverExits(0, "snapshot", "prune", "--confirm", "prune:"+id)
	})
	withFile(t, c, file, replacing("30", `"{{ backup_days }}"`), func() {
		refused(t, c, []string{"snapshot", "prune", "--confirm", "prune:" + id}, "backup_days")
	})
	refused(t, c, []string{
		"token", "rotate", "-e", `{"rke2_token": "new", "rke2_snapshot_recipients": ["{{ lookup('env', 'AGE_KEY') }}"]}`,
	}, "is empty")
	refused(t, c, []string{"converge", "--tags", "", "-e", "kubelet_max_pods=50"}, "--tags is empty")
	withFile(t, c, "hosts.yml", replacing(" ip: "+c.Address("agent1"), " ip: 172.30.2.9"), func() {
		refused(t, c, []string{"converge"}, "does not have the address", "access_ip")
	})
	withFile(t, c, "hosts.yml", replacing("agent1", "worker1"), func() {
		refused(t, c, []string{"reset", "--limit", "worker1", "--confirm", "reset:" + id}, "counting on worker1")
	})
	withFile(t, c, "hosts.yml", replacing(c.Address("server1"), c.Address("spare1")), func() {
		refused(t, c, []string{"reset", "--confirm", "reset:blank", "--confirm", "reset:" + id},
			"agent1 belongs to cluster "+id+", which is running")
	})
}

func keepsOtherFiles(t *testing.T, c *harness.Cluster) {
	precious, link := filepath.Join(c.Home, "precious"), filepath.Join(c.Home, "stdout")
	key := filepath.Join(c.Home, "key")
	must(t, errors.Join(os.WriteFile(precious, []byte("other clusters"), 0o600), os.Symlink("/proc/self/fd/1", link),
		exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).Run()))
	commands := [][]string{{"kubeconfig"}, {"plan"}, {"snapshot", "save"}, {"snapshot", "fetch", "--plain"},
		{"snapshot", "fetch", "--recipients-file", key + ".pub"}}
	for i, command := range commands {
		own, others := filepath.Join(c.Home, fmt.Sprint("out", i)), []string{precious}
		if i == 1 || i == 3 {
			others = append(others, filepath.Join(c.Home, fmt.Sprint("out", i-1)))
		}
		c.DroverExits(0, append(command, "--out", own)...)
		c.DroverExits(0, append(command, "--out", own)...)
		for _, other := range others {
			refused(t, c, append(command, "--out", other), "is not drover's earlier")
		}
	}
	awaitExit(t, c.StartDrover(harness.Options{NoInventory: true}, "snapshot", "verify", "out4", "--identity", key), 0)
	mustContain(t, c.DroverExits(0, "kubeconfig", "--out", link).Stdout, "client-key-data")
	if content, _ := os.ReadFile(precious); string(content) != "other clusters" {
		t.Errorf("the file now holds %.40q", content)
	}
	if _, err := os.Readlink(link); err != nil {
		t.Error(err)
	}
}

func staysRestored(t *testing.T, c *harness.Cluster) {
	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}"
	c.WriteInventoryFile("../shop/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}")
	c.WriteInventoryFile("../shop/namespace.yaml", namespace)
	c.SetGroupVars("all", harness.Vars{"rke2_addons": []harness.Vars{{"name": "shop", "manifests": filepath.Join(c.Inventory(), "../shop")}}})
	c.DroverExits(0, "converge")
	c.Kubectl("-n", "shop", "create", "secret", "generic", "orders", "--from-literal=a=b")
	c.DroverExits(0, "snapshot", "save", "--out", "good.tar.gz")
	withFile(t, c, "../shop/namespace.yaml", replacing(namespace, "{apiVersion: v1, kind: ConfigMap, metadata: {name: third}}"), func() {
		c.DroverExits(0, "converge", "--confirm", "prune:shop")
	})
	c.DroverExits(0, confirmed(c, "restore", "snapshot", "restore", "good.tar.gz")...)
	// RKE2 has been through the folder once it has applied a file that sorts last.
	c.WriteFile("server1", dataDir+"/server/manifests/zz-last.yaml", "apiVersion: v1\nkind: Namespace\nmetadata: {name: last}\n")
	awaitLabField(c, "namespace/last", "{.status.phase}", "Active")
	c.Kubectl("-n", "shop", "get", "secret", "orders")
	c.DroverExits(0, "converge")
	c.Kubectl("-n", "shop", "get", "secret", "orders")
}
