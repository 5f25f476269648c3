package scenarios

import (
	"debug/buildinfo"
	"debug/elf"
	"debug/macho"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

var rpmArchitectures = map[string]string{"amd64": "x86_64", "arm64": "aarch64"}

// distFile is the one file of `make dist` that matches. Building takes minutes, so only `make test-dist` asks for these tests.
func distFile(t *testing.T, pattern string) string {
	t.Helper()
	if os.Getenv("E2E_DIST") == "" {
		t.Skip("run `make test-dist`")
	}
	found, err := filepath.Glob(filepath.Join(os.Getenv("E2E_DIST"), pattern))
	if err != nil || len(found) != 1 {
		t.Fatalf("%s matches %v: %v", pattern, found, err)
	}
	return found[0]
}

// onThisMachine runs a script in a folder, and returns its trimmed output.
func onThisMachine(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("bash", append([]string{"-euo", "pipefail", "-c", script, "bash"}, args...)...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// distVersion is the version in the archives' names.
func distVersion(t *testing.T) string {
	return "v" + strings.Split(filepath.Base(distFile(t, "*_linux_amd64.tar.gz")), "_")[1]
}

// installRPM installs into a new root with a database of its own, and returns that root.
func installRPM(t *testing.T, arch string) string {
	root := t.TempDir()
	onThisMachine(t, root, `rpm --root "$PWD" --dbpath /rpmdb --ignorearch --install "$1"`, distFile(t, "*."+rpmArchitectures[arch]+".rpm"))
	return root
}

func TestDistFiles(t *testing.T) {
	dist := filepath.Dir(distFile(t, "SHA256SUMS"))
	t.Parallel()
	for _, tool := range []string{"rpm", "man", "zsh", "fish", "/usr/share/bash-completion/bash_completion"} {
		if exec.Command("sh", "-c", `command -v "$0" || test -f "$0"`, tool).Run() != nil {
			t.Fatalf("%s is missing: apt-get install bash-completion fish man-db rpm zsh", tool)
		}
	}
	if sums := onThisMachine(t, dist, "sha256sum --strict --check SHA256SUMS"); strings.Count(sums, ": OK") != 8 {
		t.Errorf("want 4 archives and 4 packages:\n%s", sums)
	}
	for arch, rpmArch := range rpmArchitectures {
		for _, system := range []string{"linux", "darwin"} {
			t.Run(system+" "+arch, func(t *testing.T) {
				dir := t.TempDir()
				onThisMachine(t, dir, `tar --strip-components 1 -xzf "$1" && ls LICENSE docs/outage.md man/drover.1.gz completions/_drover`,
					distFile(t, "*_"+system+"_"+arch+".tar.gz"))
				checkBinary(t, filepath.Join(dir, "drover"), system, arch)
			})
		}
		t.Run("deb "+arch, func(t *testing.T) {
			root := t.TempDir()
			if got := onThisMachine(t, root, `dpkg-deb --extract "$1" . && dpkg-deb --field "$1" Architecture`,
				distFile(t, "*_"+arch+".deb")); got != arch {
				t.Errorf("the package is for %s", got)
			}
			checkInstalled(t, root, arch, "vendor-completions")
		})
		t.Run("rpm "+arch, func(t *testing.T) {
			root := installRPM(t, arch)
			const rpm = `rpm --root "$PWD" --dbpath /rpmdb `
			if got := onThisMachine(t, root, rpm+`--verify drover && `+rpm+`--query --queryformat '%{ARCH}' drover`); got != rpmArch {
				t.Errorf("the package is for %s", got)
			}
			checkInstalled(t, root, arch, "site-functions")
			if left := onThisMachine(t, root, rpm+`--erase drover 2>/dev/null && find usr -name '*drover*'`); left != "" {
				t.Errorf("erasing it leaves %s", left)
			}
		})
	}
}

func checkBinary(t *testing.T, path, system, arch string) {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(content), distVersion(t)) || strings.Contains(string(content), harness.Root()+"/cmd") {
		t.Error("the binary must hold its version, and no path of the checkout")
	}
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, setting := range []string{"GOOS=" + system, "GOARCH=" + arch, "CGO_ENABLED=0"} {
		if !strings.Contains(info.String(), "\t"+setting+"\n") {
			t.Errorf("not built with %s", setting)
		}
	}
	if system == "darwin" {
		file, err := macho.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		libraries, _ := file.ImportedLibraries() // it never fails
		for _, library := range libraries {
			if !strings.HasPrefix(library, "/usr/lib/") && !strings.HasPrefix(library, "/System/") {
				t.Errorf("needs %s, which is not part of macOS", library)
			}
		}
		return
	}
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC }) {
		t.Error("the binary is not static")
	}
}

// checkInstalled has man and each shell find a package's files by their own search, as they would under /usr.
func checkInstalled(t *testing.T, root, arch, zshFolder string) {
	checkBinary(t, filepath.Join(root, "usr/bin/drover"), "linux", arch)
	if arch != runtime.GOARCH {
		return
	}
	for _, check := range []struct{ script, want string }{
		{`drover version`, "drover " + distVersion(t) + " "},
		{`man --warnings -M usr/share/man drover snapshot-restore`, "drover-snapshot-restore - Take the whole cluster back"},
		{`bash -c '. /usr/share/bash-completion/bash_completion; _completion_loader drover
			COMP_LINE="drover snapshot rest" COMP_POINT=20 COMP_WORDS=(drover snapshot rest) COMP_CWORD=2
			complete=$(complete -p drover); complete=${complete#*-F }; ${complete% *} 2>/dev/null; echo "${COMPREPLY[@]}"'`, "restore"},
		{`fish -c 'complete --do-complete "drover snapshot rest"'`, "restore"},
		// Outside its line editor zsh cannot complete, so _describe prints what it is offered.
		{`zsh -fc 'fpath=($PWD/usr/share/zsh/` + zshFolder + ` $fpath); autoload compinit; compinit -uD
			_describe() { print -l $completions }; words=(drover snapshot rest) CURRENT=3; $_comps[drover]'`, "restore"},
	} {
		got := onThisMachine(t, root, `export HOME=$PWD PATH=$PWD/usr/bin:$PATH XDG_DATA_DIRS=$PWD/usr/share; `+check.script)
		if !strings.Contains(got, check.want) || strings.Contains(got, "warning") {
			t.Errorf("%s\nprints %q, want %q", check.script, got, check.want)
		}
	}
}
