package contract

import (
	"strings"
	"testing"
)

func TestANullLabelIsNoEmptyOne(t *testing.T) {
	translate := func(more string) *Translation {
		return Translate(load(t, files{
			"hosts":           "[kube_control_plane]\ns\n[etcd]\ns\n",
			"host_vars/s.yml": "node_labels: {team: shop, empty: '', retired: null}\n" + more,
		}), Observed{})
	}
	got := translate("")
	must(t, got.Refusal())
	equal(t, "labels", got.Cluster.Node("s").Labels, map[string]string{"team": "shop", "empty": ""})
	equal(t, "null", got.Cluster.Node("s").NullLabels, []string{"retired"})
	err := translate("rke2_host_config: {node-label: [retired=x]}").Refusal()
	if err == nil || !strings.Contains(err.Error(), "bring it back") {
		t.Errorf("with node-label: %v", err)
	}
}
