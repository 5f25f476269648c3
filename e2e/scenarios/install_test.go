package scenarios

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
	"github.com/drover-rke2/drover/e2e/lab"
	"github.com/drover-rke2/drover/e2e/release"
)

const (
	stagedDir = "/var/lib/drover/releases"
	// mirror is the lab's download root, as its nodes reach it.
	mirror = "http://" + lab.ReleaseAddress + release.DownloadPath
)

// fetchTarball is a command that prints a release's tarball.
func fetchTarball(version string) string {
	return "curl -fsSL " + mirror + "/" + version + "/rke2.linux-$(dpkg --print-architecture).tar.gz"
}

// requestsDuring returns the release server's log of the requests that do makes.
func requestsDuring(c *harness.Cluster, do func()) []string {
	before := len(c.Requests())
	do()
	return c.Requests()[before:]
}

func tarballRequests(requests []string) []string {
	return slices.DeleteFunc(requests, func(line string) bool { return !strings.Contains(line, "/rke2.linux-") })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// mockSELinux makes a host look as if it enforced SELinux with RKE2's policy and ran fapolicyd. Their tools only log.
const mockSELinux = `set -e
mkdir -p /run/fs/cgroup /run/fs/selinux /etc/selinux /etc/fapolicyd/rules.d /usr/share/selinux/packages
echo 1 >/run/fs/selinux/enforce && echo SELINUX=enforcing >/etc/selinux/config && touch /usr/share/selinux/packages/rke2.pp
mount --make-rprivate /sys && mount --rbind /sys/fs/cgroup /run/fs/cgroup && mount --rbind /run/fs /sys/fs
for tool in restorecon fagenrules; do
printf '#!/bin/sh\necho "$0 $*" >>/var/log/mock-calls\n' >/usr/sbin/$tool; chmod +x /usr/sbin/$tool; done
systemd-run -q --unit=fapolicyd sleep 1d`

// TestInstallAirGap builds a hardened cluster from a folder, on hosts with a read-only /usr/local and a data disk.
func TestInstallAirGap(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1, Agents: 1})
	c.Lab()
	const data = "/data/rke2"
	dir := filepath.Join(c.Home, "releases")
	files := filepath.Join(dir, harness.Stable)
	c.SetGroupVars("all", harness.Vars{"kube_network_plugin": "cilium", "rke2_profile": "cis"})
	archive := func(set string) string { return "rke2-images-" + set + ".linux-amd64.tar.zst" }
	cni := archive(c.CNI("cilium"))
	archives := []string{archive("core"), cni}
	if !harness.Real { // a folder of real releases need not have more
		c.SetGroupVars("all", harness.Vars{"rke2_ingress_controller": "traefik"})
		archives = append(archives, archive("traefik"))
		c.Sh("agent1", mockSELinux)
	}
	c.SetHostVars("agent1", harness.Vars{"rke2_data_dir": data})
	c.Sh("agent1", "mount --bind /usr/local /usr/local && mount -o remount,bind,ro /usr/local && rm /usr/bin/curl")
	// Nothing is to come from a registry.
	for _, host := range c.Hosts() {
		c.Sh(host, "sed -i /docker.io/d /etc/hosts")
	}

	c.Step("download fetches just what the inventory needs, through passing faults", func(t *testing.T, c *harness.Cluster) {
		c.SetFaults(release.Fault{Kind: release.Truncate, Match: "rke2.linux", Count: 1},
			release.Fault{Kind: release.Corrupt, Match: cni, Count: 1})
		result := c.DroverExits(0, "release", "download", dir, "-e", "retry_stagger=0",
			"-e", `{"kube_vip_enabled": true, "kube_vip_controlplane_enabled": true, "kube_vip_arp_enabled": true, "kube_proxy_strict_arp": `+
				`true, "kube_vip_address": "172.30.9.9"}`)
		mustContain(t, result.Stdout, "do not cover", "kube-vip/kube-vip:")
		entries, err := os.ReadDir(files)
		var names []string
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		must(t, harness.Exactly(append([]string{"rke2.linux-amd64.tar.gz", "sha256sum-amd64.txt"}, archives...)...)(names, err))
		c.SetGroupVars("all", harness.Vars{"rke2_artifact_dir": dir})
	})
	c.Step("a missing and a corrupt file are refused together, and download fixes just those", func(t *testing.T, c *harness.Cluster) {
		must(t, os.Remove(filepath.Join(files, cni)))
		must(t, os.WriteFile(filepath.Join(files, "rke2-images-core.linux-amd64.tar.zst"), []byte("half"), 0o644))
		untouched(t, c, func() {
			refused(t, c, []string{"converge"}, cni+" is missing", "core.linux-amd64.tar.zst is corrupt", "drover release download")
		})
		if again := tarballRequests(requestsDuring(c, func() {
			c.DroverExits(0, "release", "download", dir, "--arch", "amd64")
		})); len(again) > 0 {
			t.Errorf("the tarball was fetched again: %v", again)
		}
	})
	c.Step("converge asks nothing of the network", func(t *testing.T, c *harness.Cluster) {
		if requests := requestsDuring(c, func() { c.DroverExits(0, "converge") }); len(requests) > 0 {
			t.Errorf("requests: %v", requests)
		}
		nowRunning(t, c, []string{"server1"}, "agent1")
		mustContain(t, runningArgs(c, "server1"), `"--profile","cis"`)
		mustContain(t, c.Sh("agent1", "systemctl show -p ExecStart rke2-agent"), "/opt/rke2/bin/rke2")
		must(t, harness.Exactly(archives...)(
			strings.Fields(c.Sh("agent1", "! test -e "+dataDir+" && ! test -e "+data+"/drover-staged && ls "+data+"/agent/images")), nil))
	})
	c.Step("SELinux and fapolicyd are provided for", func(t *testing.T, c *harness.Cluster) {
		c.NeedsStandIn("SELinux is a mock here, which containerd would take for real")
		mustContain(t, runningArgs(c, "agent1"), `"--selinux"`)
		mustContain(t, c.Sh("agent1", "cat /var/log/mock-calls /etc/fapolicyd/rules.d/80-rke2.rules /etc/selinux/config"),
			"restorecon /opt/rke2/bin/rke2", "fagenrules --load", "dir="+data+"/", "SELINUX=enforcing")
	})
	c.Step("only what a host lacks is pushed, and no restart follows", func(t *testing.T, c *harness.Cluster) {
		core, lacking := data+"/agent/images/"+archive("core"), data+"/agent/images/"+cni
		inode := c.Sh("agent1", "rm "+lacking+" && stat -c '%i %Z' "+core)
		restartsOnly(t, c, nil, func() { c.DroverExits(0, "converge") })
		if now := c.Sh("agent1", "test -s "+lacking+" && stat -c '%i %Z' "+core); now != inode {
			t.Errorf("the core archive was written again")
		}
	})
	c.Step("a converged cluster does not need the folder", func(t *testing.T, c *harness.Cluster) {
		must(t, os.RemoveAll(dir))
		untouched(t, c, func() { c.DroverExits(0, "converge") })
	})
}

