package rke2

import "maps"

// KubeletDropIn renders KubeletConfiguration fields as the drop-in that follows RKE2's defaults.
func KubeletDropIn(data DataDir, fields map[string]any) (File, error) {
	document := map[string]any{}
	maps.Copy(document, fields)
	document["apiVersion"] = "kubelet.config.k8s.io/v1beta1"
	document["kind"] = "KubeletConfiguration"
	return YAMLFile(data.KubeletDropIn(), document)
}
