package scenarios

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

const serverTLS = dataDir + "/server/tls/"

var authorities = []string{"server-ca", "client-ca", "request-header-ca", "etcd/server-ca", "etcd/peer-ca"}

// makeCompanyCA has OpenSSL make a root, an intermediate under it, and a client's certificate that claims to be an admin's.
const makeCompanyCA = `set -e; mkdir /run/company; cd /run/company
new() { name=$1 subject=$2; shift 2; openssl req -x509 -nodes -days 900 -keyout $name.key -out $name.crt -subj "$subject" "$@"; }
new root /CN=company-root -newkey ec -pkeyopt ec_paramgen_curve:P-384
new issuer /CN=company-issuer -newkey rsa:2048 -CA root.crt -CAkey root.key -addext basicConstraints=critical,CA:true,pathlen:1
new other /O=system:masters/CN=other -newkey rsa:2048 -CA issuer.crt -CAkey issuer.key -addext basicConstraints=CA:false`

// giveCompanyCA puts a CA into the inventory, and returns the files that were made for it.
func giveCompanyCA(c *harness.Cluster) map[string]string {
	c.Sh("server1", makeCompanyCA)
	files := map[string]string{}
	for _, name := range strings.Fields("root.crt issuer.crt issuer.key other.crt other.key") {
		files[name] = c.Sh("server1", "cat /run/company/"+name) + "\n"
	}
	c.Sh("server1", "rm -r /run/company")
	c.WriteInventoryFile("../files/ca.crt", files["issuer.crt"]+files["root.crt"])
	c.SetGroupVars("all", harness.Vars{"rke2_ca_certificate": "../files/ca.crt", "rke2_ca_key": files["issuer.key"]})
	return files
}

// caller asks the API with the CA and the token that it started with. busybox cannot verify a server, so it borrows its host's curl.
const caller = `apiVersion: v1
kind: Pod
metadata: {name: caller}
spec:
  nodeName: agent1
  volumes: [{name: host, hostPath: {path: /}}]
  containers:
  - name: caller
    image: "busybox:1"
    volumeMounts: [{name: host, mountPath: /host}]
    command:
    - busybox
    - sh
    - -c
    - |
      trap exit TERM
      cd /var/run/secrets/kubernetes.io/serviceaccount
      busybox cp ca.crt /host/var/tmp/caller.crt
      read -r token <token
      while busybox sleep 2; do
        busybox chroot /host /usr/bin/curl -s -m 10 -w '\n%{exitcode}-%{http_code}\n' --cacert /var/tmp/caller.crt \
          -H "Authorization: Bearer $token" https://$KUBERNETES_SERVICE_HOST/api | busybox tail -n 1 >>/host/var/tmp/caller.log
      done
`