// TestInstallStaging takes each way to a release, on hosts that are never started.
func TestInstallStaging(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1, Agents: 1})
	c.Lab()
	c.SetGroupVars("all", harness.Vars{"retry_stagger": 0})
	// stage returns the requests for tarballs, and the name of the file that each host has staged.
	stage := func(c *harness.Cluster, flags ...string) (requests, staged []string) {
		requests = tarballRequests(requestsDuring(c, func() {
			c.DroverExits(0, append([]string{"converge", "--tags", "download"}, flags...)...)
		}))
		for _, host := range c.Hosts() {
			staged = append(staged, c.Sh(host, "! test -e /usr/local/bin/rke2 && find "+stagedDir+" -type f -printf '%f\\n' && rm -r "+stagedDir))
		}
		return requests, staged
	}
	wantStaged := func(t *testing.T, got []string, arches ...string) {
		t.Helper()
		if want := []string{"rke2.linux-" + arches[0] + ".tar.gz", "rke2.linux-" + arches[1] + ".tar.gz"}; !slices.Equal(got, want) {
			t.Errorf("staged %v, want %v", got, want)
		}
	}
	askedByHosts := func(c *harness.Cluster, requests []string) bool {
		return slices.ContainsFunc(requests, func(line string) bool {
			return strings.HasPrefix(line, c.Address("server1")+" ") || strings.HasPrefix(line, c.Address("agent1")+" ")
		})
	}

	c.Step("hosts retry after passing faults", func(t *testing.T, c *harness.Cluster) {
		c.SetFaults(release.Fault{Kind: release.Fail, Match: ".tar.gz", Count: 1},
			release.Fault{Kind: release.Truncate, Match: ".tar.gz", Count: 1})
		requests, staged := stage(c)
		if wantStaged(t, staged, "amd64", "amd64"); len(requests) != 4 {
			t.Errorf("want two good and two bad requests, got %v", requests)
		}
	})
	c.Step("download_run_once fetches once, on this machine", func(t *testing.T, c *harness.Cluster) {
		requests, staged := stage(c, "-e", "download_run_once=true")
		if wantStaged(t, staged, "amd64", "amd64"); len(requests) != 1 || askedByHosts(c, requests) {
			t.Errorf("requests: %v", requests)
		}
	})
	c.Step("downloads take the proxy", func(t *testing.T, c *harness.Cluster) {
		// The release server answers a proxy's requests too, and nothing else knows this name.
		const root = "http://mirror.invalid"
		requests, staged := stage(c, "-e", "http_proxy=http://"+lab.ReleaseAddress, "-e", "rke2_artifact_url="+root+release.DownloadPath)
		wantStaged(t, staged, "amd64", "amd64")
		mustContain(t, strings.Join(requests, "\n"), "GET "+root)
	})
	c.Step("each architecture gets its own tarball, and pin names both", func(t *testing.T, c *harness.Cluster) {
		c.NeedsStandIn("a folder of real releases need have only this machine's architecture")
		arm, fix := swapMachine("aarch64")
		c.Sh("agent1", arm)
		pins := c.DroverExits(0, "release", "pin").Stdout
		mustContain(t, pins, "rke2_version: "+harness.Stable, "rke2.linux-amd64.tar.gz: ", "rke2.linux-arm64.tar.gz: ")
		c.WriteInventoryFile("group_vars/all/release.yml", pins)
		var staged []string
		all := requestsDuring(c, func() { _, staged = stage(c) })
		if wantStaged(t, staged, "amd64", "arm64"); len(all) != 2 {
			t.Errorf("a pinned release needs neither the channel nor the sums: %v", all)
		}
		c.Sh("agent1", fix)
	})
	c.Step("the pins of another release let nothing in", func(t *testing.T, c *harness.Cluster) {
		if harness.Real {
			c.WriteInventoryFile("group_vars/all/release.yml", c.DroverExits(0, "release", "pin").Stdout)
		}
		other := []string{"-e", "rke2_version=" + harness.Older, "-e", "download_retries=0"}
		mustContain(t, c.DroverExits(1, append([]string{"converge", "--tags", "download", "--limit", "server1"}, other...)...).Stderr,
			"rke2_checksums")
		c.Sh("server1", `test -z "$(find `+stagedDir+` -type f)"`)
		refused(t, c, append([]string{"release", "download", "releases"}, other...), "drover release pin")
	})
	c.Step("a host without curl is served from this machine", func(t *testing.T, c *harness.Cluster) {
		c.WriteInventoryFile("group_vars/all/release.yml", "")
		for _, host := range c.Hosts() {
			c.Sh(host, "rm /usr/bin/curl")
		}
		_, staged := stage(c)
		wantStaged(t, staged, "amd64", "amd64")
	})
}

