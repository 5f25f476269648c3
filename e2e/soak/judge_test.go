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
	host := servers[len(servers)/2]
	const config, record = "/etc/rancher/rke2/config.yaml", "/var/lib/drover/record.json"
	tr.Sh(host, `set -e
cp -p `+config+` `+record+` /run/
chmod 644 `+config+`; echo '# more' >>`+config+`; echo restart_owed >>`+record+`; touch /usr/local/bin/.half
systemctl disable --quiet rke2-server
systemd-run --quiet --collect --unit=drover-stale flock /run/drover-lease/holder sleep 600
while flock -n /run/drover-lease/holder true; do sleep 0.1; done`)
	tr.Kubectl("label", "node", host, "stray=label")
	notices(host+": file "+config, host+": text "+config, "restart_owed", host+": file /usr/local/bin/.half", host+": unit rke2-server",
		host+": unit drover-stale", host+": lock", "Node "+host+": label stray")
	tr.Sh(host, `set -e
mv /run/config.yaml `+config+`; mv /run/record.json `+record+`; rm /usr/local/bin/.half
systemctl enable --quiet rke2-server; systemctl stop drover-stale`)
	tr.Kubectl("label", "node", host, "stray-")

	tr.Kubectl("cordon", host)
	notices(host + " is cordoned")
	tr.Kubectl("uncordon", host)

	tr.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, labels: {soak: write}}}")
	if lost := tr.lost([]string{"kept", "gone"}); !slices.Equal(lost, []string{"gone"}) {
		t.Errorf("lost: %v", lost)
	}
	tr.judge(nil)
}
