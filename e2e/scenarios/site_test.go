package scenarios

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
	"github.com/drover-rke2/drover/e2e/lab"
	"github.com/drover-rke2/drover/e2e/release"
)

// publish puts a version of the package site-tool into a host's own repository. Version 2 asks for a reboot.
const publish = `set -e; mkdir -p /srv/repo /srv/tool/DEBIAN; cd /srv/repo
printf 'Package: site-tool\nVersion: %d\nArchitecture: all\nMaintainer: lab\nDescription: tool\n' >../tool/DEBIAN/control
printf '#!/bin/sh\n[ -z "$2" ] || touch /run/reboot-required\n' >../tool/DEBIAN/postinst; chmod 755 ../tool/DEBIAN/postinst
dpkg-deb -b ../tool tool.deb >/dev/null
{ cat ../tool/DEBIAN/control; echo "Filename: ./tool.deb"; echo "Size: $(stat -c %%s tool.deb)"
echo "SHA256: $(sha256sum <tool.deb | cut -c -64)"; } >Packages`

// balancer has no health check and no retry, so only the hooks keep requests from a server that is down.
// It also serves the releases under a certificate that no host trusts.
const balancer = `global
	stats socket ipv4@:9999 level admin
defaults
	mode tcp
	retries 0
	timeout connect 5s
	timeout client 5m
	timeout server 5m
listen api
	bind :6443
	server server1 %s:6443
	server server2 %s:6443
	server server3 %s:6443
listen mirror
	bind :8443 ssl crt /etc/haproxy/mirror.pem
	mode http
	http-response replace-value Location ^http:(.*) https:\1
	server releases %s
`

// asking reads through the balancer until it is stopped, and notes how each request ends.
const asking = `while :; do curl -fsS -m 20 -o /dev/null -k --cert /root/admin.pem https://127.0.0.1:6443/version && echo ok; sleep 0.1
done >/root/answers 2>&1`

var siteNodes = []string{"server1", "server2", "server3", "agent1"}

func bootIDs(c *harness.Cluster) map[string]string {
	ids := map[string]string{}
	for _, host := range siteNodes {
		ids[host] = c.Sh(host, "cat /proc/sys/kernel/random/boot_id")
	}
	return ids
}

