package install

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/shell/shelltest"
)

// mounted makes a host with those files and mount points. Its umount takes a mount's files away to /away, as a real one would.
func mounted(t *testing.T, files []string, points ...string) *shelltest.Host {
	h := shelltest.New(t)
	for _, file := range files {
		h.Write(file, "")
	}
	var table string
	for _, point := range points {
		table += "1 1 0:1 / " + strings.ReplaceAll(h.Root+point, " ", `\040`) + " rw - ext4 disk rw\n"
	}
	h.Write("/proc/self/mountinfo", table)
	const listed = `for point do :; done; field=" $(printf %s "$point" | sed 's/ /\\040/g') "; table=$ROOT/proc/self/mountinfo` + "\n"
	h.Fake("mountpoint", listed+`grep -qF -- "$field" "$table"`)
	h.Fake("umount", listed+`grep -vF -- "$field" "$table" >"$table.new"; mv "$table.new" "$table"
mkdir -p "$ROOT/away" && mv "$point" "$ROOT/away/" && mkdir "$point"`)
	return h
}

func TestRemoveNeverCrossesAMountPoint(t *testing.T) {
	for _, program := range []string{"sh", "bash"} {
		h := mounted(t, []string{"/srv/a/gone", "/srv/a/.gone", "/srv/a/b/gone", "/srv/a/b/my disk/kept", "/srv/a/b/my disk2/gone",
			"/srv/disk/kept"}, "/srv/a/b/my disk", "/srv/disk")
		h.Shell = program
		said := h.Must("set -e; ln -s ../disk srv/a/link; ln -s srv alias\n" + script("remove", shell.Vars{"root": ""}) +
			`remove "$root/alias/a" "$root/srv/disk"`)
		shelltest.Equal(t, h.Files("/srv"), "/srv/a/b/my disk/kept /srv/disk/kept")
		shelltest.Equal(t, fmt.Sprint(strings.Count(said, KeptPrefix)), "2")
	}
}

func TestUninstallStopsAtAMountThatStays(t *testing.T) {
	h := mounted(t, []string{"/var/lib/kubelet/pods/volume/kept"}, "/var/lib/kubelet/pods/volume")
	h.Write("/usr/local/bin/rke2-uninstall.sh", "#!/bin/sh\nrm -rf \"${ROOT:?}/var/lib/kubelet\"")
	h.Fake("umount", "exit 1")
	_, err := h.Run(t.Context(), "set -e\n"+UninstallScript(rke2.TarPrefix, rke2.DefaultDataDir, nil))
	if err == nil || !strings.Contains(err.Error(), "/var/lib/kubelet/pods/volume is still mounted") {
		t.Errorf("got %v", err)
	}
	shelltest.Equal(t, h.Files("/var"), "/var/lib/kubelet/pods/volume/kept")
}

var seconds = regexp.MustCompile(`\d{10}`)

func TestUninstallDeletesOnlyWhatIsRKE2s(t *testing.T) {
	h := mounted(t, []string{
		"/srv/d/own", "/srv/d/server/own", "/srv/d/server/token", "/srv/d/server/tls/ca", "/srv/d/agent/a.crt", "/srv/d/data/v1-rke2r1/bin",
		"/srv/d/server/db/etcd/member/wal", "/srv/d/server/db/snapshots/one", "/var/lib/kubelet/volume/file", "/var/lib/kubelet/state",
		rke2.ConfigPath, rke2.NodePasswordPath, rke2.MountsDropInPath, "/etc/noted\nfile", "/etc/noted",
		rke2.RoleGuardPath(rke2.ServerUnit), rke2.RoleGuardPath(rke2.AgentUnit),
		"/usr/local/bin/rke2", "/usr/local/bin/own",
	}, "/srv/d/server/db/etcd", "/srv/d/server/db/snapshots", "/var/lib/kubelet/volume")
	h.Write("/usr/local/bin/rke2-uninstall.sh", "#!/bin/sh\nrm -rf \"${ROOT:?}/var/lib/kubelet\" \"${RKE2_DATA_DIR:?}\"")
	for range 2 {
		h.Must("set -e\n" + UninstallScript(rke2.TarPrefix, "/srv/d", []string{"/etc/noted\nfile"}))
		shelltest.Equal(t, seconds.ReplaceAllString(h.Files("/"), "N"),
			"/away/snapshots/one /away/volume/file /etc/noted /proc/self/mountinfo "+
				"/srv/d/own /srv/d/server/db/etcd/member.before-reset-N/wal /srv/d/server/own /usr/local/bin/own")
	}
}

func TestClearIdentityKeepsTheDataAside(t *testing.T) {
	h := mounted(t, []string{
		"/srv/d/server/db/etcd/name", "/srv/d/server/db/snapshots/one", "/srv/d/server/tls/ca", "/srv/d/agent/a.key", rke2.NodePasswordPath,
	})
	h.Must(ClearIdentityScript(rke2.TarPrefix, "/srv/d"))
	shelltest.Equal(t, seconds.ReplaceAllString(h.Files("/"), "N"),
		"/proc/self/mountinfo /srv/d/server/db/etcd-old-N/name /srv/d/server/db/snapshots/one")
}

func TestHaltTakesAwayTheVirtualAddress(t *testing.T) {
	h := shelltest.New(t)
	for pid, cgroup := range map[string]string{"99999991": "kubepods", "99999992": "user.slice"} {
		h.Write("/proc/"+pid+"/comm", "kube-vip\n")
		h.Write("/proc/"+pid+"/cgroup", cgroup)
		h.Write("/proc/"+pid+"/environ", "a=b\x00address=192.0.2.9\x00")
	}
	h.Write("/opt/rke2/bin/rke2-killall.sh", "#!/bin/sh\necho \"${RKE2_DATA_DIR#\"$ROOT\"}\" >\"$ROOT/killed\"")
	h.Fake("ip", `[ "$1" != -o ] || printf '2: e0 inet 192.0.2.9/32 x\n3: e1 inet 192.0.2.9/24 x\n'`)
	h.Must("set -e\n" + HaltScript(rke2.FallbackPrefix, "/srv/d"))
	shelltest.Equal(t, h.Calls()+h.Read("/killed"), `systemctl disable --quiet --now rke2-server
systemctl disable --quiet --now rke2-agent
kill 99999991
ip -o address show to 192.0.2.9
ip address del 192.0.2.9/32 dev e0
/srv/d
`)
}
