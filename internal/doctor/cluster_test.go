package doctor

import (
	"fmt"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/backup"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
)

const (
	starting  = "systemd[1]: Starting rke2-agent.service"
	rejection = `level=info msg="Waiting to retrieve agent configuration: Node password rejected, duplicate hostname"`
	noNetwork = "container runtime network not ready: reason:NetworkPluginNotReady"
)

func (w *world) powerOff(hosts ...string) {
	for _, host := range hosts {
		w.State.Hosts[host] = &observe.Host{Err: fmt.Errorf("%s: %w", host, remote.ErrUnreachable)}
		delete(w.Hosts, host)
		w.notReady(host, "Kubelet stopped posting node status.")
	}
}

func (w *world) loseQuorum(survivors ...string) {
	w.State.Nodes, w.State.Members = nil, nil
	for _, host := range survivors {
		w.State.Hosts[host].Etcd, w.State.Hosts[host].API = observe.Health{
			Running: true, Problem: "RAFT NO LEADER",
		}, observe.Health{Problem: "check etcd"}
	}
}

func (w *world) snapshot(age time.Duration) {
	w.Snapshots.Snapshots = []backup.Stored{{Host: "s1", Location: "/snapshot", Size: 1, Taken: now.Add(-age)}}
}

func (w *world) manifest(file, sum string, hosts ...string) {
	for _, host := range hosts {
		w.Hosts[host].Manifests[file] = Manifest{sum, now}
	}
}

func disk(folder string, free int64) []Disk {
	return []Disk{{Mount: "/m", Holds: []string{folder}, Free: free, Size: 1000}}
}