// TestSiteWork runs a cluster as a site would: behind HAProxy and ufw, with packages, files and a CA of its own.
func TestSiteWork(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 3, Agents: 1, Spare: 1, Packages: "ufw,haproxy"})
	front := c.Address("spare1")
	c.WriteFile("spare1", "/etc/haproxy/haproxy.cfg",
		fmt.Sprintf(balancer, c.Address("server1"), c.Address("server2"), c.Address("server3"), lab.ReleaseAddress))
	c.WriteInventoryFile("../files/site-ca.crt",
		c.Sh("spare1", "cd /etc/haproxy && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 "+
			"-nodes -subj /CN=site -addext subjectAltName=IP:"+front+" -keyout key -out crt 2>/dev/null && cat crt key >mirror.pem && "+
			"systemctl reset-failed && systemctl restart haproxy && cat crt"))
	c.WriteInventoryFile("../files/motd.j2", "{{ inventory_hostname }} belongs to {{ owner }}\n")
	c.WriteInventoryFile("../files/large.bin", strings.Repeat("\x00\xff", 3<<20))
	for _, host := range siteNodes {
		c.Sh(host, fmt.Sprintf(publish, 1)+"; echo original >/etc/motd")
	}
	state := func(state string) string {
		return `#!/bin/bash` + "\n" + `[ "$DROVER_ROLE" = server ] || exit 0` + "\n" +
			`exec 3<>/dev/tcp/` + front + `/9999 && echo "set server api/$DROVER_HOST state ` + state + `" >&3 && cat <&3 && sleep 1`
	}
	hooks := []harness.Vars{
		{"name": "enable ufw", "at": "prepare", "run": "ufw allow 22/tcp; ufw --force enable; echo ran >>/root/prepared"},
		{"name": "out", "at": "before_restart", "run": state("drain")},
		{"name": "in", "at": "after_ready", "run": state("ready")},
		{"name": "log", "at": "before_drain", "local": true, "run": `echo "$DROVER_OPERATION $DROVER_HOST" >>../drained`},
	}
	repository := harness.Vars{"dest": "/etc/apt/sources.list", "content": "deb [trusted=yes] file:/srv/repo ./\n"}
	c.SetGroupVars("all", harness.Vars{
		"rke2_artifact_url": "https://" + front + ":8443" + release.DownloadPath, "rke2_trusted_cas": []string{"../files/site-ca.crt"},
		"rke2_packages": []string{"site-tool"}, "rke2_hooks": hooks, "rke2_firewall": "managed", "owner": "the 'shop' $team",
		"etcd_quota_backend_bytes": 40 << 20, "rke2_files": []harness.Vars{
			repository, {"dest": "/etc/motd", "src": "../files/motd.j2", "mode": "0640", "group": "ops"},
			{"dest": "/opt/site/large file", "src": "../files/large.bin"},
		},
	})

	c.Step("the hosts get the site's work, and a node joins through the firewalls", func(t *testing.T, c *harness.Cluster) {
		c.SetGroups("agent1")
		untouched(t, c, func() {
			mustContain(t, c.DroverExits(0, "plan", "-v").Stdout, "-original", "+server1 belongs to", "install site-tool")
		})
		c.DroverExits(0, "converge")
		c.Sh("agent1", "! curl -sk -m 2 https://"+c.Address("server1")+":9345/ping")
		c.SetGroups("agent1", "kube_node")
		restartsOnly(t, c, []string{"agent1"}, func() { c.DroverExits(0, "node", "add", "agent1") }, siteNodes...)
		nowRunning(t, c, threeServers, "agent1")
		mustContain(t, c.Sh("agent1",
			"cat /etc/motd; stat -c %a:%G /etc/motd; wc -c <'/opt/site/large file'; dpkg-query -W site-tool; ufw status"),
			"agent1 belongs to the 'shop' $team", "640:ops", "6291456", "site-tool\t1", "Status: active")
		c.Sh("spare1", "! curl -sk -m 2 https://"+c.Address("server1")+":10250/")
		untouched(t, c, func() { mustContain(t, c.DroverExits(0, "converge", "-o", "json").Stdout, `"tasks": []`) }, siteNodes...)
		if harness.Real {
			c.DroverExits(0, "verify")
		}
	})
	c.Step("files that leave are taken back, and one can ask for a restart", func(t *testing.T, c *harness.Cluster) {
		c.SetGroupVars("all", harness.Vars{"rke2_files": []harness.Vars{repository}})
		c.SetHostVars("agent1", harness.Vars{
			"rke2_files": []harness.Vars{repository, {"dest": "/etc/site.conf", "content": "", "restart": true}},
		})
		restartsOnly(t, c, []string{"agent1"}, func() { c.DroverExits(0, "converge") }, siteNodes...)
		c.Sh("agent1", `test "$(cat /etc/motd /etc/site.conf /root/prepared)" = "original`+"\n"+`ran" && ! test -e '/opt/site/large file'`)
	})
	c.Step("a hook that fails stops the roll, and the next run puts the node back", func(t *testing.T, c *harness.Cluster) {
		c.SetHostVars("server2",
			harness.Vars{"rke2_hooks": append(hooks, harness.Vars{"name": "no", "at": "before_restart", "run": "echo busy; false"})})
		restartsOnly(t, c, []string{"server1"}, func() { mustContain(t, c.DroverExits(1, "restart").Stderr, "busy") }, siteNodes...)
		c.SetHostVars("server2", harness.Vars{"rke2_hooks": hooks})
		restartsOnly(t, c, []string{"agent1", "server2", "server3"}, func() { c.DroverExits(0, "restart") }, siteNodes...)
		c.Sh("server2", "! test -e /var/lib/drover/site.1/after-ready")
	})
	c.Step("every host is patched and rebooted, and no request or write is lost", patchesUnderLoad)
	c.Step("a server in maintenance may be off, and counts as down", maintainsAServer)
	c.Step("a full etcd is brought back", defragmentsAFullEtcd)
	c.Step("exec, ssh and logs", runsTheOperatorsCommands)
	c.Step("a node that leaves is shut out, and gets its originals back", func(t *testing.T, c *harness.Cluster) {
		c.DroverExits(0, "node", "remove", "agent1", "--confirm", "remove:agent1")
		c.Sh("agent1", "! curl -sk -m 2 https://"+c.Address("server2")+":9345/ping && ! grep /srv/repo /etc/apt/sources.list && "+
			"! ufw show added | grep drover && ufw status | grep -q 22/tcp")
	})
}

