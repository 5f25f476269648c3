package scenarios

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-rke2/drover/e2e/harness"
)

// diagnosis holds the findings by "code subject".
type diagnosis map[string]doctorFinding

type doctorFinding struct {
	Code, Subject, Cause string
	Evidence, Explains   []string
	Next                 struct{ Host, Command string }
}

func (d diagnosis) text(key string) string { return fmt.Sprint(d[key]) }

// awaitFindings waits until the doctor has exactly these findings, since some faults take a moment to show.
func awaitFindings(c *harness.Cluster, want []string, args ...string) (found diagnosis) {
	c.Eventually("the doctor's findings", func() error {
		result := c.Drover(append([]string{"doctor", "-o", "json"}, args...)...)
		var report struct{ Findings []doctorFinding }
		if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Code != 1 {
			return fmt.Errorf("exit code %d: %s", result.Code, result.Output())
		}
		found = diagnosis{}
		var wrong []string
		for _, f := range report.Findings {
			key := f.Code + " " + f.Subject
			if found[key] = f; !slices.Contains(want, key) {
				wrong = append(wrong, fmt.Sprintf("unexpected: %v", f))
			}
		}
		for _, key := range want {
			if _, has := found[key]; !has {
				wrong = append(wrong, "missing: "+key)
			}
		}
		if len(wrong) > 0 {
			return fmt.Errorf("\n%s", strings.Join(wrong, "\n"))
		}
		return nil
	})
	return found
}

func certificateEndingIn(t *testing.T, left time.Duration) string {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(left)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func tellEtcd(c *harness.Cluster, path, request string) string {
	return c.Sh("server1", "cd "+dataDir+"/server/tls/etcd && curl -fsS --cacert server-ca.crt --cert ./client.crt --key ./client.key "+
		harness.Quote("-d", request, "https://127.0.0.1:2382/v3/"+path))
}

// unpackBundle returns all that a bundle holds, after its files' names.
func unpackBundle(t *testing.T, file string) string {
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the bundle: %v, %v", info, err)
	}
	content, err := exec.Command("tar", "-xzvOf", file).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, content)
	}
	return string(content)
}

