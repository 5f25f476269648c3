package scenarios

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

// plantedWebhook has an API server call that address whenever a Node or a Lease is written.
const plantedWebhook = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: planted}
webhooks:
- name: planted.example.com
  clientConfig: {url: "https://%s:8443/"}
  rules: [{apiGroups: ["", coordination.k8s.io], apiVersions: [v1], resources: [nodes, leases], operations: [CREATE, UPDATE]}]
  failurePolicy: Ignore
  sideEffects: None
  admissionReviewVersions: [v1]
  timeoutSeconds: 1
`

func TestDrill(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1, Spare: 2})
	c.SetGroupVars("all", harness.Vars{"rke2_disposable": true})
	c.DroverExits(0, "converge")
	writeNote(c, "before")

	c.Step("a drill destroys etcd's data and brings it back", func(t *testing.T, c *harness.Cluster) {
		member := "cat " + dataDir + "/server/db/etcd/name"
		before := c.Sh("server1", member)
		untouched(t, c, func() { gated(t, c, confirmed(c, "drill")[1], "snapshot", "drill") }, "server1")
		junit := filepath.Join(c.Home, "drill.xml")
		var report struct {
			OK       bool
			Recovery float64 `json:"recovery_seconds"`
			Checks   []struct{ Name string }
		}
		if err := json.Unmarshal([]byte(c.DroverExits(0, confirmed(c, "drill", "snapshot", "drill", "-o", "json", "--junit", junit)...).Stdout),
			&report); err != nil {
			t.Fatal(err)
		}
		var suites struct {
			Cases []struct{} `xml:"testsuite>testcase"`
		}
		text, _ := os.ReadFile(junit) // an empty text does not parse
		if err := xml.Unmarshal(text, &suites); err != nil || !report.OK || report.Recovery <= 0 || len(suites.Cases) != len(report.Checks) {
			t.Errorf("the reports disagree (%v): %+v\n%s", err, report, text)
		}
		if c.Sh("server1", member) == before {
			t.Error("etcd is the member that it was")
		}
		c.Sh("server1", "! ls -d "+dataDir+"/server/db/before-restore-*/etcd/member")
		nowRunning(t, c, []string{"server1"})
		hasJustNotes(t, c, "before")
	})

	c.Step("a copy is inert", func(t *testing.T, c *harness.Cluster) {
		c.Sh("spare2", "systemd-run --unit=planted systemd-socket-activate --accept -l "+c.Address("spare2")+":8443 /bin/true")
		heard := func(host string) bool {
			return strings.Contains(c.Sh("spare2", "journalctl --sync; journalctl -q -o cat -u planted"), "from "+c.Address(host)+":")
		}
		awaitHeard := func(host string) {
			c.Eventually("the listener hears "+host, func() error { return harness.Exactly("true")([]string{fmt.Sprint(heard(host))}, nil) })
		}
		c.Apply(fmt.Sprintf(plantedWebhook, c.Address("spare2")))
		bundle := filepath.Join(c.Home, "production.tar.gz")
		c.DroverExits(0, "snapshot", "save", "--out", bundle)
		drill := []string{"snapshot", "drill", "--from", bundle, "--confirm", "drill:blank"}
		refused(t, c, drill, "server1 is not blank")
		awaitHeard("server1")
		c.Do(harness.PowerOff, "server1") // to spare the machine; the listener stands for all that the snapshot names

		c.SetGroups("server1")
		c.SetGroups("spare1", "kube_control_plane", "etcd", "kube_node")
		c.SetGroupVars("all", harness.Vars{
			"kube_vip_enabled": true, "kube_vip_controlplane_enabled": true, "kube_vip_arp_enabled": true, "kube_vip_address": "192.0.2.10",
			"rke2_server_config": harness.Vars{"etcd-s3": true, "etcd-s3-bucket": "production", "etcd-s3-endpoint": c.Address("spare2") + ":8443"},
		})
		mustContain(t, c.DroverExits(0, append(drill, "--keep")...).Stdout, "the API serves the secrets", "the drill passed")
		hasJustNotes(t, c, "before")
		c.Sh("spare1", "! pgrep -f '^[^ ]*kube-(scheduler|controller)' && ! grep -r etcd-s3 /etc/rancher/rke2 && ! grep -rl kube-vip "+
			dataDir+"/server/manifests")
		c.Sh("spare1", "! ip route get "+c.Address("server1")+" && ! curl -m 2 "+c.Address("spare2")+":8443")
		mustContain(t, c.Kubectl("get", "nodes", "-o", "name"), "node/drover-drill-", "node/server1")
		c.Eventually("the copy has tried the webhook", func() error {
			return harness.Exactly("tried")(strings.Fields(c.Sh("spare1",
				"if grep -qs planted.example.com /var/log/containers/kube-apiserver*; then echo tried; fi")), nil)
		})
		refused(t, c, []string{"converge"}, "inert copy")

		mustContain(t, c.DroverExits(0, append(drill, "-o", "junit")...).Stdout, `name="an earlier copy is wiped"`,
			`name="the copy is wiped"`, `failures="0"`)
		c.Sh("spare1", "test ! -e "+dataDir+" && test ! -e /var/lib/drover && ! pgrep -x etcd")
		if heard("spare1") {
			t.Error("the copy has reached the listener")
		}
		c.Sh("spare1", "curl -m 2 "+c.Address("spare2")+":8443 || :")
		awaitHeard("spare1")
	})
}
