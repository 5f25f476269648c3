package scenarios

import (
	"maps"
	"regexp"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

const (
	handToken        = "marker-token-of-the-hand-built-cluster"
	registryPassword = "marker-registry-password"
	handRegistries   = "mirrors:\n  quay.io:\n    endpoint: [https://mirror.example]\nconfigs:\n  mirror.example:\n" +
		"    auth: {username: u, password: " + registryPassword + "}\n"
	handChartConfig = `apiVersion: helm.cattle.io/v1
kind: HelmChartConfig
metadata: {name: rke2-coredns, namespace: kube-system}
spec: {valuesContent: "replicaCount: 3"}
`
)

// cniByHand is the line of config.yaml that a server needs where the lab lacks RKE2's default plugin.
func cniByHand(c *harness.Cluster) string {
	if cni := c.CNI("canal"); cni != "canal" {
		return "cni: " + cni + "\n"
	}
	return ""
}

// buildByHand follows RKE2's quick start, with what sites commonly add.
func buildByHand(_ *testing.T, c *harness.Cluster) {
	for _, host := range c.Hosts() {
		c.Sh(host, fetchTarball(harness.Stable)+" | tar -xz -C /usr/local && systemctl daemon-reload")
		c.WriteFile(host, "/etc/rancher/rke2/registries.yaml", handRegistries)
	}
	c.WriteFile("server1", "/etc/rancher/rke2/token", handToken+"\n")
	c.WriteFile("server1", configPath, cniByHand(c)+"token-file: /etc/rancher/rke2/token\ntls-san: [k8s.example.org]\n"+
		"write-kubeconfig-mode: \"0640\"\nkubelet-arg: [--max-pods=200]\n")
	c.WriteFile("server1", configPath+".d/10-site.yaml", "kubelet-arg+: [image-gc-high-threshold=90]\netcd-snapshot-retention: 9\n"+
		"disable: [rke2-snapshot-controller, rke2-snapshot-controller-crd]\n")
	c.WriteFile("server1", dataDir+"/server/manifests/dns-values.yaml", handChartConfig)
	c.Sh("server1", "systemctl enable -q --now rke2-server")
	// By itself, Flannel would tolerate no harder taint.
	c.WriteFile("agent1", configPath, "node-name: worker-a\nnode-label: [rack=r7]\nnode-taint: [gpu=true:PreferNoSchedule]\n")
	c.WriteFile("agent1", configPath+".d/10-join.yaml",
		"server: https://"+c.Address("server1")+":9345\ntoken: "+c.Sh("server1", "cat "+dataDir+"/server/node-token")+"\n")
	c.Sh("agent1", "systemctl enable -q --now rke2-agent")
	c.AwaitReadyNodes("server1", "worker-a")
}

var pasteHeading = regexp.MustCompile(`(?m)^  # ---- (\S+)\n`)

// paste puts the lines of a refusal into the files that it names.
func paste(t *testing.T, c *harness.Cluster, refusal string) {
	t.Helper()
	names, contents := pasteHeading.FindAllStringSubmatch(refusal, -1), pasteHeading.Split(refusal, -1)[1:]
	if len(names) == 0 {
		t.Fatalf("no lines to paste in:\n%s", refusal)
	}
	for i, name := range names {
		c.WriteInventoryFile(name[1], contents[i])
	}
}

// TestAdopt takes over a cluster that runs with RKE2's defaults.
func TestAdopt(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1, Agents: 1})
	c.Lab()
	c.SetGroups("server1", "kube_control_plane", "etcd", "kube_node")
	c.Step("it is built by hand", buildByHand)
	// A chart that was uninstalled and installed again would have another UID.
	identity := func(c *harness.Cluster) string {
		return c.Kubectl("get", "nodes,helmcharts,helmchartconfigs", "-A", "-o",
			`jsonpath={range .items[*]}{.metadata.name} {.metadata.uid} {.spec.valuesContent}{"\n"}{end}`) +
			c.Sh("server1", "cat "+dataDir+"/server/token "+dataDir+"/server/db/etcd/name")
	}
	var before, output string

	c.Step("the first converge is refused with the lines that keep what runs", func(t *testing.T, c *harness.Cluster) {
		charts := strings.Fields(c.Sh("server1", "cd "+dataDir+"/server/manifests && "+
			"ls rke2-coredns.yaml rke2-metrics-server.yaml rke2-ingress-nginx.yaml rke2-runtimeclasses.yaml | sed 's,^,helmchart/,; s/.yaml//'"))
		c.Eventually("the charts are there", func() error {
			_, err := c.TryKubectl("", append([]string{"-n", "kube-system", "get", "helmchartconfig/rke2-coredns"}, charts...)...)
			return err
		})
		before = identity(c)
		untouched(t, c, func() { output = c.DroverExits(3, "converge").Stderr })
		mustContain(t, output, "kube_pods_subnet: 10.42.0.0/16", "rke2_ingress_controller: ingress-nginx", "etcd-snapshot-retention: 9",
			"kube_override_hostname: worker-a")
		if !harness.Real { // there the lab's inventory may have these already
			mustContain(t, output, "kube_network_plugin: canal", "kube_proxy_mode: iptables")
		}
		paste(t, c, output)
	})
	c.Step("with them it is adopted, and runs as it did", func(t *testing.T, c *harness.Cluster) {
		hashes := c.CAHashes()
		output += c.DroverExits(0, "plan", "-v").Output() + c.DroverExits(0, "converge").Output()
		nowRunning(t, c, []string{"server1"}, "worker-a")
		if after := identity(c); after != before || !maps.Equal(hashes, c.CAHashes()) {
			t.Errorf("the cluster was:\n%s\nand is:\n%s", before, after)
		}
		mustContain(t, runningArgs(c, "server1"), "proxy-mode=iptables", "ingress-nginx", c.CNI("canal"), "k8s.example.org", "0640",
			"max-pods=200", "image-gc-high-threshold=90", `"--etcd-snapshot-retention","9"`)
		mustContain(t, runningArgs(c, "worker-a"), "rack=r7", "gpu=true:PreferNoSchedule")
		mustContain(t, c.Sh("agent1",
			"cat /etc/rancher/rke2/registries.yaml "+configPath+".before-drover "+configPath+".d/10-join.yaml.before-drover"),
			registryPassword, "node-label: [rack=r7]", "token: K10")
		if strings.Contains(output, handToken) || strings.Contains(output, registryPassword) {
			t.Errorf("a secret was printed:\n%s", output)
		}
	})
	c.Step("the next converge has nothing to do", func(t *testing.T, c *harness.Cluster) {
		untouched(t, c, func() { c.DroverExits(0, "converge") })
	})
	c.Step("preflight knows the members' own ports", func(t *testing.T, c *harness.Cluster) {
		mustContain(t, c.DroverExits(0, "preflight").Stdout, "with 0 warnings", "this cluster")
	})
}
