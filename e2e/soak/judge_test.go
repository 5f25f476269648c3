package soak

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// noticesDamage spoils the state of an undisturbed run in the ways that the judge is there for, and fixes it again.
func (t *trial) noticesDamage(test *testing.T) {
	t.site = t.with(test)
	notices := func(texts ...string) {
		test.Helper()
		verdict := fmt.Sprint(t.compare())
		for _, text := range texts {
			if !strings.Contains(verdict, text) {
				test.Errorf("%q is missing from the verdict:\n%s", text, verdict)
			}
		}
	}
	host := servers[len(servers)/2]
	const config, record = "/etc/rancher/rke2/config.yaml", "/var/lib/drover/record.json"
	t.Sh(host, `set -e
cp -p `+config+` `+record+` /run/
chmod 644 `+config+`; echo '# more' >>`+config+`; echo restart_owed >>`+record+`; touch /usr/local/bin/.half
systemctl disable --quiet rke2-server
systemd-run --quiet --collect --unit=drover-stale flock /run/drover-lease/holder sleep 600
while flock -n /run/drover-lease/holder true; do sleep 0.1; done`)
	t.Kubectl("label", "node", host, "stray=label")
	notices(host+": file "+config, host+": text "+config, "restart_owed", host+": file /usr/local/bin/.half", host+": unit rke2-server",
		host+": unit drover-stale", host+": lock", "Node "+host+": label stray")
	t.Sh(host, `set -e
mv /run/config.yaml `+config+`; mv /run/record.json `+record+`; rm /usr/local/bin/.half
systemctl enable --quiet rke2-server; systemctl stop drover-stale`)
	t.Kubectl("label", "node", host, "stray-")

	t.Kubectl("cordon", host)
	notices(host + " is cordoned")
	t.Kubectl("uncordon", host)

	t.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, labels: {soak: write}}}")
	if lost := t.lost([]string{"kept", "gone"}); !slices.Equal(lost, []string{"gone"}) {
		test.Errorf("lost: %v", lost)
	}
	t.judge(nil)
}
