package install

import (
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
)

// FapolicydScript lets RKE2 and its containers run where fapolicyd is active.
func FapolicydScript(data rke2.DataDir, prefix string) string {
	dirs := []string{"/var/lib/rancher/", "/opt/cni/", "/run/k3s/", rke2.KubeletDir + "/"}
	if data != rke2.DefaultDataDir {
		dirs = append(dirs, string(data)+"/")
	}
	var rules strings.Builder
	for _, dir := range dirs {
		fmt.Fprintf(&rules, "allow perm=any all : dir=%s\n", dir)
	}
	if prefix != rke2.RPMPrefix { // only the files of packages are trusted
		fmt.Fprintf(&rules, "allow perm=any all : dir=%[1]s/bin/rke2\nallow perm=any all : dir=%[1]s/%[2]s/\n", prefix, unpackDir)
	}
	return "if [ -d /etc/fapolicyd/rules.d ] && systemctl is-active --quiet fapolicyd; then " +
		remote.WriteFileScript("/etc/fapolicyd/rules.d/80-rke2.rules", 0o644, []byte(rules.String())) +
		"fagenrules --load; systemctl restart fapolicyd; fi\n"
}