// mockYum logs its calls, and unpacks the tarball where the RPMs put RKE2. It shows the order of drover's steps,
// and nothing of what the real yum or the real packages do.
const mockYum = `#!/bin/sh
echo "$*" >>/var/log/yum-calls
case $* in
*--downloadonly*) exec curl -fsSLo /var/cache/rke2.tar.gz URL ;;
esac
tar -xzf /var/cache/rke2.tar.gz -C /usr && rm /usr/lib/systemd/system/rke2-agent.* &&
sed -i s,/usr/local,/usr,g /usr/lib/systemd/system/rke2-server.service && systemctl daemon-reload
`

// TestInstallRPM bootstraps a cluster on a host that calls itself Rocky Linux and has NetworkManager's folder.
func TestInstallRPM(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1})
	c.Lab()
	c.WriteFile("server1", "/usr/bin/yum", strings.Replace(mockYum, "URL", mirror+"/"+harness.Stable+"/rke2.linux-amd64.tar.gz", 1))
	rocky, _ := swapFile("/etc/os-release", "ID=rocky\nID_LIKE=\"rhel centos fedora\"\nVERSION_ID=9.4")
	c.Sh("server1", rocky+" && chmod +x /usr/bin/yum && mkdir -p /etc/NetworkManager/conf.d")

	c.DroverExits(0, "converge", "-e", "rke2_install_method=rpm")
	nowRunning(t, c, []string{"server1"})
	calls := strings.Split(c.Sh("server1", "! test -e /usr/local/bin/rke2 && cat /var/log/yum-calls"), "\n")
	version := strings.Replace(harness.Stable[1:], "+", "~", 1)
	if len(calls) != 2 || !strings.Contains(calls[0], "--downloadonly") ||
		!strings.HasSuffix(calls[1], " install rke2-common-"+version+" rke2-server-"+version) {
		t.Errorf("yum was called with %q", calls)
	}
	mustContain(t, c.Sh("server1", "cat /etc/yum.repos.d/rancher-rke2.repo /etc/NetworkManager/conf.d/*"),
		"/rke2/latest/"+version[:len("1.34")]+"/centos/9/x86_64", "interface-name:cali*")
	untouched(t, c, func() {
		c.DroverExits(0, "converge")
		refused(t, c, []string{"converge", "-e", "rke2_artifact_dir=" + c.Home}, "drover release download")
		mustContain(t, c.DroverExits(0, "preflight", "-e", "rke2_install_method=tar").Stdout, "must not be mixed")
	})
}