func patchesUnderLoad(t *testing.T, c *harness.Cluster) {
	restartsOnly(t, c, nil, func() { c.DroverExits(0, "reboot", "--if-required") }, siteNodes...)
	for _, host := range siteNodes {
		c.Sh(host, fmt.Sprintf(publish, 2))
	}
	c.WriteFile("spare1", "/root/admin.pem", c.Sh("server1", "cd "+dataDir+"/server/tls && cat client-admin.crt client-admin.key")+"\n")
	c.Sh("spare1", harness.Quote("systemd-run", "--unit=asking", "sh", "-c", asking))
	before, stop, written := bootIDs(c), make(chan struct{}), make(chan []string, 1)
	go func() { written <- writeUntil(t, c, stop) }()
	var acknowledged []string
	func() {
		defer func() { close(stop); acknowledged = <-written }()
		first := c.StartDrover(harness.Options{}, "reboot", "--patch", "--if-required")
		first.WaitFor("done  server2: reboot")
		first.Signal(syscall.SIGKILL)
		first.Wait()
		between := bootIDs(c)
		c.DroverExits(0, "reboot")
		must(t, harness.Exactly("agent1", "server3")(harness.Changed(between, bootIDs(c)), nil))
	}()
	if changed := harness.Changed(before, bootIDs(c)); len(changed) != len(siteNodes) {
		t.Errorf("only %v have rebooted", changed)
	}
	if answers := c.Sh("spare1", "systemctl stop asking; sort /root/answers | uniq -c"); strings.Contains(answers, "curl") || answers == "" {
		t.Errorf("through the balancer:\n%s", answers)
	}
	allStored(t, c, acknowledged)
	nowRunning(t, c, threeServers, "agent1")
	cordoned(t, c)
	mustContain(t, c.Sh("server3", "dpkg-query -W site-tool"), "site-tool\t2")
	drained, err := os.ReadFile(filepath.Join(c.Inventory(), "../drained"))
	must(t, errors.Join(err, harness.Exactly("reboot agent1", "reboot server1", "reboot server2", "reboot server3")(
		slices.Sorted(slices.Values(strings.Split(strings.TrimSpace(string(drained)), "\n"))), nil)))
}

func maintainsAServer(t *testing.T, c *harness.Cluster) {
	c.DroverExits(0, "node", "drain", "server1")
	refused(t, c, []string{"reboot", "--limit", "server2"}, "server1 is in maintenance")
	refused(t, c, []string{"node", "drain", "server2"}, "etcd needs 2")
	c.Do(harness.PowerOff, "server1")
	c.SetHostVars("server1", harness.Vars{"kubelet_max_pods": 77})
	// If it led etcd, the API is away until the election.
	c.Eventually("the cluster is healthy", func() error {
		if result := c.Drover("health", "-T", "2"); result.Code != 0 || !strings.Contains(result.Stdout, "server1 is in maintenance") {
			return errors.New(result.Stdout)
		}
		return nil
	})
	c.DroverExits(0, "plan", "--detailed-exitcode", "-T", "2")
	c.Do(harness.PowerOn, "server1")
	c.DroverExits(0, "node", "resume", "server1")
	cordoned(t, c)
	c.Kubectl("wait", "--for=jsonpath={.status.capacity.pods}=77", "node/server1")
	c.Sh("server1", "! test -e /var/lib/drover/site.1/after-ready")
}