func TestHosts(t *testing.T) {
	checkFaults(t, newWorld, []fault{
		{"healthy", func(*world) {}, "", nil},
		{"a dead host accounts for its Node and its Pods", func(w *world) {
			w.powerOff("a1")
			w.workload("daemonsets", "kube-system/rke2-canal", 4, 3, "")
			w.pod("kube-system/rke2-canal", "a1", "Unknown", time.Hour)
		}, "host-unreachable a1", says("a1: its Node is not Ready", "rke2-canal is not ready", "--limit a1 -i 'my inventory'")},
		{"outside the limit", func(w *world) { delete(w.State.Hosts, "a1"); w.notReady("a1", "gone") }, "", nil},
		{"failed", func(w *world) {
			w.unit("a1", "failed", "failed", 0, `level=fatal msg="boom"`, "bye")
		}, "unit-failed a1", says("journal: boom")},
		{"looping, with a known cause", func(w *world) {
			w.unit("s2", "activating", "start", 9, starting, "token CA hash does not match", starting)
		}, "unit-looping s2", says("has another cluster's CA")},
		{"crashing after each start", func(w *world) {
			w.unit("a1", "active", "running", 5, starting, "is up and running", starting, "is up and running")
			w.Hosts["a1"].Since = time.Second
		}, "unit-looping a1", nil},
		{"up after several tries", func(w *world) {
			w.unit("a1", "active", "running", 5, starting, rejection, starting, "is up and running")
			w.Hosts["a1"].Since = time.Second
		}, "", nil},
		{"a rejection of an earlier start is history", func(w *world) {
			w.unit("a1", "inactive", "dead", 0, starting, rejection, starting)
		}, "unit-stopped a1", nil},
		{"rejected", func(w *world) {
			w.unit("a1", "activating", "start", 0, starting, rejection)
			w.notReady("a1", "gone")
		}, "node-password-rejected a1", says("drover node replace a1")},
		{"rejected, on a host that drover set up", func(w *world) {
			w.unit("a1", "activating", "start", 0, starting, rejection)
			w.State.Hosts["a1"].Record = &record.Record{}
		}, "node-password-rejected a1", says("delete secret a1.node-password.rke2")},
		{"a rejection that was overcome", func(w *world) {
			w.unit("a1", "inactive", "dead", 0, rejection, "is up and running")
		}, "unit-stopped a1", nil},
		{"a bad token", func(w *world) {
			w.unit("a1", "activating", "start", 0, "401 Unauthorized")
		}, "unit-starting a1", says("refuses its token")},
		{"reinstalled", func(w *world) {
			w.State.Hosts["s3"].Membership, w.State.Hosts["s3"].Etcd = observe.Membership{}, observe.Health{}
			w.unit("s3", "inactive", "dead", 0)
		}, "host-identity-lost s3", nil},
		{"an exhausted disk accounts for the unit", func(w *world) {
			w.Hosts["a1"].Disks = disk(rke2.DefaultDataDir, 0)
			w.unit("a1", "activating", "auto-restart", 4)
		}, "disk-full a1:/m", says("restarted, over and over")},
		{"a disk with some room does not", func(w *world) {
			w.Hosts["a1"].Disks = disk(rke2.DefaultDataDir, 40)
			w.unit("a1", "failed", "failed", 0)
		}, "disk-full a1:/m; unit-failed a1", nil},
		{"5% free", func(w *world) { w.Hosts["a1"].Disks = disk("/", 50) }, "", nil},
		{"no inodes", func(w *world) {
			w.Hosts["a1"].Disks = []Disk{{Mount: "/", Free: 9, Size: 9, Inodes: 9}}
		}, "disk-full a1:/", says("--inodes")},
		{"a clock accounts for certificates that are not yet valid", func(w *world) {
			w.State.Hosts["a1"].System.Clock.Read = now.Add(-time.Hour)
			w.unit("a1", "activating", "start", 0, "x509: certificate has expired or is not yet valid")
		}, "clock-skew a1", says("1h0m0s behind")},
		{"a slow probe is no skew", func(w *world) {
			w.State.Hosts["a1"].System.Clock = observe.Clock{Asked: now, Read: now.Add(9 * time.Second), Answered: now.Add(10 * time.Second)}
		}, "", nil},
		{"certificates", func(w *world) {
			w.Certificates["s1"] = []observe.Certificate{{Service: rke2.Authorities.Name, Expires: now.AddDate(0, 0, 29)}}
			w.Certificates["s2"] = []observe.Certificate{{Expires: now.AddDate(0, 0, 31)}}
			w.Certificates["a1"] = []observe.Certificate{{Expires: now.Add(-time.Second)}}
			w.notReady("a1", "gone")
		}, "host-certificate-expired a1; host-certificate-expiring s1", says("A CA is among them")},
	})
}

