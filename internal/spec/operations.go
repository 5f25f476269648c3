package spec

import "time"

// Operations holds the inputs of Kubespray's playbooks, which mostly arrive through -e.
type Operations struct {
	Drain     Drain
	Upgrade   Upgrade
	Removal   Removal
	Preflight Preflight

	// TriesToSkipGate names the variable that would skip Kubespray's prompt, or is empty. It opens no gate.
	TriesToSkipGate string
	// EtcdSnapshot is a file on the operator's machine to recover from, or empty.
	EtcdSnapshot string
	// BrokenHosts are the members of broken_etcd and broken_kube_control_plane.
	BrokenHosts []string
	// StopOnError asks for no new task to start after the first failure.
	StopOnError bool
}

type Drain struct {
	// Enabled is false when an upgrade only cordons.
	Enabled     bool
	PodSelector string
	Evict       DrainAttempt
	// Fallback, when not nil, deletes the pods that Evict left, bypassing disruption budgets.
	Fallback *DrainAttempt
}

// Whole leaves out what steers only an upgrade, whose restart the pods outlive. Every pod must go before its host does.
func (d Drain) Whole() Drain {
	d.Enabled, d.PodSelector, d.Fallback = true, "", nil
	return d
}

// DrainAttempt bounds one way of draining.
type DrainAttempt struct {
	GracePeriod, Timeout time.Duration
	Retry                Retry
	// OwnPeriod leaves each pod its own grace period. Patient awaits a pod's period even beyond Timeout.
	OwnPeriod, Patient bool `json:"-"`
}

type Retry struct {
	Times int
	Delay time.Duration
}

type Upgrade struct {
	// InPlace lets cluster.yml change the version, without draining.
	InPlace bool
	// Serial holds the sizes of the agents' batches; the last one repeats.
	Serial []Batch
	// BeforeCordon and BeforeUncordon hold up each node.
	BeforeCordon, BeforeUncordon Pause
	// AlwaysCordon also drains a node that is not Ready or already cordoned.
	AlwaysCordon bool

	FailIfDrainFails, UncordonAfterDrainFailure bool
	// CiliumTimeout bounds the wait for the node's Cilium pod.
	CiliumTimeout time.Duration
}

// Batch is a number of nodes, or a percentage of them.
type Batch struct {
	Size    int
	Percent bool
}

// Of returns how many of total nodes the batch holds: rounded down, and at least one.
func (b Batch) Of(total int) int {
	if b.Percent {
		return max(1, total*b.Size/100)
	}
	return b.Size
}

// Pause is a prompt or, without one, a wait.
type Pause struct {
	Prompt bool
	Wait   time.Duration
}

type Removal struct {
	// Pattern is an Ansible host pattern, or empty.
	Pattern string
	// ResetHosts is false when the hosts must not be contacted.
	ResetHosts bool
	// Ungraceful tolerates a failed drain and skips the wait for volumes.
	Ungraceful bool

	DeleteNode Retry
	// EtcdRetries bounds the tries of a change of etcd's members.
	EtcdRetries int
}

// Preflight holds the switches of the checks on hosts.
type Preflight struct {
	// WarnOnly turns Kubespray's own assertions into warnings. It never covers a quorum rule.
	WarnOnly bool

	AnyDistribution, PingAccessAddress bool
	ServerMemoryMB, AgentMemoryMB      int
}

// Step is a kind of task. Kubespray's tags select tasks by their step.
type Step string

const (
	// StepPrepare readies the operating system.
	StepPrepare Step = "prepare"
	// StepDownload stages a release without installing it.
	StepDownload Step = "download"
	// StepServerConfig installs, configures, starts and restarts etcd and control plane servers.
	StepServerConfig Step = "server-config"
	// StepNodeConfig installs, configures, joins and restarts agents.
	StepNodeConfig Step = "node-config"
	// StepManifests writes chart configs and manifests.
	StepManifests Step = "manifests"
	// StepLabels applies labels and taints through the API.
	StepLabels Step = "labels"
	// StepKubeconfig exports the kubeconfig and kubectl.
	StepKubeconfig Step = "kubeconfig"

	// StepDrain cordons and drains a node before its upgrade; StepUncordon follows the upgrade.
	StepDrain    Step = "drain"
	StepUncordon Step = "uncordon"
	// StepRemovalDrain drains a node that is leaving; StepDeleteNode deletes its Node.
	StepRemovalDrain Step = "removal-drain"
	StepDeleteNode   Step = "delete-node"
	// StepReset uninstalls RKE2.
	StepReset Step = "reset"
)
