package contract

import (
	"strings"
	"testing"
)

func TestAGroupOneSlipFromARole(t *testing.T) {
	const servers = "[kube_control_plane]\ns1\n[etcd]\ns1\n"
	for hosts, want := range map[string]string{
		servers + "[kube_nodes]\na1\n":                          "hosts:5: the group kube_nodes is one slip from kube_node, which lacks a1",
		servers + "[kube_node]\na1\n[Kube-Node]\na1\na2\n":      "which lacks a2",
		servers + "[kube_ndoe]\ns1\n":                           "from kube_node, which lacks s1",
		servers + "[kube_master]\ns2\n":                         "from kube_control_plane, which lacks s2",
		"[kube-control-plane]\ns1\n":                            "from kube_control_plane, which lacks s1",
		"[kube_control_plane]\ns1\n[ectd]\ne1\n":                "from etcd, which lacks e1",
		"[kube-master]\ns1\n[etcd]\ns1\n[kube-node]\na1\n":      "",
		"[kube_control_plane]\ns1\n[etcds]\ns1\n":               "",
		servers + "[etcd2]\ns1\n[kube_nodes]\n[kube_pods]\nx\n": "",

		servers + "[kube_nodes]\na1\n[kube_node:children]\nkube_nodes\n":                    "",
		servers + "[kube_node]\na1\n[kube_nodes:children]\nkube_node\nkube_control_plane\n": "",
	} {
		translation := Translate(load(t, files{"hosts": hosts}), Observed{})
		for _, err := range []error{translation.Refusal(), translation.AccessRefusal()} {
			if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", hosts, err, want)
			}
		}
	}
}
