package scenarios

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

const (
	addonFiles = dataDir + "/server/manifests/"
	// addonSecret is in a Secret and in a chart's login, and must be in no output.
	addonSecret = "s3cr3t-of-the-shop"
)

const addonShop = `apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop, namespace: shop}
spec:
  replicas: 1
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers: [{name: shop, ` + harness.Workload + `, resources: {requests: {cpu: 0.01}}}]
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: shop}
stringData: {word: ` + addonSecret + `}
`

const addonExtra = `---
apiVersion: v1
kind: ConfigMap
metadata: {name: extra, namespace: shop}
data: {a: b}
`

// addonArgo is a chart that stands in for Argo CD's: it has the CRD, and nothing that acts on it.
const addonArgo = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: applications.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: Application, plural: applications}
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object,
    x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm}
data: {colour: "{{ .Values.colour }}"}
`

const addonIngress = `apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: classless, namespace: shop}
spec: {defaultBackend: {service: {name: shop, port: {number: 80}}}}
`

// addonHelmArchive packs a program that only tells its version, as Helm's archives are laid out.
const addonHelmArchive = `cd /root && dir=linux-$(dpkg --print-architecture) && mkdir $dir &&
printf '#!/bin/sh\nprintf v3.18.4\n' >$dir/helm && tar -czf helm.tgz $dir && sha256sum helm.tgz >helm.tgz.sha256sum`

// addonRepo is the add-ons' files, beside the inventory.
type addonRepo struct{ c *harness.Cluster }

func (r addonRepo) write(t *testing.T, name, content string) {
	t.Helper()
	path := filepath.Join(r.c.Home, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func (r addonRepo) shop() harness.Vars {
	return harness.Vars{"name": "shop", "manifests": filepath.Join(r.c.Home, "shop.yaml")}
}

func (r addonRepo) argo(colour string) harness.Vars {
	return harness.Vars{"name": "argocd", "chart": filepath.Join(r.c.Home, "argo"), "values": harness.Vars{"colour": colour}}
}

func (r addonRepo) list(entries ...harness.Vars) {
	r.c.SetGroupVars("all", harness.Vars{"rke2_addons": append([]harness.Vars{}, entries...)})
}

func expectField(t *testing.T, c *harness.Cluster, want, path string, object ...string) {
	t.Helper()
	if got := c.Kubectl(append([]string{"get", "-o", "jsonpath={" + path + "}", "--ignore-not-found"}, object...)...); got != want {
		t.Errorf("%s of %v is %q, want %q", path, object, got, want)
	}
}

func TestAddons(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1, Spare: 1})
	repo := addonRepo{c}
	repo.write(t, "shop.yaml", addonShop+addonExtra)
	repo.write(t, "argo/Chart.yaml", "apiVersion: v2\nname: argo\nversion: 1.0.0\n")
	repo.write(t, "argo/templates/all.yaml", addonArgo)
	repo.list(repo.shop(), repo.argo("red"))
	policy := harness.Vars{"require_class": true, "enforce": "admission_policy"}
	c.SetGroupVars("all", harness.Vars{
		"rke2_ingress_policy": policy,
		// An add-on waits for its chart's pods, and node-local DNS needs an image and a kernel module that a lab may lack.
		"enable_nodelocaldns": false, "dns_memory_limit": "321Mi",
		"helm_enabled": true, "helm_download_url": "file://localhost/root/helm.tgz",
		"rke2_gitops": harness.Vars{"tool": "argocd", "repository": "https://git.invalid/cluster.git", "path": "lab", "password": addonSecret},
	})
	says := func(t *testing.T, result harness.Result, wants ...string) {
		t.Helper()
		output := result.Stdout + result.Stderr
		if mustContain(t, output, wants...); strings.Contains(output, addonSecret) || strings.Contains(output, "czNjcjN0") {
			t.Errorf("a secret is shown:\n%s", output)
		}
	}

	c.Step("converge bootstraps the cluster with its add-ons, and then has nothing to do", func(t *testing.T, c *harness.Cluster) {
		for _, host := range c.Hosts() {
			c.Sh(host, addonHelmArchive)
		}
		c.DroverExits(0, "converge")
		c.Sh("server1", "test -x /usr/local/bin/helm")
		expectField(t, c, "1", ".status.availableReplicas", "-n", "shop", "deploy/shop")
		expectField(t, c, "red", ".data.colour", "-n", "argocd", "cm/argocd-cm")
		expectField(t, c, "", ".metadata.name", "-n", "argocd", "applications")
		c.DroverExits(0, "plan", "--detailed-exitcode")
	})

	c.Step("a user gets a kubeconfig of their own", issuesUserKubeconfigs)
	c.Step("the history outlasts its file, and holds up nothing", historyOutlasts)
	c.Step("the add-ons are listed, and the metrics whole", func(t *testing.T, c *harness.Cluster) {
		addonsAre(c, "shop drover  ready", `argocd drover 1\.0\.0 ready`, "gitops-root drover  not-installed", "rke2-coredns rke2 .* ready")
		metricsHave(t, c, 0, "healthy* 1", "etcd_quorum* 1", "nodes_ready* 1", `snapshot_age_seconds* \d+`, "etcd_quota_bytes* 2147483648",
			`etcd_size_bytes* \d{5,}`, `certificate_remaining_seconds* 3\d{7}`)
	})

	c.Step("drift is seen and healed", func(t *testing.T, c *harness.Cluster) {
		c.Kubectl("-n", "shop", "set", "image", "deploy/shop", "shop=busybox:2")
		c.Kubectl("-n", "shop", "patch", "secret/login", "-p", `{"stringData": {"word": "other"}}`)
		c.Kubectl("-n", "shop", "delete", "cm/extra")
		says(t, c.DroverExits(2, "addons", "plan", "--detailed-exitcode"), "heal Deployment shop/shop", "image: busybox:2",
			"heal Secret shop/login", "heal ConfigMap shop/extra")
		addonsAre(c, "shop drover  drifted")
		expectField(t, c, "busybox:2", ".spec.template.spec.containers[0].image", "-n", "shop", "deploy/shop")
		c.DroverExits(0, "addons", "converge")
		expectField(t, c, "busybox:1", ".spec.template.spec.containers[0].image", "-n", "shop", "deploy/shop")
		expectField(t, c, "b", ".data.a", "-n", "shop", "cm/extra")
	})

	c.Step("the schema, an admission policy and another owner refuse at plan time", func(t *testing.T, c *harness.Cluster) {
		// The policy stays in the cluster, and drover itself no longer knows it.
		c.SetGroupVars("all", harness.Vars{"rke2_ingress_policy": nil})
		repo.write(t, "bad.yaml", addonIngress+"---\n"+strings.Replace(addonIngress, "namespace: shop", "namespace: later", 1)+`---
{apiVersion: v1, kind: Service, metadata: {name: typo, namespace: later}, spec: {prots: []}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: drover-ingress-policy}}`)
		repo.write(t, "shop.yaml", addonShop+"immutible: true\n"+addonExtra)
		repo.list(repo.shop(), harness.Vars{"name": "bad", "manifests": filepath.Join(c.Home, "bad.yaml")})
		untouched(t, c, func() {
			says(t, c.DroverExits(3, "addons", "converge"),
				"refuses Ingress shop/classless", "refuses Ingress later/classless", "spec.ingressClassName must be set",
				`unknown field "spec.prots"`, `unknown field "immutible"`, "belongs to the add-on ingress-policy")
		}, "server1")
		c.SetGroupVars("all", harness.Vars{"rke2_ingress_policy": policy})
	})

	c.Step("a dropped object needs its gate, and new values reach the release", func(t *testing.T, c *harness.Cluster) {
		repo.write(t, "shop.yaml", addonShop)
		repo.list(repo.shop(), repo.argo("blue"),
			harness.Vars{"name": "dns", "chart_config": "rke2-coredns", "values": harness.Vars{"replicaCount": 3}})
		says(t, c.DroverExits(0, "addons", "plan", "-o", "markdown"), "| delete | ConfigMap shop/extra", "-    colour: red", "+    colour: blue")
		c.DroverExits(4, "addons", "converge")
		expectField(t, c, "b", ".data.a", "-n", "shop", "cm/extra")
		c.DroverExits(0, "addons", "converge", "--confirm", "prune:shop")
		expectField(t, c, "", ".data.a", "-n", "shop", "cm/extra")
		expectField(t, c, "blue", ".data.colour", "-n", "argocd", "cm/argocd-cm")
		mustContain(t, c.Kubectl("-n", "kube-system", "get", "helmchartconfig/rke2-coredns", "-o", "jsonpath={.spec.valuesContent}"),
			"replicaCount: 3", "321Mi")
		c.Kubectl("-n", "kube-system", "get", "secret/sh.helm.release.v1.rke2-coredns.v2")
	})

	c.Step("bootstrap waits for the root, whose status is planted", func(t *testing.T, c *harness.Cluster) {
		bootstrap := c.StartDrover(harness.Options{}, "gitops", "bootstrap")
		bootstrap.WaitFor("start wait until Application argocd/root has synced")
		expectField(t, c, `{"prune":true,"selfHeal":true}`, ".spec.syncPolicy.automated", "-n", "argocd", "application/root")
		source := c.Kubectl("-n", "argocd", "get", "application/root", "-o", "jsonpath={.spec.source}")
		c.Kubectl("-n", "argocd", "patch", "application/root", "--type=merge", "-p",
			`{"status": {"sync": {"status": "Synced", "revision": "abc123", "comparedTo": {"source": `+source+`}}}}`)
		result := bootstrap.Wait()
		if says(t, result, "Application argocd/root has synced to abc123"); result.Code != 0 {
			t.Errorf("exit code %d", result.Code)
		}
	})

	c.Step("a later server gets the same files, though the add-on has left the inventory", func(t *testing.T, c *harness.Cluster) {
		repo.list(repo.argo("blue"))
		c.SetGroups("spare1", "kube_control_plane")
		says(t, c.DroverExits(0, "converge"), "the add-on shop has left the inventory")
		addonsAre(c, "shop drover  not-in-inventory")
		const sums = "cd " + addonFiles + " && sha256sum drover-*"
		if first, later := c.Sh("server1", sums), c.Sh("spare1", sums); first != later || !strings.Contains(later, "drover-shop.yaml") {
			t.Errorf("server1 has\n%s\nand spare1\n%s", first, later)
		}
	})

	c.Step("prune deletes, and handoff leaves the release", func(t *testing.T, c *harness.Cluster) {
		says(t, c.DroverExits(4, "addons", "prune", "shop"), "Namespace shop: everything in the namespace goes with it")
		untouched(t, c, func() {
			c.DroverExits(4, "addons", "prune", "shop", "--confirm", "prune:argocd")
			gated(t, c, "handoff:argocd", "addons", "handoff", "argocd")
		})
		c.DroverExits(0, "addons", "prune", "shop", "--confirm", "prune:shop")
		expectField(t, c, "", ".metadata.name", "ns/shop")
		says(t, c.DroverExits(0, "addons", "handoff", "argocd", "--confirm", "handoff:argocd"))
		c.DroverExits(0, "addons", "handoff", "gitops-root", "--confirm", "handoff:gitops-root")
		c.DroverExits(0, "addons", "handoff", "dns", "--confirm", "handoff:dns")
		c.Sh("server1", "grep -q 321Mi "+addonFiles+"rke2-coredns-config.yaml")
		for _, host := range []string{"server1", "spare1"} {
			if left := c.Sh(host, "cd "+addonFiles+" && echo drover-*"); left != "drover-ingress-policy.yaml" {
				t.Errorf("%s has %s", host, left)
			}
		}
	})

	c.Step("a corrected chart installs and upgrades, and nothing is uninstalled", correctedChart)

	c.Step("a bootstrap that fails blocks no plan", func(t *testing.T, c *harness.Cluster) {
		// This chart lacks Flux's CRDs, so RKE2 cannot apply the root.
		repo.list(harness.Vars{"name": "flux", "chart": filepath.Join(c.Home, "flaky"), "values": harness.Vars{"port": 80}})
		c.SetGroupVars("all", harness.Vars{"rke2_gitops": harness.Vars{"tool": "flux", "repository": "https://git.invalid/cluster.git"}})
		bootstrap := c.StartDrover(harness.Options{}, "gitops", "bootstrap")
		c.Eventually("the root's file is written", func() error {
			_, err := c.TryKubectl("", "-n", "kube-system", "get", "addon/drover-gitops-root")
			return err
		})
		bootstrap.Signal(os.Interrupt)
		bootstrap.Wait()
		says(t, c.DroverExits(0, "plan"), "its bootstrap did not finish")
	})

	c.Step("a failing Helm job is still pending after an interruption, and its log is shown", func(t *testing.T, c *harness.Cluster) {
		repo.list(harness.Vars{"name": "lost", "chart": "lost", "repo": "https://charts.invalid", "version": "1.0.0"})
		first := c.StartDrover(harness.Options{}, "addons", "converge", "lost")
		c.Eventually("the job's Pod crashes", func() error {
			_, err := c.TryKubectl("", "-n", "kube-system", "wait", "pod", "-l", "job-name=helm-install-lost", "--timeout=5s",
				"--for=jsonpath={.status.containerStatuses[0].state.waiting.reason}=CrashLoopBackOff")
			return err
		})
		first.Signal(os.Interrupt)
		first.Wait()
		// Between its pauses a real Pod runs again, so the job's state is not known.
		says(t, c.DroverExits(1, "addons", "converge", "lost", "--wait-timeout", "4s"),
			"the Helm job kube-system/helm-install-lost is", "charts.invalid")
		c.DroverExits(0, "addons", "prune", "lost", "--confirm", "prune:lost")
		expectField(t, c, "", ".metadata.name", "-n", "kube-system", "helmchart/lost")
		// By now an uninstall would long have run.
		expectField(t, c, "", ".metadata.name", "-n", "kube-system", "helmchart/argocd")
		expectField(t, c, "blue", ".data.colour", "-n", "argocd", "cm/argocd-cm")
		expectField(t, c, "", ".metadata.labels", "-n", "argocd", "application/root")
		expectField(t, c, "lab", ".spec.source.path", "-n", "argocd", "application/root")
	})
}
