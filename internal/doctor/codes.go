package doctor

// Code names a kind of finding. Scripts may rely on it.
type Code string

// The codes of hosts and RKE2's units.
const (
	HostUnreachable         Code = "host-unreachable"
	NoCluster               Code = "no-cluster"
	ClusterSplit            Code = "cluster-split"
	OperationUnfinished     Code = "operation-unfinished"
	DiskFull                Code = "disk-full"
	ClockSkew               Code = "clock-skew"
	HostCertificateExpired  Code = "host-certificate-expired"
	HostCertificateExpiring Code = "host-certificate-expiring"
	NodePasswordRejected    Code = "node-password-rejected"
	HostIdentityLost        Code = "host-identity-lost"
	HostNotJoined           Code = "host-not-joined"
	HostAddressLost         Code = "host-address-lost"
	UnitFailed              Code = "unit-failed"
	UnitLooping             Code = "unit-looping"
	UnitStopped             Code = "unit-stopped"
	UnitStarting            Code = "unit-starting"
	ComponentFailing        Code = "component-failing"
)

// The codes of etcd and the cluster.
const (
	DatastoreEmptied      Code = "datastore-emptied"
	EtcdAlarm             Code = "etcd-alarm"
	EtcdQuorumLost        Code = "etcd-quorum-lost"
	EtcdMemberDown        Code = "etcd-member-down"
	EtcdLearnerStuck      Code = "etcd-learner-stuck"
	EtcdMemberWithoutHost Code = "etcd-member-without-host"
	EtcdSourceAddress     Code = "etcd-source-address"
	APIServerDown         Code = "api-server-down"
	VersionSkew           Code = "version-skew"
	ManifestsDiffer       Code = "manifests-differ"
	NoRecentSnapshot      Code = "no-recent-snapshot"
	AddonFailed           Code = "addon-failed"
	ChartFailed           Code = "chart-failed"
	AddonNotReady         Code = "addon-not-ready"
	WebhookDown           Code = "webhook-down"
	CNINotRolledOut       Code = "cni-not-rolled-out"
	DNSNotRolledOut       Code = "dns-not-rolled-out"
	NodeNotReady          Code = "node-not-ready"
	NodeWithoutHost       Code = "node-without-host"
	NodeCordoned          Code = "node-cordoned"
	NotExamined           Code = "not-examined"
)

// The codes of Ingresses and cert-manager.
const (
	IngressNoClass          Code = "ingress-no-class"
	IngressUnknownClass     Code = "ingress-unknown-class"
	IngressServiceMissing   Code = "ingress-service-missing"
	IngressTLSSecretMissing Code = "ingress-tls-secret-missing"
	CertificateNotReady     Code = "certificate-not-ready"
)

// The codes of External Secrets, in the order in which they are narrowed down.
const (
	ESOControllerDown   Code = "eso-controller-down"
	ESONotWatched       Code = "eso-not-watched"
	ESOStoreMissing     Code = "eso-store-missing"
	ESOStoreElsewhere   Code = "eso-store-in-other-namespace"
	ESOStoreWrongKind   Code = "eso-store-wrong-kind"
	ESOStoreNotAllowed  Code = "eso-store-not-allowed"
	ESOTargetName       Code = "eso-target-name"
	ESOCreationPolicy   Code = "eso-creation-policy"
	ESORemoteKey        Code = "eso-remote-key"
	ESORemoteProperty   Code = "eso-remote-property"
	ESOExtractNotJSON   Code = "eso-extract-not-json"
	ESONoRoleAnnotation Code = "eso-no-role-annotation"
	ESOAccessDenied     Code = "eso-access-denied"
	ESOCannotCreate     Code = "eso-cannot-create-secrets"
	ESONoRoute          Code = "eso-no-route"
	ESOStoreNotReady    Code = "eso-store-not-ready"
	ESOSecretEmpty      Code = "eso-secret-empty"
	ESONotSynced        Code = "eso-not-synced"
)