func TestOwnCA(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1, Agents: 1})
	company := giveCompanyCA(c)
	underCompany := func(t *testing.T, c *harness.Cluster) {
		t.Helper()
		for _, stem := range authorities {
			issued := firstCertificate(t, c.Sh("server1", "cat "+serverTLS+stem+".crt"))
			must(t, issued.CheckSignatureFrom(firstCertificate(t, company["issuer.crt"])))
		}
		c.WriteFile("agent1", "/run/root.crt", company["root.crt"])
		c.WriteFile("agent1", "/run/other.pem", company["other.crt"]+company["issuer.crt"]+company["other.key"])
		if got := c.Sh("agent1", "curl -sS -o /dev/null -w '%{http_code}' --cacert /run/root.crt --cert /run/other.pem https://"+
			c.Address("server1")+":6443/api/v1/secrets"); got != "401" {
			t.Errorf("another certificate of the company's gets %s from the API", got)
		}
		for _, host := range c.Hosts() {
			c.WriteFile(host, "/run/sought", strings.Split(company["issuer.key"], "\n")[10])
			if found := c.Sh(host, "grep -rlsF -D skip -f /run/sought /etc/rancher /var/lib/drover /var/tmp /tmp /run/drover* "+
				serverTLS+" "+dataDir+"/server/cred; :"); found != "" {
				t.Errorf("%s has the issuer's key in %s", host, found)
			}
		}
	}
	c.Step("a key that does not fit is refused, and so are other files on the server", func(t *testing.T, c *harness.Cluster) {
		c.SetGroupVars("all", harness.Vars{"rke2_ca_key": company["other.key"]})
		refused(t, c, []string{"converge"}, "rke2_ca_key", "does not belong")
		c.SetGroupVars("all", harness.Vars{"rke2_ca_key": company["issuer.key"]})
		c.Sh("server1", placeCAs)
		refused(t, c, []string{"converge"}, "not under rke2_ca_certificate")
		c.Sh("server1", "rm -r "+serverTLS)
	})
	c.DroverExits(0, "converge")
	id, bundle := c.CAHashes("server1")["server1"][:8], filepath.Join(c.Home, "before.tar.gz")
	first := c.Sh("server1", "cat "+serverTLS+"server-ca.crt")
	firstKubeconfig, firstToken := privateFile(t, c, "artifacts/admin.conf"), c.Kubectl("create", "token", "default")
	c.SetGroupVars("all", harness.Vars{"rke2_cluster_id": id})

	c.Step("the cluster is under the company's CA, and admits only its own clients", func(t *testing.T, c *harness.Cluster) {
		underCompany(t, c)
		joinedPinned(t, c, "agent1")
		c.Kubectl("create", "configmap", "before")
		c.DroverExits(0, "snapshot", "save", "--out", bundle)
	})
	c.Step("its CAs are rotated while a pod calls the API", func(t *testing.T, c *harness.Cluster) {
		answered := func() {
			c.Sh("agent1", "touch /var/tmp/caller.log; cat /var/tmp/caller.log >>/var/tmp/caller.all; : >/var/tmp/caller.log")
			c.Eventually("the pod gets an answer", func() error {
				if calls := c.Sh("agent1", "cat /var/tmp/caller.log"); !strings.Contains(calls, "0-200") {
					return fmt.Errorf("its calls gave %q", calls)
				}
				return nil
			})
		}
		if c.Apply(caller); harness.Real {
			answered()
		}
		c.Kubectl("wait", "pod/caller", "--for", "condition=Ready", "--timeout", "2m")
		rotatesCAs(t, c, id, []string{"server1"}, []string{"agent1"}, "done  server1: note that it has started")
		mustContain(t, strings.Join(savedSnapshots(t, c), " "), "before-ca-rotation")
		underCompany(t, c)
		if harness.Real {
			answered()
			// 60 is curl's code for a certificate that it does not trust.
			if calls := c.Sh("agent1", "sort /var/tmp/caller.all | uniq -c"); strings.Contains(calls, " 60-") ||
				c.Kubectl("get", "pod", "caller", "-o", "jsonpath={.status.containerStatuses[0].restartCount}") != "0" {
				t.Errorf("the pod was restarted, or did not trust the API:\n%s", calls)
			}
		}
		worksAgain(t, c)
	})
	c.Step("the first CAs are dropped once no pod depends on them", func(t *testing.T, c *harness.Cluster) {
		drop := []string{"certs", "rotate-ca", "--drop-earlier", "--confirm", "rotate:" + id}
		refused(t, c, drop, "default/caller")
		present := c.Sh("server1", "cat "+serverTLS+"server-ca.crt")
		for _, namespace := range []string{"default", "kube-system"} {
			awaitLabField(c, "configmap kube-root-ca.crt -n "+namespace, `{.data.ca\.crt}`, present)
		}
		refused(t, c, drop, "default/caller")
		c.Kubectl("delete", "pods", "--all", "--all-namespaces", "--wait=false", "--grace-period", "1")
		c.Eventually("the old pods are gone", func() error {
			if result := c.Drover(append(drop, "--dry-run")...); result.Code != 0 {
				return errors.New(result.Stderr)
			}
			return nil
		})
		c.DroverExits(0, drop...)
		if err := tryKubeconfig(c, firstKubeconfig); err == nil || tokenStatus(c, firstToken) != "401" {
			t.Errorf("the first kubeconfig or token still works: %v", err)
		}
		worksAgain(t, c)
	})
	c.Step("the snapshot from before is restored", func(t *testing.T, c *harness.Cluster) {
		c.Kubectl("delete", "configmap", "before")
		c.DroverExits(0, "snapshot", "restore", bundle, "--confirm", "restore:"+id)
		c.Kubectl("get", "configmap", "before")
		if c.Sh("agent1", "cat "+dataDir+"/agent/server-ca.crt") != first {
			t.Error("the agent does not have the first CA")
		}
		nowRunning(t, c, []string{"server1"}, "agent1")
		worksAgain(t, c)
	})
}

// placeCAs gives a blank server CAs as an operator would.
const placeCAs = `set -e; mkdir -p ` + serverTLS + `etcd; cd ` + serverTLS + `
for stem in server-ca client-ca etcd/peer-ca; do
	openssl ecparam -name prime256v1 -genkey -out $stem.key
	openssl req -x509 -new -key $stem.key -subj /CN=placed -days 3650 -out $stem.crt
done`

