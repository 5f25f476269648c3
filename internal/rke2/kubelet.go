package rke2

import (
	"fmt"
	"maps"
	"regexp"
	"sync"
)

// kubeletDropIns holds each drop-in rendered so far. Most nodes have the same, and encoding it for each is slow.
var kubeletDropIns sync.Map

// KubeletDropIn renders KubeletConfiguration fields as the drop-in that follows RKE2's defaults.
func KubeletDropIn(data DataDir, fields map[string]any) (File, error) {
	key := fmt.Sprintf("%q %#v", data, fields)
	if file, rendered := kubeletDropIns.Load(key); rendered {
		return file.(File), nil
	}
	document := map[string]any{}
	maps.Copy(document, fields)
	document["apiVersion"] = "kubelet.config.k8s.io/v1beta1"
	document["kind"] = "KubeletConfiguration"
	file, err := YAMLFile(data.KubeletDropIn(), document)
	if err == nil {
		kubeletDropIns.Store(key, file)
	}
	return file, err
}

// KubeletFailedText is all that the journal says of a kubelet that has failed. RKE2 starts it again, for ever.
const KubeletFailedText = "Kubelet exited: exit status"

var kubeletRefusal = regexp.MustCompile(
	`failed to (?:parse kubelet flag|validate kubelet|load kubelet config|merge kubelet configs|set feature gates).{0,300}`)

// KubeletRefusal finds, at the end of a kubelet's log, why it will never start with its settings. It is empty for other failures.
func KubeletRefusal(log string) string { return kubeletRefusal.FindString(log) }
