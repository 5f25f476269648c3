package install

import (
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
)

// These lie below the prefix, so that files can be renamed into place.
const (
	unpackDir  = ".drover-unpack"
	nextBinary = "bin/.rke2.drover-next"
)

// TarballScript installs a staged tarball under prefix. It starts and restarts nothing.
func TarballScript(tarball Artifact, prefix string) string {
	return script("tarball", shell.Vars{
		"root": "", "tarball": tarball.Staged(), "sum": tarball.SHA256, "version": tarball.Version.String(), "prefix": prefix,
		"tar_prefix": rke2.TarPrefix, "unpack_dir": unpackDir, "next_binary": nextBinary,
		"release_note": record.ReleasePath, "stamp_format": record.StampFormat,
	})
}

// HaltScript disables RKE2 and ends all that it runs. Stopping the unit alone leaves etcd and every container running.
func HaltScript(prefix string, data rke2.DataDir) string {
	return script("halt", shell.Vars{"root": "", "prefix": prefix, "data": data})
}

// ClearIdentityScript halts RKE2 and takes away what ties the host to a place in a cluster, so that it can join anew.
// Its etcd data is moved aside, and its snapshots stay.
func ClearIdentityScript(prefix string, data rke2.DataDir) string {
	return script("clear-identity", shell.Vars{"root": "", "prefix": prefix, "data": data, "node_password": rke2.NodePasswordPath})
}

// KeptPrefix begins each line in which an uninstall says what it has left.
const KeptPrefix = "kept: "

// UninstallScript removes RKE2 and those further files.
func UninstallScript(prefix string, data rke2.DataDir, files []string) string {
	own := []string{rke2.NodePasswordPath, rke2.MountsDropInPath, rke2.RoleGuardPath(rke2.ServerUnit), rke2.RoleGuardPath(rke2.AgentUnit)}
	return shell.Args(append(own, files...)...) + script("uninstall", shell.Vars{
		"root": "", "prefix": prefix, "data": data, "default_data": rke2.DefaultDataDir, "rpm_prefix": rke2.RPMPrefix,
		"config_dir": rke2.ConfigDir, "drover_dir": record.Dir, "unpack_dir": unpackDir, "next_binary": nextBinary,
	})
}

// stepsDir is on a tmpfs, so a power cut leaves no script or log behind, and a full disk is no obstacle.
const stepsDir = "/run/drover"

// Detached runs a script as the transient unit drover-NAME, so that a lost connection cannot cut it in half.
// It first awaits a unit of that name from an earlier run; the script must then find nothing left to do.
func Detached(name, text string) string {
	return script("transient-unit", shell.Vars{"step": stepsDir + "/" + name, "step_unit": "drover-" + name, "step_text": text})
}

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