func firstCertificate(t *testing.T, text string) *x509.Certificate {
	t.Helper()
	block, _ := pem.Decode([]byte(text + "\n"))
	if block == nil {
		t.Fatalf("no certificate in %q", text)
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	must(t, err)
	return certificate
}

// rotatesCAs runs the rotation, killing it after each of those lines, and requires new CAs everywhere under the same ID.
// The kubeconfig and a service account's token from before must go on working. others are the nodes without an API server.
func rotatesCAs(t *testing.T, c *harness.Cluster, id string, servers, others []string, killAfter ...string) {
	t.Helper()
	shared := func(host string) map[string]string {
		files := map[string]string{"service": c.Sh(host, "cat "+serverTLS+"service.current.key")}
		for _, stem := range authorities {
			files[stem] = c.Sh(host, "cat "+serverTLS+stem+".key")
		}
		return files
	}
	old, oldKubeconfig := shared("server1"), privateFile(t, c, "artifacts/admin.conf")
	token, started := c.Kubectl("create", "token", "default"), c.Invocations()
	args := []string{"certs", "rotate-ca", "--confirm", "rotate:" + id}
	// By a race, a server of real RKE2 that starts puts the supervisors' old certificate back. Here it always comes back.
	loseRace := func() {}
	if harness.Real && len(servers) == 1 {
		data := c.Kubectl("-n", "kube-system", "get", "secret", "rke2-serving", "-o", "jsonpath={.data}")
		loseRace = func() { c.Kubectl("-n", "kube-system", "patch", "secret", "rke2-serving", "-p", `{"data":`+data+`}`) }
	}
	for _, line := range killAfter {
		run := c.StartDrover(harness.Options{}, args...)
		run.WaitFor(line)
		run.Signal(syscall.SIGKILL)
		run.Wait()
		refused(t, c, []string{"converge"}, "drover certs rotate-ca")
		mustContain(t, c.DroverExits(0, "id").Stdout, id)
		loseRace()
	}
	if output := c.DroverExits(0, args...).Output(); strings.Contains(output, "PRIVATE KEY") {
		t.Errorf("a key was printed:\n%s", output)
	}
	mustContain(t, c.DroverExits(0, "id").Stdout, id)
	must(t, harness.Exactly(slices.Concat(servers, others)...)(harness.Changed(started, c.Invocations()), nil))
	now, serverCA := shared("server1"), firstCertificate(t, c.Sh("server1", "cat "+serverTLS+"server-ca.crt"))
	if changed := harness.Changed(old, now); len(changed) != len(old) {
		t.Errorf("only these keys are new: %v", changed)
	}
	shows := func(host, port string) {
		leaf := firstCertificate(t, c.Sh(host, "openssl s_client -connect 127.0.0.1:"+port+" </dev/null 2>/dev/null | openssl x509"))
		if leaf.CheckSignatureFrom(serverCA) != nil {
			t.Errorf("%s:%s shows a certificate from %s", host, port, leaf.Issuer)
		}
	}
	for _, host := range others {
		shows(host, "10250")
	}
	for _, server := range servers {
		shows(server, "6443")
		shows(server, "9345")
		if !maps.Equal(now, shared(server)) {
			t.Errorf("%s has other keys than server1", server)
		}
	}
	kubeconfig := privateFile(t, c, "artifacts/admin.conf")
	if kubeconfig == oldKubeconfig {
		t.Error("the kubeconfig was not refreshed")
	}
	must(t, errors.Join(tryKubeconfig(c, kubeconfig), tryKubeconfig(c, oldKubeconfig)))
	if status := tokenStatus(c, token); status != "200" {
		t.Errorf("the earlier token gets %s", status)
	}
	if aside, _ := filepath.Glob(filepath.Join(c.Inventory(), "artifacts/admin.conf.*")); aside != nil {
		t.Errorf("the kubeconfig was taken for another cluster's: %v", aside)
	}
}

func tryKubeconfig(c *harness.Cluster, kubeconfig string) error {
	c.WriteFile("server1", "/run/tried.conf", kubeconfig)
	result, err := c.Try("server1", dataDir+"/bin/kubectl --kubeconfig /run/tried.conf get nodes")
	if err == nil && result.Code != 0 {
		return errors.New(result.Output())
	}
	return err
}

func tokenStatus(c *harness.Cluster, token string) string {
	return c.Sh("server1", "curl -sS -o /dev/null -w '%{http_code}' --cacert "+serverTLS+"server-ca.crt -H 'Authorization: Bearer "+token+
		"' https://127.0.0.1:6443/api")
}
