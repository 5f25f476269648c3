package soak

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// noticesDamage spoils the state of an undisturbed run in the ways that the judge is there for, and mends it again.
func (tr *trial) noticesDamage(t *testing.T) {
	tr.site = tr.with(t)
	notices := func(texts ...string) {
		t.Helper()
		verdict := fmt.Sprint(tr.compare())
		for _, text := range texts {
			if !strings.Contains(verdict, text) {
				t.Errorf("%q is missing from the verdict:\n%s", text, verdict)
			}
		}
	}
	const config, record = "/etc/rancher/rke2/config.yaml", "/var/lib/drover/record.json"
	tr.Sh("server2", `set -e
cp -p `+config+` `+record+` /run/
chmod 644 `+config+`; echo '# more' >>`+config+`; echo restart_owed >>`+record+`; touch /usr/local/bin/.half
systemctl disable --quiet rke2-server
systemd-run --quiet --collect --unit=drover-stale flock /run/drover-lease/holder sleep 600
while flock -n /run/drover-lease/holder true; do sleep 0.1; done`)
	tr.Kubectl("label", "node", "server2", "stray=label")
	notices("server2: file "+config, "server2: text "+config, "restart_owed", "server2: file /usr/local/bin/.half", "server2: unit rke2-server",
		"server2: unit drover-stale", "server2: lock", "Node server2: label stray")
	tr.Sh("server2", `set -e
mv /run/config.yaml `+config+`; mv /run/record.json `+record+`; rm /usr/local/bin/.half
systemctl enable --quiet rke2-server; systemctl stop drover-stale`)
	tr.Kubectl("label", "node", "server2", "stray-")

	tr.Kubectl("cordon", "server2")
	notices("server2 is cordoned")
	tr.Kubectl("uncordon", "server2")

	tr.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, labels: {soak: write}}}")
	if lost := tr.lost([]string{"kept", "gone"}); !slices.Equal(lost, []string{"gone"}) {
		t.Errorf("lost: %v", lost)
	}
	tr.judge(nil)
}
