package lab

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/e2e/internal/cache"
)

const (
	userID       = "1000"
	basePackages = "systemd,systemd-sysv,dbus,openssh-server,sudo,curl,ca-certificates,iproute2,procps,kmod,iptables"

	// customizeBase runs inside the new tree. It keeps the originals of the programs that the node layer wraps.
	customizeBase = `useradd --create-home --uid ` + userID + ` --shell /bin/bash --password "*" ` + User + ` &&
rm -f /etc/ssh/ssh_host_* /etc/hostname /var/lib/dbus/machine-id /etc/resolv.conf && : >/etc/resolv.conf &&
mkdir -p /usr/lib/lab/real && cp -L /bin/date /sbin/swapon /usr/lib/lab/real/`
)

// baseTree builds the nodes' operating system: this machine's own release, from its own mirror.
func baseTree(shape Shape, progress io.Writer) (string, error) {
	codename, err := exec.Command("sh", "-c", `. /etc/os-release && printf %s "${UBUNTU_CODENAME:-$VERSION_CODENAME}"`).Output()
	if err != nil {
		return "", fmt.Errorf("read /etc/os-release: %w", err)
	}
	suite, packages := string(codename), basePackages
	if shape.Packages != "" {
		packages += "," + shape.Packages
	}
	if shape.Python {
		packages += ",python3,python3-apt"
	}
	return cache.Dir("base", suite+"-"+cache.Key(runtime.GOARCH, packages, customizeBase), func(dir string) error {
		fmt.Fprintf(progress, "lab: building the nodes' %s tree with mmdebstrap (once, about a minute)\n", suite)
		mirror, err := findMirror(suite)
		if err != nil {
			return err
		}
		// A mount namespace of its own keeps mmdebstrap's mounts out of the cache, even if it is killed.
		return run("unshare", "--mount", "mmdebstrap", "--mode=root", "--variant=minbase", "--include="+packages,
			`--customize-hook=chroot "$1" sh -c `+Quote(customizeBase),
			suite, dir, "deb "+mirror+" "+suite+" main")
	})
}

func findMirror(suite string) (string, error) {
	lookUp := func() string {
		targets, _ := exec.Command("apt-get", "indextargets", "--format", "$(ORIGIN) $(CODENAME) $(COMPONENT) $(REPO_URI)").Output()
		return distributionMirror(string(targets), suite)
	}
	if mirror := lookUp(); mirror != "" {
		return mirror, nil
	}
	err := aptUpdate()
	if mirror := lookUp(); mirror != "" {
		return mirror, nil
	}
	return "", errors.Join(fmt.Errorf("apt knows no Debian or Ubuntu source for %q", suite), err)
}

// distributionMirror picks the distribution's own source from apt's targets, passing over third parties'.
func distributionMirror(targets, suite string) string {
	for line := range strings.Lines(targets) {
		f := strings.Fields(line)
		if len(f) == 4 && slices.Contains([]string{"Debian", "Ubuntu"}, f[0]) && f[1] == suite && f[2] == "main" {
			return f[3]
		}
	}
	return ""
}