func TestEtcd(t *testing.T) {
	checkFaults(t, newWorld, []fault{
		{"no quorum", func(w *world) {
			w.powerOff("s2", "s3")
			w.loseQuorum("s1")
			w.unit("s1", "activating", "start", 3)
			w.unit("a1", "activating", "start", 0)
		}, "etcd-quorum-lost etcd; host-unreachable s2; host-unreachable s3",
			says("drover recover --dry-run", "s1: its API server", "a1: rke2-agent cannot", "were not examined")},
		{"stopped servers need no recovery", func(w *world) {
			w.loseQuorum("s1")
			for _, host := range []string{"s2", "s3"} {
				w.unit(host, "inactive", "dead", 0)
				w.State.Hosts[host].Etcd = observe.Health{Problem: "no answer"}
			}
		}, "etcd-quorum-lost etcd; unit-stopped s2; unit-stopped s3", says("Start them together")},
		{"nor do expired members", func(w *world) {
			w.loseQuorum("s1", "s2", "s3")
			w.Certificates["s1"] = []observe.Certificate{{Expires: now.Add(-time.Second)}}
		}, "etcd-quorum-lost etcd; host-certificate-expired s1", says("begin with those")},
		{"a restore accounts for all that it has stopped", func(w *world) {
			w.loseQuorum("s1", "s2", "s3")
			w.State.Hosts["s1"].Record = &record.Record{Restore: &record.Restore{}}
			w.unit("s2", "inactive", "dead", 0)
			w.unit("a1", "inactive", "dead", 0)
		}, "operation-unfinished restore", says("drover recover")},
		{"an alarm is not a lost quorum", func(w *world) {
			for _, host := range []string{"s1", "s2", "s3"} {
				w.State.Hosts[host].Etcd = observe.Health{Running: true, Problem: "etcd is unhealthy: ALARM NOSPACE"}
			}
		}, "etcd-alarm etcd", says("quota")},
		{"a member is down", func(w *world) {
			w.State.Hosts["s2"].Etcd, w.State.Hosts["s2"].API = observe.Health{Problem: "no answer"}, observe.Health{Problem: "check etcd"}
			w.Hosts["s2"].Logs["etcd"] = []string{`{"level":"fatal","msg":"wal: crc mismatch"}`}
		}, "etcd-member-down s2", says("crc mismatch")},
		{"strays", func(w *world) {
			w.State.Members = append(w.State.Members, etcd.Member{ID: 8, Name: "old-0b"},
				etcd.Member{ID: 1<<63 + 1, Learner: true, PeerURLs: []string{"https://192.0.2.9:2380"}})
			w.notReady("old", "gone")
		}, "etcd-member-without-host old; etcd-learner-stuck 192.0.2.9", says("node remove old --dead", `{"ID":"9223372036854775809"}`)},
		{"a learner whose server is starting", func(w *world) {
			w.State.Members[2].Learner = true
			w.unit("s3", "activating", "start", 0)
		}, "unit-starting s3", says("still a learner")},
		{"one snapshot missed", func(w *world) { w.snapshot(12 * time.Hour) }, "", nil},
		{"two missed", func(w *world) { w.snapshot(26 * time.Hour) }, "no-recent-snapshot etcd", says("26 hours old")},
		{"a weekly schedule", func(w *world) {
			w.snapshot(6 * 24 * time.Hour)
			w.State.Hosts["s1"].Config["etcd-snapshot-schedule-cron"] = "@weekly"
		}, "", nil},
		{"never any", func(w *world) { w.Hosts["s2"].Joined = now.AddDate(0, 0, -3) }, "no-recent-snapshot etcd", says("3 days")},
		{"no room for any", func(w *world) {
			w.snapshot(99 * time.Hour)
			for _, host := range []string{"s1", "s2", "s3"} {
				w.Hosts[host].Disks = disk(rke2.DataDir(rke2.DefaultDataDir).Snapshots(), 0)
			}
		}, "disk-full s1:/m; disk-full s2:/m; disk-full s3:/m", says("no recent snapshot")},
	})
}

