package rke2

import "strings"

// DNSChart is the packaged chart of the cluster's DNS.
const DNSChart = "rke2-coredns"

// PackagedCharts names the charts that any supported release ships.
var PackagedCharts = strings.Fields(`
	harvester-cloud-provider harvester-csi-driver rancher-vsphere-cpi rancher-vsphere-csi rke2-calico rke2-calico-crd rke2-canal
	rke2-cilium rke2-coredns rke2-flannel rke2-ingress-nginx rke2-metrics-server rke2-multus rke2-ovirt-csi-driver rke2-runtimeclasses
	rke2-security-responder rke2-snapshot-controller rke2-snapshot-controller-crd rke2-snapshot-validation-webhook rke2-traefik
	rke2-traefik-crd`)
