package spec

// Step is a kind of task. Kubespray's tags select tasks by their step.
type Step string

// The steps.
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
