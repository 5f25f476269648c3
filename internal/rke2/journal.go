package rke2

import (
	"slices"
	"strings"
)

// LogToStderr is a flag for every command whose words drover reads. The key log of config.yaml would send them to a file.
const LogToStderr = "--log="

// What a node logs when the cluster has another password for its name, and when it has started.
const (
	PasswordRejectedText = "Node password rejected"
	CameUpText           = "is up and running"
)

// FatalLine is a log line after which a start cannot succeed, however long it is retried.
type FatalLine struct {
	// text is a short substring, since the wrappers and levels vary between releases. also must be on the same line.
	text, also string
	// Cause says what it means and what to do.
	Cause string
	// MayPass says that the cause can go by itself. RKE2 ends on it, and systemd starts it again.
	MayPass bool
}

// OtherToken is what a server logs when the datastore does not open with its token.
const OtherToken = "encrypted with different token"

var fatalLines = []FatalLine{
	{text: PasswordRejectedText,
		Cause: "the cluster knows this node name with another password; unless another host has that name, use 'drover node replace'"},
	{text: "duplicate node name found", Cause: "etcd still has a member with this node name; delete its old Node first"},
	{text: "critical configuration mismatched", Cause: "this server's cluster-wide settings differ from the live servers'"},
	{text: "critical configuration value mismatch", Cause: "this server's cluster-wide settings differ from the live servers'"},
	{text: "token CA hash does not match", Cause: "the server that it joins has another cluster's CA; check rke2_registration_address"},
	{text: OtherToken, Cause: "the token is not the one that this datastore was encrypted with"},
	{text: "token is required to join", Cause: "no token reached RKE2; look for a drop-in in " + ConfigDropInDir + " that clears it"},
	{text: "newer than datastore", also: encryptionConfigName,
		Cause: "a rotation of the encryption keys broke off, and only this host has the new key; " +
			"do not delete the file, whatever RKE2 says, and see docs/secrets.md"},
	{text: "newer than datastore", Cause: "a certificate or credential on this host differs from the cluster's; move the named file away"},
	{text: "not a member of the etcd cluster", Cause: "its address differs from its etcd member's; set its ip back, or run 'drover recover'"},
	{text: "invalid kernel parameter value", Cause: "a kernel setting differs from what RKE2's profile requires; check additional_sysctl"},
	// A faulty manifest is logged in these words too, and in the last row's, but only a fatal line ends the process.
	{text: "missing required", also: "level=fatal", Cause: "the host lacks something that RKE2's profile requires"},
	{text: "failed to find memory cgroup", Cause: "the kernel's memory cgroup controller is off; enable it on the kernel command line"},
	{text: "snapshotter cannot be enabled",
		Cause: "containerd cannot keep images in the data folder; put rke2_data_dir on a local file system, such as ext4 or XFS"},
	{text: "failed to get runtime image", MayPass: true, Cause: "its runtime image cannot be pulled; check the way to the registry, " +
		"the mirrors and logins, or put the image archives into rke2_artifact_dir"},
	{text: "for flag -", Cause: "RKE2 cannot read a value in its configuration"},
	{text: "yaml: ", also: "level=fatal", Cause: "RKE2 cannot parse a file in " + ConfigDir},
}

// FindFatal returns the first line of a journal that dooms the start, and what it means.
func FindFatal(journal string) (line string, fatal FatalLine, found bool) {
	for line := range strings.Lines(journal) {
		for _, fatal := range fatalLines {
			if strings.Contains(line, fatal.text) && strings.Contains(line, fatal.also) {
				return strings.TrimSpace(line), fatal, true
			}
		}
	}
	return "", FatalLine{}, false
}

// Awaited says in a few words what the journal of a start shows it to be waiting for, or nothing.
func Awaited(journal string) string {
	has := func(texts ...string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(journal, text) })
	}
	// RKE2 asks for etcd all along, also while there is no kubelet yet to run it.
	switch kubelet := has("Running kubelet"); {
	case !kubelet && has("Running containerd"):
		return "containerd to load its images"
	case !kubelet && has("Pulling runtime image", "Extracting file"):
		return "its runtime image"
	case has("Failed to test etcd connection") && !has("Connection to etcd is ready"):
		return "etcd"
	case (kubelet || has("Polling for API server readiness")) && !has("Kube API server is now running"):
		return "the API server"
	case !kubelet && has("Failed to validate connection to cluster", "Waiting to retrieve agent configuration"):
		return "a server to let it in"
	}
	return ""
}
