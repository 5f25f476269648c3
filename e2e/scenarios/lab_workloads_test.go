package scenarios

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

const labManifests = "/var/lib/rancher/rke2/server/manifests/"

const labWeb = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, ` + harness.Workload + `}]
`

const labBudget = `---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec:
  minAvailable: 2
  selector: {matchLabels: {app: web}}
`

const labCharts = `apiVersion: helm.cattle.io/v1
kind: HelmChartConfig
metadata: {name: rke2-coredns, namespace: kube-system}
spec: {valuesContent: "nodelocal: {enabled: true}"}
---
apiVersion: helm.cattle.io/v1
kind: HelmChart
metadata: {name: lost, namespace: default}
spec: {repo: "https://charts.invalid", chart: lost}
`

// TestLabWorkloads holds the kubelet, manifest controller and Helm controller of the stand-in and of RKE2 to the same,
// on a server set up by hand.
func TestLabWorkloads(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1})
	c.WriteFile("server1", "/etc/rancher/rke2/config.yaml", cniByHand(c)+"kubelet-arg: [max-pods=42]\ndisable: [rke2-metrics-server]\n")
	c.WriteFile("server1", labManifests+"web.yaml", labWeb+labBudget)
	c.Sh("server1", fetchTarball(harness.Older)+" | tar -xzC /usr/local && systemctl daemon-reload && systemctl start rke2-server")

	c.Step("the Node is Ready once the network plugin ran", func(_ *testing.T, c *harness.Cluster) {
		c.AwaitReadyNodes("server1")
		awaitLabField(c, "node server1", "{.status.nodeInfo.kubeletVersion} {.status.allocatable.pods}", harness.Older+" 42")
		awaitLabField(c, "pod -n kube-system etcd-server1", "{.status.containerStatuses[0].ready}", "true")
		awaitLabField(c, "job -n kube-system helm-install-rke2-"+c.CNI("canal"), "{.status.succeeded}", "1")
		c.Sh("server1", "test ! -e "+labManifests+"rke2-metrics-server.yaml")
	})

	c.Step("a budget forbids an eviction until it is dropped from its file", func(t *testing.T, c *harness.Cluster) {
		awaitLabField(c, "pdb web", "{.status.currentHealthy}", "2")
		drain := strings.Fields("drain server1 --pod-selector app=web --timeout")
		if _, err := c.TryKubectl("", append(drain, "1s")...); err == nil || !strings.Contains(err.Error(), "disruption budget") {
			t.Fatalf("got %v", err)
		}
		c.WriteFile("server1", labManifests+"web.yaml", labWeb)
		awaitLabField(c, "pdb", "{.items}", "[]")
		c.Kubectl(append(drain, "2m")...)
		awaitLabField(c, "pods -l app=web", "{.items[*].status.phase}", "Pending Pending")
		c.Kubectl("uncordon", "server1")
		awaitLabField(c, "deployment web", "{.status.readyReplicas}", "2")
	})

	c.Step("charts follow their configs, and a deleted file deletes nothing", func(_ *testing.T, c *harness.Cluster) {
		c.Sh("server1", "rm "+labManifests+"web.yaml")
		c.WriteFile("server1", labManifests+"charts.yaml", labCharts)
		awaitLabField(c, "addon -n kube-system charts", "{.spec.checksum}",
			c.Sh("server1", "sha256sum <"+labManifests+"charts.yaml | cut -c -64"))
		awaitLabField(c, "daemonset -n kube-system node-local-dns", "{.status.desiredNumberScheduled}", "1")
		awaitLabField(c, "pods -l job-name=helm-install-lost", "{.items[0].status.containerStatuses[0].state.waiting.reason}", "CrashLoopBackOff")
		c.Kubectl("get", "deployment", "web")
		c.Kubectl("delete", "helmchart", "-n", "kube-system", "rke2-coredns")
		awaitLabField(c, "deployments -n kube-system -l k8s-app=kube-dns", "{.items}", "[]")
	})
}

func awaitLabField(c *harness.Cluster, object, path, want string) {
	c.Eventually(object+" has "+path, func() error {
		got, err := c.TryKubectl("", append(strings.Fields("get "+object), "-o", "jsonpath="+path)...)
		if err == nil && got != want {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return err
	})
}
