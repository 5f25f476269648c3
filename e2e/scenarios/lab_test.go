package scenarios

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
	"github.com/drover-rke2/drover/e2e/lab"
	"github.com/drover-rke2/drover/e2e/release"
)

// TestLabCommands checks the lab's own commands, on nodes without a cluster.
func TestLabCommands(t *testing.T) {
	t.Parallel()
	machineBefore := labMachineSettings()
	c := harness.Start(t, harness.Shape{Servers: 1, Spare: 1})

	c.Step("ssh and exec pass on words, stdin and the exit code", func(t *testing.T, c *harness.Cluster) {
		for _, via := range [][]string{{"ssh", "server1"}, {"exec"}} {
			got := runLab(c, "in", append(via, "--", "sh", "-c", `printf '%s|%s' "$(cat)" "$0"; exit 7`, "a 'b' $c")...)
			if want := (harness.Result{Stdout: "in|a 'b' $c", Code: 7}); got != want {
				t.Errorf("lab %s: got %+v, want %+v", via[0], got, want)
			}
		}
	})

	c.Step("mistakes are named", func(t *testing.T, c *harness.Cluster) {
		for args, want := range map[string]string{
			"stop server9":    `no node "server9"`,
			"up":              "is not empty",
			"kubectl -- get":  "no node runs an API server",
			"fault lightning": "the kinds are",
		} {
			if got := runLab(c, "", strings.Fields(args)...); got.Code != 1 || !strings.Contains(got.Stderr, want) {
				t.Errorf("lab %s: got %+v, want exit 1 and %q", args, got, want)
			}
		}
	})

	c.Step("the inventory's user has sudo, and no Python", func(t *testing.T, c *harness.Cluster) {
		got := c.StartProgram(harness.Options{}, "ssh", "-F", "none", "-i", c.Lab().PrivateKey(), "-o", "StrictHostKeyChecking=yes",
			"-o", "UserKnownHostsFile="+c.Lab().KnownHosts(), lab.User+"@"+c.Address("server1"), "id -u; sudo -n id -u; command -v python3").Wait()
		if got.Stdout != "1000\n0\n" {
			t.Errorf("got %+v", got)
		}
	})

	c.Step("kernel settings are a node's own", func(t *testing.T, c *harness.Cluster) {
		const read = `echo $(sysctl -n vm.overcommit_memory) $(lsmod | grep -c br_netfilter) $(grep -c swap.img /proc/swaps)`
		c.Sh("server1", "sysctl -w vm.overcommit_memory=2 && modprobe br_netfilter && swapoff -a")
		if changed, other := c.Sh("server1", read), c.Sh("spare1", read); changed != "2 1 0" || other != "0 0 1" {
			t.Errorf("server1 has %q, spare1 has %q", changed, other)
		}
		if after := labMachineSettings(); after != machineBefore {
			t.Errorf("the machine's settings were\n%s\nand are\n%s", machineBefore, after)
		}
	})

	c.Step("releases are served, logged, and spoilt on request", labReleases)
	c.Step("power, disk and network", labPower)

	c.Step("a second lab is apart, and down leaves nothing", func(t *testing.T, c *harness.Cluster) {
		other := harness.Start(t, harness.Shape{Servers: 1})
		c.WriteFile("server1", "/etc/first-lab", "")
		other.Sh("server1", "test ! -e /etc/first-lab")
		if got := runLab(other, "", "down"); got.Code != 0 {
			t.Fatalf("got %+v", got)
		}
		for _, trace := range append(other.Lab().V1, other.Lab().Dir, other.Lab().Unified) {
			if _, err := os.Stat(trace); err == nil {
				t.Errorf("%s is left", trace)
			}
		}
		c.Sh("server1", "test -e /etc/first-lab")
	})
}

func labReleases(t *testing.T, c *harness.Cluster) {
	const site = "http://" + lab.ReleaseAddress
	fetch := `cd /var/tmp && arch=$(dpkg --print-architecture) && for f in sha256sum-$arch.txt rke2.linux-$arch.tar.gz; do
curl -fsSLO ` + mirror + "/" + url.QueryEscape(harness.Older) + `/$f || exit; done; sha256sum --ignore-missing -c sha256sum-$arch.txt`
	if got := c.Sh("server1", "curl -fsSL -o /dev/null -w '%{url_effective}' "+site+release.ChannelsPath+"/stable"); !strings.HasSuffix(got,
		"/"+harness.Stable) {
		t.Errorf("stable is %s", got)
	}
	for kind, want := range map[release.Kind]int{release.Corrupt: 1, release.Fail: 22, release.Truncate: 18} {
		c.SetFaults(release.Fault{Kind: kind, Match: ".tar.gz", Count: 1})
		if got, err := c.Try("server1", fetch); err != nil || got.Code != want {
			t.Errorf("%s: got %+v, %v, want exit %d", kind, got, err, want)
		}
	}
	c.Sh("server1", fetch)
	if want := c.Address("server1") + " GET " + release.ChannelsPath + "/stable"; !slices.Contains(c.Requests(), want) {
		t.Errorf("no %q in %q", want, c.Requests())
	}
}

func labPower(t *testing.T, c *harness.Cluster) {
	c.WriteFile("spare1", "/etc/kept", "")
	c.WriteFile("spare1", "/run/lost", "")
	stamps := c.Stamps("spare1")
	knock := "timeout 1 bash -c ': </dev/tcp/" + c.Address("spare1") + "/22'"
	for _, pair := range [][2]harness.Action{{harness.Cut, harness.Heal}, {harness.PowerOff, harness.PowerOn}} {
		c.Do(pair[0], "spare1")
		c.Sh("server1", "! "+knock)
		c.Do(pair[1], "spare1")
		c.Sh("server1", "for try in $(seq 30); do "+knock+" && exit; sleep 0.2; done; false")
	}
	c.Sh("spare1", "test -e /etc/kept && test ! -e /run/lost")
	if changed := harness.Changed(stamps, c.Stamps("spare1")); slices.Contains(changed, "spare1:/etc/fstab") {
		t.Errorf("the power cut changed %v", changed)
	}
	c.Do(harness.Wipe, "spare1")
	c.Sh("spare1", "test ! -e /etc/kept")
	// A disk for real RKE2 is a fresh copy, in which every file has a new stamp.
	if changed := harness.Changed(stamps, c.Stamps("spare1")); !slices.Contains(changed, "spare1:/etc/kept") ||
		!harness.Real && slices.Contains(changed, "spare1:/etc/fstab") {
		t.Errorf("the wipe changed %v", changed)
	}
}

func runLab(c *harness.Cluster, stdin string, args ...string) harness.Result {
	argv := append([]string{filepath.Join(harness.Root(), "bin", "lab")}, args...)
	return c.StartProgram(harness.Options{Stdin: strings.NewReader(stdin)}, argv...).Wait()
}

// labMachineSettings reads what the test changes on a node, from the machine that runs the test.
func labMachineSettings() string {
	overcommit, _ := os.ReadFile("/proc/sys/vm/overcommit_memory")
	swaps, _ := os.ReadFile("/proc/swaps")
	return string(overcommit) + strings.Repeat("swap\n", strings.Count(string(swaps), "\n"))
}