func TestNodesAndAddons(t *testing.T) {
	checkFaults(t, newWorld, []fault{
		{"a kubelet ahead of the servers", func(w *world) {
			w.State.Nodes["a1"] = kube.Node{Ready: true, Version: rke2.Version{Major: 1, Minor: 35}}
		}, "version-skew cluster", says("newer than the API servers")},
		{"cordons", func(w *world) {
			w.State.Nodes["a1"] = kube.Node{Ready: true, Cordoned: true}
			w.State.Nodes["s1"] = kube.Node{Ready: true, Cordoned: true, CordonedFor: "upgrade"}
		}, "node-cordoned a1; node-cordoned s1", says("kubectl uncordon a1", "drover upgrade")},
		{"no Node", func(w *world) { delete(w.State.Nodes, "a1") }, "node-not-ready a1", says("has no Node")},
		{"manifests", func(w *world) {
			w.manifest("web.yaml", "a", "s1", "s2")
			w.manifest("web.yaml", "b", "s3")
			w.manifest("rke2-coredns-config.yaml", "a", "s1")
			w.manifest("rke2-canal.yaml", "a", "s1")
			w.manifest("emptied.yaml", emptySum, "s1")
			w.manifest("notes.txt", "a", "s1")
		}, "manifests-differ rke2-coredns-config.yaml; manifests-differ web.yaml", says("s2 and s3: missing")},
		{"an event counts until the checksum fits", func(w *world) {
			for _, name := range []string{"bad", "fixed", "skipped"} {
				w.manifest(name+".yaml", "new", "s1", "s2", "s3")
				w.event("Addon", "kube-system/"+name, "ApplyManifestFailed", "no matches for kind")
			}
			w.manifest("skipped.yaml.skip", "x", "s1", "s2", "s3")
			w.put("addons", "kube-system/fixed", "spec: {checksum: new}")
		}, "addon-failed bad.yaml", says("no matches for kind")},
		{"a failed chart accounts for the CNI, the Nodes, DNS and other charts", func(w *world) {
			w.drop("daemonsets", "kube-system/rke2-canal")
			w.chart("rke2-canal", "CrashLoopBackOff", time.Minute)
			w.logs["helm-install-rke2-canal-pod"] = "+ helm install\nError: values don't meet the schema\n"
			w.chart("rke2-metrics-server", "ContainerCreating", time.Hour)
			w.workload("deployments", "kube-system/"+dnsName, 1, 0, "")
			w.pod("kube-system/"+dnsName, "s1", "ContainerCreating", time.Hour)
			w.notReady("s1", noNetwork)
		}, "chart-failed HelmChart kube-system/rke2-canal",
			says("log: Error: values", "CNI canal is not rolled out", "s1: its Node", dnsName+" is not ready", "metrics-server is not installed")},
		{"the CNI cannot be pulled", func(w *world) {
			w.workload("daemonsets", "kube-system/rke2-canal", 4, 3, "")
			w.pod("kube-system/rke2-canal", "a1", "ImagePullBackOff", time.Second)
			w.notReady("a1", noNetwork)
		}, "cni-not-rolled-out CNI canal", says("on a1 is in ImagePullBackOff")},
		{"no CNI at all", func(w *world) {
			w.State.Hosts["s1"].Config["cni"] = "none"
			w.notReady("a1", noNetwork)
		}, "cni-not-rolled-out CNI none", nil},
		{"a new cluster is still settling", func(w *world) {
			w.workload("deployments", "kube-system/"+dnsName, 1, 0, "")
			w.pod("kube-system/"+dnsName, "s1", "ContainerCreating", time.Minute)
			w.chart("rke2-traefik-crd", "ContainerCreating", time.Minute)
			w.chart("rke2-traefik", "CrashLoopBackOff", time.Minute)
		}, "", says("still rolling out", "rke2-traefik is still being installed")},
		{"but not for ever", func(w *world) {
			w.workload("deployments", "kube-system/"+dnsName, 1, 0, "")
			w.pod("kube-system/"+dnsName, "s1", "ContainerCreating", time.Hour)
			w.chart("web", "ContainerCreating", time.Hour)
		}, "dns-not-rolled-out CoreDNS; chart-failed HelmChart kube-system/web", nil},
		{"a job that has only to be marked complete", func(w *world) {
			w.chart("web", "ContainerCreating", time.Hour)
			w.put("pods", "kube-system/helm-install-web-pod",
				"owner: helm-install-web, spec: {nodeName: s1, containers: [{name: main}]}, status: {phase: Succeeded}")
		}, "", says("yet to mark its job complete")},
		{"DNS is turned off", func(w *world) {
			w.drop("deployments", "kube-system/"+dnsName)
			w.State.Hosts["s1"].Config["disable"] = dnsChart
		}, "", nil},
		{"only add-ons' workloads count", func(w *world) {
			w.chart("web", "", time.Hour)
			for _, place := range []string{"shop/web", "shop/theirs"} {
				w.workload("deployments", place, 1, 0, "")
				w.pod(place, "a1", "CrashLoopBackOff", time.Second)
			}
		}, "addon-not-ready Deployment shop/web", says("kubectl -n shop logs web-pod -c main")},
		{"a list that fails is not an empty list", func(w *world) { w.broken = "daemonsets" }, "not-examined cluster", nil},
	})
}
