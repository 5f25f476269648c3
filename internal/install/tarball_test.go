package install

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/shell/shelltest"
)

// TestAnInstallThatIsCutShortLeavesNothingOnceItCountsAsDone ends the script as a power cut would, before each step
// that moves or removes a file. A rerun installs again only if the binary is missing.
func TestAnInstallThatIsCutShortLeavesNothingOnceItCountsAsDone(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the script is for Linux hosts")
	}
	dir := t.TempDir()
	sh := func(script string) (string, error) {
		cmd := exec.Command("sh", "-c", script)
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		return strings.TrimSpace(string(output)), err
	}
	if output, err := sh(
		`mkdir -p in/bin in/lib/systemd/system && cd in && touch bin/rke2-uninstall.sh lib/systemd/system/rke2-server.service &&
printf '#!/bin/sh\necho rke2 version ` + current.String() +
			` x\n' >bin/rke2 && chmod +x bin/rke2 && tar -czf ../release.tar.gz .`); err != nil {
		t.Fatal(err, output)
	}
	content, err := os.ReadFile(filepath.Join(dir, "release.tar.gz"))
	if err != nil {
		t.Fatal(err)
	}
	tarball := Artifact{Version: current, Name: "rke2.tar.gz", SHA256: fmt.Sprintf("%x", sha256.Sum256(content))}
	script := strings.NewReplacer(record.StageDir, dir+"/host/staged", record.ReleasePath, dir+"/note",
		"root=''", "root="+shell.Quote(dir+"/host")).
		Replace(TarballScript(tarball, dir+"/host/opt"))
	stage := fmt.Sprintf("mkdir -p host/etc/systemd/system host/staged/%[1]s && cp release.tar.gz host/staged/%[1]s/rke2.tar.gz\n", current)
	const stubs = `systemctl() { :; }; sync() { :; }
step() { left=$((left - 1)); [ $left != 0 ] || kill -KILL $$; command "$@"; }
mv() { step mv "$@"; }; rm() { step rm "$@"; }; rmdir() { step rmdir "$@"; }
`
	const want = "host/etc/systemd/system/rke2-server.service host/opt/bin/rke2 host/opt/bin/rke2-uninstall.sh"
	for steps, cut := 1, true; cut; steps++ {
		_, err := sh(fmt.Sprintf("rm -rf host; %sleft=%d; %s%s", stage, steps, stubs, script))
		cut = err != nil
		if _, err := os.Stat(filepath.Join(dir, "host/opt/bin/rke2")); err != nil {
			if output, err := sh(stage + "left=0; " + stubs + script); err != nil {
				t.Fatalf("the rerun after step %d: %v\n%s", steps, err, output)
			}
		}
		if got, _ := sh("find host -type f -o -name '.*' | LC_ALL=C sort | xargs"); got != want {
			t.Fatalf("after a cut before step %d the host has %s", steps, got)
		}
	}
	stamp, _ := sh("stat -c '" + record.StampFormat + "' host/opt/bin/rke2")
	note, _ := sh("cat note")
	shelltest.Equal(t, note, stamp+"|rke2 version "+current.String()+" x")
}
