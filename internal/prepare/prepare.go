// Package prepare turns what a node needs of its operating system into files and settings.
// It only writes shell text; observing runs the checks, and a task runs the rest.
// A script's input $root goes ahead of its fixed paths, and is empty outside tests.
package prepare

import (
	"embed"
	"path"
	"slices"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

//go:embed scripts
var scriptFiles embed.FS

var script = shell.Embedded(scriptFiles)

// Setting is one thing that must hold on a host. It has a Check, which may cost each probe a process, or Reads and Holds, or Private.
type Setting struct {
	// Name is unique on a host and says what Apply does.
	Name string
	// Check is a read-only shell condition that is true when the setting holds.
	Check string
	// Holds is given the content of each of Reads that exists.
	Reads []string
	Holds func(files map[string]string) bool
	// Private are folders that must exist, and be closed to other users.
	Private []string
	// Apply is idempotent shell text, run under set -e after the files are written.
	// It is empty for a setting that only the operator can make true.
	Apply string
	// Follows names a file whose change calls for Apply even though the setting holds.
	Follows string
	// BeforeJoin leaves members out, so that a repository that is out of reach holds up no run on a live cluster.
	BeforeJoin bool
}

// Needs is a node's whole preparation.
type Needs struct {
	Files    []rke2.File
	Settings []Setting
}

// Paths lists every file that a preparation may write. One that exists and is not wanted gets removed.
var Paths = []string{modulesPath, sysctlPath, sysctlMinimumPath, renewalServicePath, renewalTimerPath}

// For lists a node's needs, with the settings in the order in which they must be applied.
func For(node *spec.Node) Needs {
	var needs Needs
	p := node.Preparation
	needs.sitePackages(node)
	needs.swap(p)
	needs.kernelModules(node.Proxy)
	needs.modules(p)
	needs.sysctls(p)
	needs.system(node)
	needs.privateFolders(node)
	needs.roleGuard(node.Role)
	needs.networkPackages(node)
	needs.networkManager()
	needs.time(p.Time, node.Proxy)
	needs.renewal(node)
	needs.helm(node)
	return needs
}

// UndoScript removes the files and links that a preparation adds. What it changed of the host's own, such as swap,
// the host name or the time service, stays.
func UndoScript(node *spec.Node) string {
	var kubectlLink, kubectl string
	if dir := node.Preparation.KubectlDir; dir != "" {
		kubectlLink, kubectl = path.Join(dir, "kubectl"), rke2.DataDir(node.DataDir).Kubectl()
	}
	return shell.Args(append([]string{renewalLinkPath, networkManagerPath}, Paths...)...) + script("undo", shell.Vars{
		"timer": renewalTimer, "kubectl_link": kubectlLink, "kubectl": kubectl,
		"kubeconfig_link": "/root/.kube/config", "kubeconfig": rke2.KubeconfigPath,
	})
}

func (n *Needs) add(setting Setting) {
	if !slices.ContainsFunc(n.Settings, func(other Setting) bool { return other.Name == setting.Name }) {
		n.Settings = append(n.Settings, setting)
	}
}

func (n *Needs) write(path, text string) {
	n.Files = append(n.Files, rke2.File{Path: path, Mode: 0o644, Content: []byte(rke2.Header + text), Live: true})
}
