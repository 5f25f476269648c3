package config

import (
	"strings"

	"github.com/drover-rke2/drover/e2e/internal/catalog"
	"github.com/drover-rke2/drover/e2e/standin/disk"
)

type kind int

const (
	text kind = iota
	list
	boolean
	number
	duration
)

// Flags describe what a command accepts. Each word of a line is name[|alias...][=default][@ENVIRONMENT_VARIABLE].
type Flags []struct {
	kind  kind
	words string
}

// With adds flags that take a text.
func (f Flags) With(words string) Flags { return append(Flags{{text, words}}, f...) }

// WithLists adds flags that may be repeated.
func (f Flags) WithLists(words string) Flags { return append(Flags{{list, words}}, f...) }

// WithSwitches adds boolean flags.
func (f Flags) WithSwitches(words string) Flags { return append(Flags{{boolean, words}}, f...) }

// Common are the flags of every command.
var Common = Flags{
	{text, "config|c log|l data-dir|d=" + disk.DefaultData + "@RKE2_DATA_DIR"},
	{boolean, "debug@RKE2_DEBUG alsologtostderr"},
}

func perComponent(suffix string) string {
	return strings.Join([]string{
		"cloud-controller-manager", "etcd", "kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler", "",
	}, suffix+" ")
}

// Agent are the flags of `rke2 agent`.
var Agent = append(Flags{
	{text, `audit-policy-file@RKE2_AUDIT_POLICY_FILE bind-address cloud-provider-config cloud-provider-name
		container-runtime-endpoint default-runtime image-credential-provider-bin-dir image-credential-provider-config kubelet-path
		node-name@RKE2_NODE_NAME pause-image pod-security-admission-config-file private-registry=/etc/rancher/rke2/registries.yaml
		profile@RKE2_CIS_PROFILE resolv-conf runtime-image server|s@RKE2_URL snapshotter system-default-registry
		token|t@RKE2_TOKEN token-file@RKE2_TOKEN_FILE vmodule ` + perComponent("-image")},
	{list, `airgap-extra-registry control-plane-probe-configuration control-plane-resource-limits control-plane-resource-requests
		kube-proxy-arg kubelet-arg node-external-dns node-external-ip node-internal-dns node-ip|i node-label node-taint ` +
		perComponent("-extra-env") + perComponent("-extra-mount")},
	{boolean, `disable-default-registry-endpoint enable-pprof node-name-from-cloud-provider-metadata nonroot-devices
		protect-kernel-defaults selinux@RKE2_SELINUX with-node-id`},
	{number, "lb-server-port=6444 v"},
}, Common...)

// s3Flags spells the S3 options as the server has them, and with the short aliases of `rke2 etcd-snapshot`.
func s3Flags(aliases bool) Flags {
	flags := Flags{
		{text, `-access-key@AWS_ACCESS_KEY_ID -secret-key@AWS_SECRET_ACCESS_KEY -session-token@AWS_SESSION_TOKEN -bucket
			-bucket-lookup-type -config-secret -endpoint=s3.amazonaws.com -endpoint-ca -folder -proxy -region=us-east-1`},
		{boolean, "= -insecure -skip-ssl-verify"},
		{number, "-retention=5"},
		{duration, "-timeout=5m"},
	}
	for i, line := range flags {
		flags[i].words = ""
		for word := range strings.FieldsSeq(line.words) {
			end := strings.IndexAny(word+"=", "=@")
			flags[i].words += " etcd-s3" + word[:end]
			if aliases {
				flags[i].words += "|s3" + word[:end]
			}
			flags[i].words += word[end:]
		}
	}
	return flags
}

// Server returns the flags of `rke2 server`.
func Server(release catalog.Release) Flags {
	flags := append(Flags{
		{text, `advertise-address agent-token@RKE2_AGENT_TOKEN agent-token-file@RKE2_AGENT_TOKEN_FILE cluster-domain=cluster.local
			cluster-reset-restore-path datastore-cafile datastore-certfile datastore-endpoint@RKE2_DATASTORE_ENDPOINT datastore-keyfile
			egress-selector-mode=agent etcd-snapshot-dir etcd-snapshot-name=etcd-snapshot etcd-snapshot-schedule-cron helm-job-image
			secrets-encryption-provider=aescbc service-node-port-range=30000-32767 servicelb-namespace
			write-kubeconfig|o@RKE2_KUBECONFIG_OUTPUT write-kubeconfig-group write-kubeconfig-mode=0600@RKE2_KUBECONFIG_MODE`},
		{list, `cluster-cidr cluster-dns cni=canal@RKE2_CNI disable etcd-arg ingress-controller=ingress-nginx@RKE2_INGRESS_CONTROLLER
			kube-apiserver-arg kube-cloud-controller-manager-arg kube-controller-manager-arg kube-scheduler-arg service-cidr tls-san`},
		{boolean, `cluster-reset@RKE2_CLUSTER_RESET disable-agent disable-apiserver disable-cloud-controller disable-controller-manager
			disable-etcd disable-kube-proxy disable-scheduler embedded-registry enable-servicelb etcd-disable-snapshots
			etcd-expose-metrics etcd-snapshot-compress secrets-encryption supervisor-metrics tls-san-security=true`},
		{number, "etcd-snapshot-retention=5"},
		{duration, "etcd-snapshot-reconcile-interval=10m"},
	}, append(s3Flags(false), Agent...)...)
	if release.HelmControllerArg {
		// No release of the lab has one of these two without the other.
		flags = flags.WithLists("helm-controller-arg").WithSwitches("prime")
	}
	return flags
}

// Snapshot are the flags of `rke2 etcd-snapshot`.
var Snapshot = append(Flags{
	{text, "node-name@RKE2_NODE_NAME etcd-server=https://127.0.0.1:9345 etcd-token|t name=on-demand etcd-snapshot-dir|dir"},
	{boolean, "etcd-snapshot-compress|snapshot-compress"},
	{number, "etcd-snapshot-retention|snapshot-retention=5"},
}, append(s3Flags(true), Common...)...)
