package spec

import (
	"net/netip"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
)

// Node is one host and what it should become.
type Node struct {
	// Host is the inventory name; Name is the Kubernetes node name.
	Host, Name string
	Role       rke2.Role
	Access     Access

	// IPs are the addresses that the node binds, IPv4 first. Offline it is empty where only the host can tell.
	IPs []netip.Addr
	// AccessAddress is the address at which other hosts and the operator reach this one.
	AccessAddress netip.Addr

	// Labels and Taints are applied through the API. Taints include those that follow from the role.
	Labels map[string]string
	Taints []Taint
	// NullLabels are the keys that node_labels sets to null.
	NullLabels []string `json:",omitempty"`

	// DataDir is RKE2's data folder.
	DataDir string
	// Config holds the keys of config.yaml, except those that Files adds: the node's name and addresses,
	// the role switches, node-taint, data-dir and the tokens. The key server lives in a drop-in of its own.
	Config rke2.Config
	// Kubelet holds KubeletConfiguration fields for the drop-in.
	Kubelet    map[string]any
	Registries rke2.Registries
	Proxy      Proxy
	// ExtraFiles are further files that RKE2 reads at start, such as an audit policy. Paths are absolute.
	ExtraFiles []rke2.File

	Preparation Preparation
	Site        Site `json:",omitzero"`
	// Interfaces are those that the node's pods are told to use. The manifests say the same, so a saved plan needs no digest of them.
	Interfaces []Interface `json:"-"`
}

// Interface is a network interface that a host must have.
type Interface struct {
	// Setting quotes the variables that ask for it.
	Setting string
	// Patterns are regular expressions, of which one must match its name or, with ByAddress, one of its addresses.
	Patterns  []string
	ByAddress bool
}

// PackageSource says where a package that no distribution has may come from.
type PackageSource string

const (
	FromRepositories PackageSource = "repositories"
	// FromMakers tries the host's repositories first.
	FromMakers PackageSource = "makers"
)

type Taint struct {
	Key, Value, Effect string
}

// String spells the taint as kubectl and RKE2 do.
func (t Taint) String() string {
	if t.Value == "" {
		return t.Key + ":" + t.Effect
	}
	return t.Key + "=" + t.Value + ":" + t.Effect
}

// Proxy holds the proxy settings of the unit and of downloads.
type Proxy struct {
	HTTP, HTTPS string
	// NoProxy holds the entries that do not depend on which nodes exist; NoProxyNodes holds those that do,
	// and a change in them alone calls for no restart.
	NoProxy, NoProxyNodes []string
	// CAFile is a path on the host that downloads should trust.
	CAFile string
}

// Preparation is what the operating system needs before RKE2 starts.
type Preparation struct {
	DisableSwap bool
	Modules     []string
	Sysctls     []Sysctl
	// IgnoreUnknownSysctls skips a key that the host's kernel lacks.
	IgnoreUnknownSysctls bool
	// Hostname is the host name to set, or empty to leave it.
	Hostname string

	// Time is nil where the host's time service is left alone.
	Time *TimeSync
	// SELinux is the state to set where the host has SELinux: enforcing, permissive or disabled. Empty leaves it.
	SELinux       string
	StopFapolicyd bool
	// EtcdAccount asks for the system user and group etcd, without which a server with a profile does not start.
	EtcdAccount bool
	// Directories must exist before RKE2 starts; a missing one is made with mode 0700.
	Directories []string
	// RequiredFiles are files that the configuration names and that drover does not write, such as a registry's CA.
	RequiredFiles []string
	// CertificateRenewal is the systemd calendar of a timer that restarts RKE2, or empty for none.
	// It may be equal on all nodes, so the timer must stagger them.
	CertificateRenewal string
	// KubectlDir is the folder that gets a link to kubectl, or empty. RootKubeconfig asks for root's ~/.kube/config.
	KubectlDir     string
	RootKubeconfig bool
	// Helm is nil where the host needs no helm client.
	Helm *HelmClient
	// IPTables and CalicoPolicy follow from the CNI, so a saved plan needs no digest of them. The policy is for SELinux.
	IPTables     bool          `json:"-"`
	CalicoPolicy PackageSource `json:"-"`
}

type TimeSync struct {
	// Package is ntp, ntpsec or chrony; empty leaves the choice to the distribution.
	Package string
	// Servers are "host options" lines. Empty keeps the service's own configuration.
	Servers []string
	// Timezone is empty to leave it.
	Timezone string
	// StepNow sets the clock at once instead of slewing it.
	StepNow bool
}

type Sysctl struct {
	Name, Value string
	// AtLeast makes Value a minimum: a host whose value is higher keeps it.
	AtLeast bool
}

// Access says how to log in to a host. Empty fields leave the choice to the user's SSH settings.
type Access struct {
	// Local runs commands on this machine without SSH.
	Local   bool
	Address string
	Port    int
	User    string
	KeyFile string
	// Password and BecomePassword are secrets.
	Password, BecomePassword string
	// SSHArgs are OpenSSH command line arguments, already split into words.
	SSHArgs []string
	// HostKeyChecking is ansible_host_key_checking, or nil where that is unset.
	HostKeyChecking *bool
	// Bastion is the jump host, or nil.
	Bastion *Access
}

// Hosts returns the nodes' inventory names.
func Hosts(nodes []*Node) []string { return pick.Map(nodes, func(n *Node) string { return n.Host }) }

// Facts are what only a host can tell about itself. Templates and unset addresses draw on them.
type Facts struct {
	// Hostname is the kernel's host name; FQDN falls back to it.
	Hostname, FQDN string
	// Machine is what uname -m prints.
	Machine string
	Kernel  string
	// OSID, OSLike, OSVersion and OSCodename come from /etc/os-release.
	OSID, OSLike, OSVersion, OSCodename string
	CPUs                                int
	MemoryMB                            int
	// SELinuxEnforced says that the host has SELinux, and enforces it from boot.
	SELinuxEnforced bool
	// Home is the home folder of the user that commands run as.
	Home string

	// DefaultIPv4 and DefaultIPv6 are the source addresses of the default routes, where there are any.
	DefaultIPv4, DefaultIPv6 Address
	Addresses                []Address
}

type Address struct {
	Interface string
	Prefix    netip.Prefix
	// Gateway is set on a default route's address only.
	Gateway netip.Addr
}
