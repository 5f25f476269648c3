package rke2

import "strings"

// LogToStderr is a flag for every command whose words drover reads. The key log of config.yaml would send them to a file.
const LogToStderr = "--log="

// FatalLine is a log line after which a start cannot succeed, however long it is retried.
type FatalLine struct {
	// Text is a short substring, since the wrappers and levels vary between releases.
	Text string
	// Cause says what it means and what to do.
	Cause string
}

var fatalLines = []FatalLine{
	{"Node password rejected", "the cluster knows this node name with another password; if the host was reinstalled, delete its old Node first"},
	{"duplicate node name found", "etcd still has a member with this node name; delete its old Node first"},
	{"critical configuration mismatched", "this server's cluster-wide settings differ from the live servers'"},
	{"critical configuration value mismatch", "this server's cluster-wide settings differ from the live servers'"},
	{"token CA hash does not match", "the token belongs to another cluster"},
	{"encrypted with different token", "the token is not the one that this datastore was encrypted with"},
	{"token is required to join", "no token reached RKE2; look for a drop-in in " + ConfigDropInDir + " that clears it"},
	{"newer than datastore", "a certificate or credential on this host differs from the cluster's; move the named file away"},
	{"not a member of the etcd cluster", "the node's address differs from the one its etcd member has; restore its ip"},
	{"invalid kernel parameter value", "a kernel setting differs from what RKE2's profile requires; check additional_sysctl"},
	{"missing required", "the host lacks something that RKE2's profile requires"},
	{"failed to find memory cgroup", "the kernel's memory cgroup controller is off; enable it on the kernel command line"},
	{"labels specified with --node-labels", "the kubelet refuses a node-label; use node_labels, which goes through the API"},
	{"for flag -", "RKE2 cannot read a value in its configuration"},
	{"yaml: ", "RKE2 cannot parse a file in " + ConfigDir},
}

// FindFatal returns the first line of a journal that dooms the start, and what it means.
func FindFatal(journal string) (line string, fatal FatalLine, found bool) {
	for line := range strings.Lines(journal) {
		for _, fatal := range fatalLines {
			// A faulty manifest is logged in these words too, but only a fatal line ends the process.
			common := fatal.Text == "yaml: " || fatal.Text == "missing required"
			if strings.Contains(line, fatal.Text) && (!common || strings.Contains(line, "level=fatal")) {
				return strings.TrimSpace(line), fatal, true
			}
		}
	}
	return "", FatalLine{}, false
}

// LogMessage strips the time and level from one of RKE2's log lines.
func LogMessage(line string) string {
	_, message, found := strings.Cut(line, ` msg="`)
	if !found {
		return strings.TrimSpace(line)
	}
	return strings.ReplaceAll(strings.TrimSuffix(strings.TrimSpace(message), `"`), `\"`, `"`)
}