func defragmentsAFullEtcd(t *testing.T, c *harness.Cluster) {
	c.Sh("server1", "cd "+dataDir+`/server/tls/etcd && printf '{"key":"eA==","value":"%01000000d"}' 0 >/run/put && for i in $(seq 200); do
		curl -sS --cacert server-ca.crt --cert ./client.crt --key ./client.key -d @/run/put https://127.0.0.1:2382/v3/kv/put |
		grep -q 'space exceeded' && exit 0; done; false`)
	if _, err := c.TryKubectl("", "create", "configmap", "while-full"); err == nil {
		t.Fatal("etcd takes writes")
	}
	mustContain(t, c.DroverExits(1, "etcd", "status").Stdout, "NOSPACE", "leader", "40 MiB")
	c.DroverExits(0, "recover")
	c.Kubectl("create", "configmap", "after-full")
	c.Kubectl("get", "configmap", "write-0")
	c.DroverExits(0, "etcd", "defrag")
	for _, member := range decodeOutput[struct {
		Members []struct {
			Size int `json:"size_bytes"`
		}
	}](t, c.Drover("etcd", "status", "-o", "json"), 0).Members {
		if member.Size == 0 || member.Size > 20<<20 {
			t.Errorf("a member has %d bytes", member.Size)
		}
	}
}

func runsTheOperatorsCommands(t *testing.T, c *harness.Cluster) {
	// The harness puts -i last, which must come before the dashes.
	run := func(code int, args ...string) harness.Result {
		t.Helper()
		argv := append([]string{filepath.Join(harness.Root(), "bin/drover"), args[0], "-i", c.Inventory()}, args[1:]...)
		return awaitExit(t, c.StartProgram(harness.Options{}, argv...), code)
	}
	mustContain(t, run(1, "exec", "all", "--", "id -un; ls -d /etc/site.conf").Stdout,
		"server1, server2, server3: exit 2", "agent1: exit 0\n  root")
	run(0, "exec", "agent1", "--", "touch", "/root/a $b")
	c.Sh("agent1", "test -e '/root/a $b'")
	if token := c.Sh("server1",
		"sed 's/.*://' "+dataDir+"/server/token"); strings.Contains(run(0, "exec", "server1", "--", "cat", configPath).Stdout, token) {
		t.Error("exec shows the token")
	}
	mustContain(t, run(7, "ssh", "agent1", "--", "id -un; exit 7").Stdout, lab.User)
	shell := startAtTerminal(t, c, "ssh", "agent1")
	shell.answer("$ ", "tty && exit 9")
	awaitExit(t, shell.Process, 9)

	mustContain(t, run(0, "logs", "agent1", "--since", "1h").Stdout, "is up and running")
	if text := run(0, "logs", "server1", "etcd", "-n", "3").Stdout; strings.Count(text, "\n") != 3 {
		t.Errorf("three lines of etcd's are:\n%s", text)
	}
	following := c.StartDrover(harness.Options{}, "logs", "agent1", "kubelet", "--follow")
	c.Sh("agent1", "echo a new line >>"+dataDir+"/agent/logs/kubelet.log")
	following.WaitFor("a new line")
	following.Signal(syscall.SIGINT)
	awaitExit(t, following, 0)
	c.Eventually("nothing follows the log", func() error {
		return harness.Exactly()(strings.Fields(c.Sh("agent1", "pgrep -x tail || :")), nil)
	})
}