// TestDoctor plants every fault that the doctor knows, many at a time, and requires exactly their findings.
func TestDoctor(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 3, Agents: 3, Spare: 1})
	servers := []string{"server1", "server2", "server3"}
	const manifests, dropIn = dataDir + "/server/manifests/", "/etc/rancher/rke2/config.yaml.d/90-fault.yaml"
	const podManifests, proxyCertificate = dataDir + "/agent/pod-manifests/", dataDir + "/agent/client-kube-proxy.crt"
	cni := c.CNI("canal")
	bundle := filepath.Join(c.Home, "report.tar.gz")
	c.SetGroupVars("all", harness.Vars{"kube_network_plugin": "canal", "enable_nodelocaldns": false, "rke2_token": plantedSecret + "token",
		"rke2_registries": harness.Vars{
			"configs": harness.Vars{
				"registry.example": harness.Vars{"auth": harness.Vars{"username": "ci", "password": plantedSecret + "registry"}},
			},
		}})

	c.Step("blank hosts have no cluster, and a new cluster has no finding", func(t *testing.T, c *harness.Cluster) {
		awaitFindings(c, []string{"no-cluster cluster"})
		c.DroverExits(0, "converge")
		mustContain(t, c.DroverExits(0, "doctor").Stdout, "No findings")
	})

	lasting := []string{"manifests-differ lonely.yaml", "no-recent-snapshot etcd", "disk-full server3:" + dataDir + "/server/db/snapshots"}
	c.Step("faults of the running cluster and its objects", func(t *testing.T, c *harness.Cluster) {
		for _, server := range servers {
			c.WriteFile(server, manifests+"broken.yaml", "apiVersion: example.com/v1\nkind: Unknown\nmetadata: {name: x}\n")
			c.WriteFile(server, manifests+"crasher.yaml", doctorDeployment("default", "crasher", "crash", ""))
		}
		c.WriteFile("server2", manifests+"lonely.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: lonely}\n")
		c.WriteFile("server1", dataDir+"/server/db/snapshots/etcd-snapshot-server1-1700000000", "old")
		c.Sh("server3",
			"d="+dataDir+"/server/db/snapshots; mkdir -p $d && mount -t tmpfs -o size=1m tmpfs $d && head -c 1048576 /dev/zero >$d/.filler")
		c.Sh("agent1", "date -s '+5 minutes'")
		c.WriteFile("agent2", proxyCertificate, certificateEndingIn(t, 5*24*time.Hour))
		c.SetGroups("spare1", "kube_node")
		objects := plantObjects(c)
		c.Apply("apiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata: {name: lost, namespace: default}\n" +
			"spec: {repo: 'https://charts.invalid', chart: lost}\n" +
			"---\napiVersion: v1\nkind: Node\nmetadata: {name: ghost}\n")
		c.Kubectl("cordon", "agent3")
		tellEtcd(c, "cluster/member/add", `{"peerURLs":["https://`+c.Address("spare1")+`:2380"],"isLearner":true}`)
		c.Sh("server1", `sed -i 's/"version": 1/&, "key_rotation": {"leader": "server1"}/' /var/lib/drover/record.json`)
		learner := "etcd-learner-stuck " + c.Address("spare1")

		want := slices.Concat(lasting, objects, []string{
			"addon-failed broken.yaml", "addon-not-ready Deployment default/crasher", "chart-failed HelmChart default/lost", "clock-skew agent1",
			"host-certificate-expiring agent2", "host-not-joined spare1", "node-without-host ghost", "node-cordoned agent3", learner,
			"operation-unfinished key rotation",
		})
		found := awaitFindings(c, want)
		mustContain(t, found.text("addon-failed broken.yaml"), "could not find the requested resource")
		mustContain(t, found.text("eso-access-denied ExternalSecret shop/denied"), "controller's log", "AccessDeniedException")
		mustContain(t, found.text("certificate-not-ready Certificate shop/web"), "ClusterIssuer acme", "Ingress shop/waiting has no TLS Secret")

		// In the journal, since a real kubelet writes over what is added to its log.
		c.Sh("server1", fmt.Sprintf(`logger --journald <<END
OBJECT_SYSTEMD_UNIT=rke2-server.service
MESSAGE=$(cat /etc/rancher/node/password) saw %[1]stoken, %[1]sregistry and %[1]sdata
END`, plantedSecret))
		var printed string
		untouched(t, c, func() { printed = c.DroverExits(1, "doctor", "--bundle", bundle).Output() }, "server1", "agent1")
		t.Log(printed)
		content := unpackBundle(t, bundle)
		mustContain(t, content, "hosts/agent1/rke2-agent.log", "hosts/server2/etcd.log", "pods/eso/", "rke2 is up and running",
			"saw ********, ******** and ********")
		for _, secret := range []string{plantedSecret, "PRIVATE KEY", "::server:", c.Sh("server1", "cat /etc/rancher/node/password")} {
			if at := strings.Index(content+printed, secret); at >= 0 {
				t.Errorf("a secret is shown: %.200s", (content + printed)[max(0, at-100):])
			}
		}

		c.Sh(found[learner].Next.Host, found[learner].Next.Command)
		c.Sh("server1", `sed -i 's/, "key_rotation": {[^}]*}//' /var/lib/drover/record.json`)
		c.Sh("agent1", "rm /var/lib/lab-clock-offset")
		c.WriteFile("agent2", proxyCertificate, certificateEndingIn(t, 300*24*time.Hour))
		c.SetGroups("spare1")
		for _, server := range servers {
			c.Sh(server, "rm "+manifests+"broken.yaml "+manifests+"crasher.yaml")
		}
		c.Kubectl("uncordon", "agent3")
		c.Kubectl("delete", "--wait=false", "node/ghost", "deployment/crasher", "helmchart/lost")
		c.Kubectl("delete", "--wait=false", "--all-namespaces", "ingresses,certificates,externalsecrets",
			"--field-selector", "metadata.name!=sound")
	})

	c.Step("faults of agents, the CNI and DNS", func(t *testing.T, c *harness.Cluster) {
		awaitLabField(c, "helmchart -n default", "{.items}", "[]")
		c.Kubectl("-n", "kube-system", "delete", "daemonset", map[string]string{"canal": "rke2-canal", "flannel": "kube-flannel-ds"}[cni])
		c.Kubectl("-n", "kube-system", "delete", "--ignore-not-found", "deployment", "rke2-coredns-rke2-coredns-autoscaler")
		c.Kubectl("-n", "kube-system", "scale", "deployment", "rke2-coredns-rke2-coredns", "--replicas=0")
		c.Kubectl("-n", "eso", "scale", "deployment", "external-secrets", "--replicas=0")
		c.Apply("apiVersion: acme.cert-manager.io/v1\nkind: Challenge\nmetadata: {name: unreadable, namespace: shop}\nspec: {dnsName: 5}\n")
		c.Sh("agent1", "echo another >/etc/rancher/node/password; systemctl restart --no-block rke2-agent")
		c.WriteFile("agent2", dropIn, "node-label: [unclosed\n")
		c.Sh("agent2", "systemctl restart --no-block rke2-agent")
		c.Sh("agent3", "systemctl kill -s STOP rke2-agent")
		c.Kubectl("patch", "node", "agent3", "--subresource=status", "-p",
			`{"status":{"conditions":[{"type":"Ready","status":"False","message":"PLEG is not healthy"}]}}`)
		lasting = append(lasting, "cni-not-rolled-out CNI "+cni, "dns-not-rolled-out CoreDNS",
			"eso-controller-down Deployment eso/external-secrets")
		found := awaitFindings(c,
			append([]string{"node-password-rejected agent1", "unit-looping agent2", "node-not-ready agent3", "not-examined cluster"}, lasting...))
		mustContain(t, found.text("unit-looping agent2"), "yaml")

		c.Kubectl("delete", "challenge", "-n", "shop", "unreadable")
		c.Kubectl(strings.Fields(found["node-password-rejected agent1"].Next.Command)[1:]...)
		c.Sh("agent1", "timeout 100 systemctl start rke2-agent && rm /etc/rancher/node/password")
		c.WriteFile("agent2", "/etc/systemd/system/rke2-agent.service.d/fault.conf", "[Service]\nRestart=no\n")
		c.Sh("agent2", "systemctl daemon-reload; systemctl restart --no-block rke2-agent")
		c.Sh("agent2", fetchTarball(harness.Older)+
			" | tar -xzC /tmp bin/rke2 && mv /tmp/bin/rke2 /usr/local/bin/.new && mv /usr/local/bin/.new /usr/local/bin/rke2")
		c.WriteFile("agent3", dropIn, "token: wrong\n")
		c.Sh("agent3", "systemctl kill -s CONT rke2-agent; systemctl restart --no-block rke2-agent")
		c.SetGroups("server3")
		found = awaitFindings(c, []string{
			"host-identity-lost agent1", "unit-failed agent2", "unit-starting agent3", "etcd-member-without-host server3", "version-skew cluster",
			"manifests-differ lonely.yaml", "no-recent-snapshot etcd", "cni-not-rolled-out CNI " + cni, "dns-not-rolled-out CoreDNS",
			"eso-controller-down Deployment eso/external-secrets",
		})
		mustContain(t, found["etcd-member-without-host server3"].Next.Command, "drover node remove server3 --dead -i ")
		c.SetGroups("server3", "kube_control_plane", "etcd")
	})

	c.Step("faults of servers", func(t *testing.T, c *harness.Cluster) {
		members, _ := c.Members("server1")
		alarm := fmt.Sprintf(`{"memberID":"%d","alarm":"NOSPACE","action":`, members[0].ID)
		tellEtcd(c, "maintenance/alarm", alarm+`"ACTIVATE"}`)
		awaitFindings(c, append([]string{"etcd-alarm etcd"}, lasting...), "--limit", "server1")
		// A full database is not a lost quorum.
		mustContain(t, c.DroverExits(1, "health", "--limit", "server1", "-o", "json").Stdout, "NOSPACE", `"quorum": true`)
		tellEtcd(c, "maintenance/alarm", alarm+`"DEACTIVATE"}`)

		c.Sh("server2", "rm "+podManifests+"kube-apiserver.yaml")
		c.Sh("server3", "rm "+podManifests+"etcd.yaml")
		awaitFindings(c, append([]string{"api-server-down server2", "etcd-member-down server3"}, lasting...), "--limit", "server1")
	})

	c.Step("without a quorum it works over SSH", func(t *testing.T, c *harness.Cluster) {
		c.Do(harness.PowerOff, "server2", "server3")
		c.Sh("agent2", "systemctl reset-failed rke2-agent")
		c.Sh("agent3", "systemctl stop rke2-agent")
		c.WriteFile("agent3", proxyCertificate, certificateEndingIn(t, -time.Hour))
		c.WriteFile("agent3", dataDir+"/agent/server-ca.crt", certificateEndingIn(t, time.Hour))
		found := awaitFindings(c, []string{
			"host-unreachable server2", "host-unreachable server3", "etcd-quorum-lost etcd", "unit-stopped agent2",
			"host-certificate-expired agent3",
			"cluster-split inventory", "version-skew cluster", "no-recent-snapshot etcd",
		}, "--limit", "agent2,agent3", "--bundle", bundle)
		mustContain(t, found.text("etcd-quorum-lost etcd"), "drover recover")
		mustContain(t, unpackBundle(t, bundle), "hosts/server1/rke2-server.log", "etcd-quorum-lost", "the last change was 'drover ")
		mustContain(t, strings.Join(historyOf(t, c), "\n"), "drover converge: succeeded")
		metricsHave(t, c, 1, "healthy* 0", "etcd_quorum* 0", "host_reachable* 0", `certificate_remaining_seconds* -\d+`)
	})
}
