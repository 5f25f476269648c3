package kube

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAVolumeIsLocalToTheNodesWhoseDisksItIsOn(t *testing.T) {
	nodes := map[string]Node{
		"a": {Name: "a", Labels: map[string]string{"host": "a", "topology.kubernetes.io/zone": "one", "pool": "fast"}},
		"b": {Name: "b", Labels: map[string]string{"host": "b", "topology.kubernetes.io/zone": "two", "pool": "fast"}},
	}
	local, csi := corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{}}, corev1.PersistentVolumeSource{}
	for _, c := range []struct {
		source           corev1.PersistentVolumeSource
		key, value, want string
	}{
		{local, "host", "a", "a"}, {local, "metadata.name", "b", "b"}, {local, "pool", "fast", "a b"},
		{csi, "host", "b", "b"}, {csi, "topology.kubernetes.io/zone", "one", ""}, {csi, "pool", "fast", ""},
	} {
		term := corev1.NodeSelectorTerm{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: c.key, Operator: "In", Values: []string{c.value}}},
		}
		holders := holdersOf(corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: c.source,
			NodeAffinity:           &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}},
		}}, nodes)
		if slices.Sort(holders); strings.Join(holders, " ") != c.want {
			t.Errorf("%s=%s: %v", c.key, c.value, holders)
		}
	}
}
