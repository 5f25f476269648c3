package rke2

import (
	"cmp"
	"path"
)

// Fixed paths on a host.
const (
	DefaultDataDir     = "/var/lib/rancher/rke2"
	ConfigDir          = "/etc/rancher/rke2"
	ConfigPath         = ConfigDir + "/config.yaml"
	ConfigDropInDir    = ConfigPath + ".d"
	ScheduleDropInPath = ConfigDropInDir + "/00-drover-snapshots.yaml"
	JoinDropInPath     = ConfigDropInDir + "/50-drover-join.yaml"
	PinDropInPath      = ConfigDropInDir + "/zz-drover-pin.yaml"
	RancherDropInPath  = ConfigDropInDir + "/50-rancher.yaml"
	RegistriesPath     = ConfigDir + "/registries.yaml"
	KubeconfigPath     = ConfigDir + "/rke2.yaml"
	NodePasswordPath   = "/etc/rancher/node/password"
	KubeletDir         = "/var/lib/kubelet"
)

// Ports that RKE2 does not let anyone change.
const (
	SupervisorPort  = 9345
	APIPort         = 6443
	KubeletPort     = 10250
	EtcdClientPort  = 2379
	EtcdPeerPort    = 2380
	EtcdMetricsPort = 2381
	EtcdGatewayPort = 2382
)

// DataDir is RKE2's data folder on a host.
type DataDir string

func (d DataDir) Join(elem ...string) string {
	return path.Join(append([]string{string(d)}, elem...)...)
}

// Manifests is the folder whose files RKE2 applies to the cluster.
func (d DataDir) Manifests() string { return d.Join("server/manifests") }

// KubeletDropIn is drover's kubelet drop-in, which sorts after RKE2's own defaults.
func (d DataDir) KubeletDropIn() string { return d.Join("agent/etc/kubelet.conf.d/50-drover.conf") }

// TLS is the folder of a server's CAs and certificates.
func (d DataDir) TLS() string { return d.Join("server/tls") }

// ServerCA is the cluster's CA on a server.
func (d DataDir) ServerCA() string { return d.Join("server/tls/server-ca.crt") }

func (d DataDir) ServerCAKey() string { return d.Join("server/tls/server-ca.key") }

// AgentCA is the copy of the cluster's CA that every node keeps.
func (d DataDir) AgentCA() string { return d.Join("agent/server-ca.crt") }

// Token is the server token in full form.
func (d DataDir) Token() string { return d.Join("server/token") }

// AgentToken is the agent token in full form, or a link to Token.
func (d DataDir) AgentToken() string { return d.Join("server/agent-token") }

// Passwords holds the tokens that the supervisor accepts.
func (d DataDir) Passwords() string { return d.Join("server/cred/passwd") }

// encryptionConfigName is the file in server/cred that holds the keys that encrypt Secrets.
const encryptionConfigName = "encryption-config.json"

func (d DataDir) EtcdTLS() string { return d.Join("server/tls/etcd") }

// Etcd is the folder of the member's data. It may be a mount point.
func (d DataDir) Etcd() string { return d.Join("server/db/etcd") }

// EtcdDatabase is the member's database, which has the form of a snapshot.
func (d DataDir) EtcdDatabase() string { return d.Join("server/db/etcd/member/snap/db") }

func (d DataDir) EtcdName() string { return d.Join("server/db/etcd/name") }

// Snapshots is the default folder of etcd snapshots.
func (d DataDir) Snapshots() string { return d.Join("server/db/snapshots") }

// Images is the folder whose archives RKE2 imports at each start.
func (d DataDir) Images() string { return d.Join("agent/images") }

// Kubectl appears during a node's first start.
func (d DataDir) Kubectl() string { return d.Join("bin/kubectl") }

// Crictl appears with Kubectl, and needs CrictlConfig in CRI_CONFIG_FILE.
func (d DataDir) Crictl() string { return d.Join("bin/crictl") }

// CrictlConfig names the socket of RKE2's containerd.
func (d DataDir) CrictlConfig() string { return d.Join("agent/etc/crictl.yaml") }

func (d DataDir) PodManifests() string { return d.Join("agent/pod-manifests") }

func (c Config) DataDir() DataDir { return DataDir(cmp.Or(c.Text("data-dir"), DefaultDataDir)) }
