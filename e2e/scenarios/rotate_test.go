package scenarios

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/drover-rke2/drover/e2e/harness"
)

func TestRotations(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 3, Agents: 1})
	c.Sh("server2", placeCAs)
	id := c.CAHashes("server2")["server2"][:8]
	c.DroverExits(0, "converge")
	if now := c.CAHashes("agent1")["agent1"][:8]; now != id {
		t.Fatalf("the CA that was placed on server2 is %s, and the cluster's %s", id, now)
	}
	phrase := "rotate:" + id
	everyone := append([]string{"agent1"}, threeServers...)

	c.Step("checks and refusals change nothing", func(t *testing.T, c *harness.Cluster) {
		untouched(t, c, func() {
			mustContain(t, c.DroverExits(0, "certs", "check").Stdout, "agent1", "364 days")
			mustContain(t, c.DroverExits(1, "certs", "check", "--warn-days", "400", "-o", "json").Stdout, `"status": "expiring"`)
			refused(t, c, []string{"certs", "rotate", "--service", "apiserver"}, "api-server")
			mustContain(t, c.DroverExits(4, "certs", "rotate-ca").Stderr, "--confirm "+phrase)
			mustContain(t, c.DroverExits(0, "certs", "rotate-ca", "--dry-run", "-o", "json").Stdout, "give the datastore new CAs")
			for _, noun := range []string{"token", "secrets"} {
				mustContain(t, c.DroverExits(4, noun, "rotate").Stderr, "--confirm "+phrase)
				c.DroverExits(4, noun, "rotate", "--confirm", "rotate:00000000")
			}
		})
	})
	c.Step("one service's certificates change on the wire", func(t *testing.T, c *harness.Cluster) {
		api, etcd := serialOnWire(c, "server2", "6443"), serialOnWire(c, "server2", "2379")
		restartsOnly(t, c, []string{"server2"}, func() {
			c.DroverExits(0, "certs", "rotate", "--service", "api-server", "--limit", "server2,agent1")
		})
		if serialOnWire(c, "server2", "6443") == api || serialOnWire(c, "server2", "2379") != etcd {
			t.Error("the API server should show a new certificate, and etcd its old one")
		}
	})
	c.Step("expired certificates are rotated without an API or a quorum", func(t *testing.T, c *harness.Cluster) {
		for _, server := range threeServers {
			expire(t, c, server, "etcd/peer-server-client.crt", "etcd/peer-ca")
			expire(t, c, server, "etcd/server-client.crt", "etcd/server-ca")
		}
		before := map[string]string{}
		for _, server := range threeServers {
			before[server] = serialOnWire(c, server, "2379") + serialOnWire(c, server, "6443")
			c.Sh(server, "kill -9 $(pgrep -x etcd)") // its peers' connections would outlive the expiry
		}
		kubeconfig := privateFile(t, c, "artifacts/admin.conf")
		mustContain(t, c.DroverExits(1, "health").Stdout, "no quorum")
		mustContain(t, c.DroverExits(1, "certs", "check").Stdout, "expired")

		restartsOnly(t, c, everyone, func() { mustContain(t, c.DroverExits(0, "certs", "rotate").Stdout, "(expired)", "364 days") })
		nowRunning(t, c, threeServers, "agent1")
		for _, server := range threeServers {
			for _, port := range []string{"2379", "6443"} {
				if strings.Contains(before[server], serialOnWire(c, server, port)) {
					t.Errorf("%s:%s shows its old certificate", server, port)
				}
			}
		}
		if privateFile(t, c, "artifacts/admin.conf") == kubeconfig {
			t.Error("the kubeconfig was not refreshed")
		}
	})
	c.Step("a CA rotation that is killed is finished by the next", func(t *testing.T, c *harness.Cluster) {
		rotatesCAs(t, c, id, threeServers, []string{"agent1"}, "done  server1: give the datastore", "done  server2: restart")
		c.DroverExits(0, "plan", "--detailed-exitcode")
	})
	c.Step("a token rotation that is killed is finished by the next", func(t *testing.T, c *harness.Cluster) {
		old := strings.TrimSpace(privateFile(t, c, "credentials/rke2_token"))
		var output string
		restartsOnly(t, c, everyone, func() {
			run := c.StartDrover(harness.Options{}, "token", "rotate", "--confirm", phrase)
			run.WaitFor("done  server1: give the datastore")
			run.Signal(syscall.SIGKILL)
			output = run.Wait().Output()
			refused(t, c, []string{"plan"}, "drover token rotate")
			output += c.DroverExits(0, "token", "rotate", "--confirm", phrase).Output()
		})
		token := strings.TrimSpace(privateFile(t, c, "credentials/rke2_token"))
		if kept := privateFile(t, c, "credentials/rke2_old_tokens"); token == old || kept != old+"\n" || strings.Contains(output, token) ||
			strings.Contains(output, old) {
			t.Errorf("the token was %s and is %s; kept: %q; printed:\n%s", old, token, kept, output)
		}
		for _, server := range threeServers {
			status := func(password string) string {
				return c.Sh("agent1", "curl -sk -o /dev/null -w '%{http_code}' -u node:"+password+" https://"+c.Address(server)+":9345/v1-rke2/readyz")
			}
			if withOld, withNew := status(old), status(token); withOld != "401" || withNew != "200" {
				t.Errorf("%s answers the old token with %s and the new one with %s", server, withOld, withNew)
			}
		}
		c.DroverExits(0, "plan", "--detailed-exitcode")
	})
	c.Step("Secrets get a new key that every server has", func(t *testing.T, c *harness.Cluster) {
		c.Kubectl("create", "secret", "generic", "kept", "--from-literal", "word=rosebud")
		keys := func(host string) string { return c.Sh(host, "cat "+dataDir+"/server/cred/encryption-config.json") }
		old := keys("server1")
		restartsOnly(t, c, threeServers, func() { c.DroverExits(0, "secrets", "rotate", "--confirm", phrase) })
		for _, server := range threeServers {
			result, err := c.KubectlOn(server, "", "get", "secret", "kept", "-o", "go-template={{base64decode .data.word}}")
			if now := keys(server); err != nil || result.Stdout != "rosebud" || now == old || now != keys("server1") {
				t.Errorf("%s reads %q (%v) with the keys %s", server, result.Output(), err, now)
			}
		}
	})
}

// serialOnWire is the serial number of the certificate that a port of a host shows.
func serialOnWire(c *harness.Cluster, host, port string) string {
	return c.Sh(host, "openssl s_client -connect 127.0.0.1:"+port+" </dev/null 2>/dev/null | openssl x509 -noout -serial")
}

// expire has a server's own CA sign one of its certificates again, with an end that has passed.
func expire(t *testing.T, c *harness.Cluster, host, name, authority string) {
	t.Helper()
	const dir = dataDir + "/server/tls/"
	load := func(stem string) tls.Certificate {
		pair, err := tls.X509KeyPair([]byte(c.Sh(host, "cat "+dir+stem+".crt")), []byte(c.Sh(host, "cat "+dir+stem+".key")))
		if err != nil {
			t.Fatal(err)
		}
		return pair
	}
	leaf, ca := load(strings.TrimSuffix(name, ".crt")).Leaf, load(authority)
	leaf.NotBefore, leaf.NotAfter = time.Now().AddDate(-1, 0, -1), time.Now().AddDate(0, 0, -1)
	signed, err := x509.CreateCertificate(rand.Reader, leaf, ca.Leaf, leaf.PublicKey, ca.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	c.WriteFile(host, dir+name, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})))
}
