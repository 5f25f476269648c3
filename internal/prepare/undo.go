package prepare

import (
	"fmt"
	"path"
	"strings"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// UndoScript removes the files and links that a preparation adds. What it changed of the host's own, such as swap,
// the host name or the time service, stays.
func UndoScript(node *spec.Node) string {
	var text strings.Builder
	fmt.Fprintf(&text, "systemctl stop %s 2>/dev/null || :\nrm -f %s %s %s\n", renewalTimer, renewalLinkPath, networkManagerPath, strings.Join(Paths, " "))
	unlink := func(name, target string) {
		fmt.Fprintf(&text, "if [ \"$(readlink %[1]s)\" = %[2]s ]; then rm -f %[1]s; fi\n", remote.Quote(name), remote.Quote(target))
	}
	if dir := node.Preparation.KubectlDir; dir != "" {
		unlink(path.Join(dir, "kubectl"), rke2.DataDir(node.DataDir).Kubectl())
	}
	unlink("/root/.kube/config", rke2.KubeconfigPath)
	return text.String()
}
