// Package spec is the typed description of the cluster that an inventory asks for.
// The contract builds it and the planners read it; no raw variable gets this far.
package spec

import (
	"net/netip"
	"path/filepath"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/ca"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/protect"
	"github.com/drover-rke2/drover/internal/rke2"
)

// Cluster is everything that the inventory says about one cluster. A saved plan holds digests of its JSON, so a new field
// here or in a Node is left out of that while it is unused.
type Cluster struct {
	// ID is the cluster that the inventory is pinned to, or empty.
	ID string `json:",omitempty"`
	// Name names the entries of the exported kubeconfig.
	Name string
	// Nodes holds every host with a role, in inventory order: control plane, etcd, then workers.
	Nodes []*Node
	// BootstrapHost is the etcd member that bootstraps a new cluster. It has no meaning on a live one.
	BootstrapHost string

	Release  Release
	Network  Network
	Endpoint Endpoint

	// Token and AgentToken are empty unless the inventory sets them.
	Token, AgentToken string
	// CA issues the cluster's CAs. It is nil where RKE2 makes them.
	CA *ca.Issuer `json:",omitempty"`
	// ExternalDatastore says that servers keep their state outside the cluster, so none runs etcd.
	ExternalDatastore bool
	// Disposable is recorded on the servers when the cluster is bootstrapped.
	Disposable bool

	// Manifests go to the manifests folder of every control plane server. Path is the bare file name.
	Manifests []rke2.File
	// Addons come after those that they need. One that configures a packaged chart is in Manifests too.
	Addons []addon.Addon
	// Disabled lists the packaged charts that are turned off; it is also in each server's Config.
	Disabled []string
	// UnmanagedCharts lists the packaged charts whose values are not drover's to write.
	UnmanagedCharts []string

	Operations Operations

	Local Local
	// Protections say which changes of a node's files weaken the cluster.
	Protections []protect.Rule `json:"-"`

	// Secrets are the texts to mask in all output: tokens, passwords and whatever came from Vault.
	Secrets []string
}

// Release says which RKE2 to run and where it comes from.
type Release struct {
	// Version is the exact release that the inventory pins, or zero.
	Version rke2.Version
	// Kubernetes is a wanted Kubernetes version, such as 1.34.3, whose RKE2 revision must be looked up.
	// Its Revision is 0. It is zero when Version is set or the inventory names no version.
	Kubernetes rke2.Version
	// Channel serves a new cluster when the inventory names no version.
	Channel     string
	ChannelURL  string
	ArtifactURL string
	// ArtifactDir is a folder on the operator's machine to push from, or empty.
	ArtifactDir string
	// PushFromOperator downloads once on the operator's machine and pushes to the hosts.
	PushFromOperator bool
	// Checksums pins SHA-256 sums by file name.
	Checksums map[string]string
	// Retry bounds the tries of a download.
	Retry Retry
	// Method is empty when each host's own kind decides.
	Method InstallMethod
}

// Differs reports whether the inventory names a version other than that one.
func (r Release) Differs(version rke2.Version) bool {
	return (!r.Version.IsZero() && r.Version != version) || (!r.Kubernetes.IsZero() && r.Kubernetes != version.Kubernetes())
}

// OwnSource reports whether hosts get their releases from somewhere else than RKE2's own site.
func (r Release) OwnSource() bool {
	return r.ArtifactDir != "" || r.PushFromOperator || r.ArtifactURL != rke2.OfficialArtifactURL
}

type InstallMethod string

const (
	InstallTar InstallMethod = "tar"
	InstallRPM InstallMethod = "rpm"
)

// Network holds the settings that are fixed for the life of a cluster. Each is also in the servers' Config.
type Network struct {
	PodCIDRs, ServiceCIDRs []netip.Prefix
	ClusterDNS             []netip.Addr
	Domain                 string
	// CNI is the primary plugin.
	CNI    string
	Multus bool
}

// LacksCNI reports whether Nodes stay NotReady until the user adds a plugin.
func (n Network) LacksCNI() bool { return n.CNI == "none" }

// Endpoint says how nodes and people reach the servers.
type Endpoint struct {
	// Registration is a host name or address that forwards port 9345. Empty: nodes join through a live server.
	Registration string
	// API is the host:port of a balancer or VIP in front of the API servers, or empty.
	API string
	// ExternalBalancer says that API is run by someone else, who must be told when a server leaves.
	ExternalBalancer bool
}

// Local says what drover keeps on the operator's machine.
type Local struct {
	CredentialsDir string
	ArtifactsDir   string
	// KubeconfigUsesSSHAddress points the exported kubeconfig at a server's SSH address when Endpoint.API is empty.
	KubeconfigUsesSSHAddress bool
	// FetchKubectl copies a server's kubectl into ArtifactsDir.
	FetchKubectl bool
	// SnapshotRecipients are the public keys that bundles are encrypted to.
	SnapshotRecipients []string
}

// Node returns the node with that inventory name, or nil.
func (c *Cluster) Node(host string) *Node {
	return pick.First(c.Nodes, func(n *Node) bool { return n.Host == host })
}

// Servers returns the nodes that run rke2-server, in inventory order.
func (c *Cluster) Servers() []*Node {
	return pick.Where(c.Nodes, func(n *Node) bool { return n.Role.Server() })
}

// Agents returns the nodes that run rke2-agent, in inventory order.
func (c *Cluster) Agents() []*Node {
	return pick.Where(c.Nodes, func(n *Node) bool { return !n.Role.Server() })
}

// TokenPath holds a generated token. Format 1 is the token and a newline, like Kubespray's credentials.
func (l Local) TokenPath() string { return filepath.Join(l.CredentialsDir, "rke2_token") }

// OldTokensPath holds the tokens that were rotated away. Format 1 is one token a line, the oldest first.
func (l Local) OldTokensPath() string { return filepath.Join(l.CredentialsDir, "rke2_old_tokens") }

// KubeconfigPath is where converge exports the admin kubeconfig.
func (l Local) KubeconfigPath() string { return filepath.Join(l.ArtifactsDir, "admin.conf") }

// KubectlPath is where converge copies kubectl.
func (l Local) KubectlPath() string { return filepath.Join(l.ArtifactsDir, "kubectl") }
