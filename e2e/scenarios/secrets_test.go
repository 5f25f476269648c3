package scenarios

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/e2e/harness"
	"github.com/drover-rke2/drover/e2e/lab"
	"github.com/drover-rke2/drover/e2e/release"
)

const (
	// trap leaves a file wherever a shell takes it for a command. It has no space, so that it fits in any path.
	trap = `'"$(touch${IFS}/run/ran)"'` + "`touch${IFS}/run/ran`" + `;\`

	markedToken    = "MARKER-token" + trap
	markedSudo     = "MARKER-sudo" + trap
	markedRegistry = "MARKER-registry" + trap + "\nkey: MARKER-second-line\n"

	// markedVault holds MARKER-vaulted, under the password MARKER-vault.
	markedVault = `vaulted_password: !vault |
  $ANSIBLE_VAULT;1.1;AES256
  64663038376438326665383534323462616465383732303433373164313635336661653265363331
  6138623664666430613561623735383733626266396136300a633935313134646434613861626235
  30613531376365386539356234663134646431643563356535346464623265336261376533616235
  3130336536386235360a396634353435326562393537353635613438653361356436646135323566
  3961
`
)

var markers = regexp.MustCompile(`.{0,80}MARKER.{0,40}`)

// TestSecretsAndAwkwardText plants secrets that all hold the word MARKER, and looks for that word.
func TestSecretsAndAwkwardText(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shape{Servers: 1, Agents: 1})
	plantMarkers(t, c)
	clean := func(t *testing.T, where, text string) {
		t.Helper()
		if found := markers.FindAllString(text, 5); found != nil {
			t.Errorf("secrets in %s: %q", where, found)
		}
	}
	drover := func(t *testing.T, code int, args ...string) harness.Result {
		t.Helper()
		result := c.With(t).DroverExits(code, append(args, "--vault-password-file", "vault-password")...)
		clean(t, "the output of "+strings.Join(args, " "), result.Output())
		return result
	}
	planInEveryForm := func(t *testing.T) {
		for _, format := range []string{"text", "json", "markdown"} {
			mustContain(t, drover(t, 0, "plan", "-vvvv", "-o", format, "--out", "plan.json").Stdout, "registries.yaml", "********")
		}
		saved, err := os.ReadFile(filepath.Join(c.Home, "plan.json"))
		if err != nil {
			t.Fatal(err)
		}
		clean(t, "the saved plan", string(saved))
	}

	c.Step("what cannot be a label, a taint or a path is refused", func(t *testing.T, c *harness.Cluster) {
		c.SetHostVars("agent1", harness.Vars{
			"node_labels": map[string]string{"note": trap}, "node_taints": []string{"a=" + trap + "\n:NoSchedule"},
		})
		mustContain(t, drover(t, 3, "converge", "-e", `{"bin_dir": "/two\nlines"}`).Stderr, "is not a label", "node_taints",
			"$(touch${IFS}/run/ran)", "must be one line")
		c.SetHostVars("agent1", harness.Vars{"node_labels": nil, "node_taints": nil})
	})
	c.Step("no output holds a secret", func(t *testing.T, c *harness.Cluster) {
		planInEveryForm(t)
		drover(t, 0, "converge", "-vvvv", "-o", "json", "--plan", "plan.json")
		nowRunning(t, c, []string{"server1"}, "agent1")
		for _, command := range []string{
			"validate", "render server1", "inventory host agent1", "preflight -vvvv", "health -vvvv", "kubeconfig -vvvv",
		} {
			drover(t, 0, strings.Fields(command)...)
		}
		mustContain(t, drover(t, 3, "converge", "-vvvv", "-e", "rke2_token=MARKER-wrong").Stderr, "rke2_token differs")
	})
	c.Step("the vault commands print none", func(t *testing.T, c *harness.Cluster) {
		for _, command := range []string{
			"encrypt-string -n a MARKER-string --output inline.yml", "edit inline.yml", "encrypt inline.yml", "decrypt inline.yml",
			"create created.yml", "rekey inline.yml created.yml --new-vault-id next@vault-password",
		} {
			args := append(strings.Fields("vault "+command), "-vvvv", "--vault-password-file", "vault-password")
			editor := `EDITOR=sh -c 'echo "b: !vault MARKER-edited" >>"$0"'`
			if strings.HasPrefix(command, "create") { // a whole vault takes no inline value
				editor = strings.Replace(editor, "!vault ", "", 1)
			}
			result := c.StartDrover(harness.Options{NoInventory: true, Env: []string{editor}}, args...).Wait()
			if clean(t, "the output of "+command, result.Output()); result.Code != 0 {
				t.Errorf("%s: exit %d", command, result.Code)
			}
		}
		clean(t, "their files", c.StartProgram(harness.Options{}, "cat", "inline.yml", "created.yml").Wait().Output())
	})
	c.Step("passwords and paths arrive as they are", func(t *testing.T, c *harness.Cluster) {
		var config struct {
			Token   string
			Configs map[string]struct{ Auth struct{ Password string } }
		}
		if err := yaml.Unmarshal([]byte(c.Sh("server1", "cat /etc/rancher/rke2/registries.yaml "+configPath)), &config); err != nil {
			t.Fatal(err)
		}
		if config.Token != markedToken || config.Configs["one.example"].Auth.Password != markedRegistry ||
			config.Configs["two.example"].Auth.Password != "MARKER-vaulted" {
			t.Errorf("the server has %+v", config)
		}
		c.Sh("agent1", "test -s "+harness.Quote(awkwardDataDir()+"/agent/server-ca.crt"))
		c.Sh("server1", "test -x "+harness.Quote("/srv/two words"+trap+"/kubectl"))
	})
	c.Step("a rotation hands over the old token and the new one unseen", func(t *testing.T, c *harness.Cluster) {
		const next = "MARKER-next" + trap
		c.SetGroupVars("all", harness.Vars{"rke2_token": next})
		drover(t, 0, "token", "rotate", "-vvvv", "--confirm", "rotate:"+c.CAHashes("server1")["server1"][:8])
		if !strings.HasSuffix(c.Sh("server1", "cat "+dataDir+"/server/token"), ":"+next) {
			t.Error("the server has another token")
		}
	})
	c.Step("the history, the metrics, the list of add-ons and a user's kubeconfig hold none", func(t *testing.T, c *harness.Cluster) {
		drover(t, 0, "snapshot", "save", "-e", "note=MARKER-extra")
		for _, command := range []string{
			"history -vvvv -o json", "addons list -vvvv", "health -o prometheus", "kubeconfig --user ana --ttl 1h --merge -vvvv",
		} {
			drover(t, 0, strings.Fields(command)...)
		}
		clean(t, "the stored history", c.Sh("server1", "cat "+historyFile)+c.Kubectl("-n", "kube-system", "get", "cm/drover-history", "-oyaml"))
	})
	c.Step("a rotation of the CAs shows no key, and leaves none in the journal", func(t *testing.T, c *harness.Cluster) {
		readKeys := func() string { return c.Sh("server1", "cd "+serverTLS+" && cat *-ca.key etcd/*-ca.key service.key") }
		keys := giveCompanyCA(c)["issuer.key"] + readKeys()
		rotate := []string{"certs", "rotate-ca", "-vvvv", "-o", "json", "--confirm", "rotate:" + c.CAHashes("server1")["server1"][:8]}
		shown := drover(t, 0, append(rotate, "--dry-run")...).Output() + drover(t, 0, rotate...).Output() +
			drover(t, 0, "inventory", "host", "server1").Output() +
			c.Sh("server1", "journalctl --sync; journalctl -qa -o cat; cat /var/lib/drover/record.json")
		for line := range strings.FieldsSeq(keys + "\n" + readKeys()) {
			if len(line) == 64 && strings.Contains(shown, line) {
				t.Errorf("a line of a key is shown: %s", line)
			}
		}
	})
	c.Step("a secret that the inventory has forgotten stays hidden", func(t *testing.T, c *harness.Cluster) {
		c.SetGroupVars("all", harness.Vars{"containerd_registry_auth": nil, "https_proxy": nil, "rke2_token": nil})
		planInEveryForm(t)
	})
	c.Step("no command line, journal or file that others can read holds one", func(t *testing.T, c *harness.Cluster) {
		for _, host := range c.Hosts() {
			c.Sh(host, "! test -e /run/ran")
			journal := c.Sh(host, "rm /etc/ld.so.preload; journalctl --sync; journalctl -qa -o cat")
			mustContain(t, journal, "filename:/usr/bin/curl", "COMMAND=/bin/sh")
			clean(t, host+"'s journal", journal)
			clean(t, host+"'s processes and units", c.Sh(host, "ps -eww -o args; systemctl show 'rke2-*' 'drover-*'"))
			c.WriteFile(host, "/var/tmp/control", "MARKER")
			// Real RKE2 writes containerd's files, with the logins, like this.
			data := map[string]string{"server1": dataDir, "agent1": awkwardDataDir()}[host]
			c.Sh(host, "umask 022; echo MARKER >"+harness.Quote(data+"/agent/etc/planted.toml"))
			found := c.Sh(host, "setpriv --reuid ops --regid ops --init-groups grep -rlsa -D skip MARKER /etc /home /opt /root "+
				"/run /srv /tmp /var /usr/local/lib /usr/local/share; true")
			if found != "/var/tmp/control" {
				t.Errorf("%s: others can read %s", host, found)
			}
		}
		clean(t, "the Nodes", c.Kubectl("get", "nodes", "-o", "yaml"))
	})
}

func awkwardDataDir() string { return "/srv/data" + strings.TrimSuffix(trap, `\`) }

func plantMarkers(t *testing.T, c *harness.Cluster) {
	for _, host := range c.Hosts() {
		askSudoPassword(c, host, markedSudo)
		// Snoopy writes every command line to the journal, also those too brief for ps to catch.
		unpack(t, c, host, "snoopy")
		c.WriteFile(host, "/etc/snoopy.ini", "[snoopy]\nmessage_format = \"filename:%{filename} %{cmdline}\"\n")
		c.Sh(host, "ls /usr/lib/*/libsnoopy.so >/etc/ld.so.preload")
	}
	if err := os.WriteFile(filepath.Join(c.Home, "vault-password"), []byte("MARKER-vault\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	c.WriteInventoryFile("group_vars/all/vault.yml", markedVault)
	c.SetGroupVars("all", harness.Vars{
		"rke2_token": markedToken, "rke2_agent_token": "MARKER-agent", "ansible_become_password": markedSudo,
		"https_proxy":       "http://proxy:MARKER-proxy@" + lab.ReleaseAddress,
		"rke2_artifact_url": "http://mirror:MARKER-mirror@" + lab.ReleaseAddress + release.DownloadPath,
		"containerd_registry_auth": []harness.Vars{
			{"registry": "one.example", "username": "puller", "password": markedRegistry},
			{"registry": "two.example", "username": "puller", "password": "{{ vaulted_password }}"},
		},
		"bin_dir": "/srv/two words" + trap,
		// The lab's proxy does not lead to its registry.
		"additional_no_proxy": ".docker.io",
	})
	c.SetHostVars("agent1", harness.Vars{"rke2_data_dir": awkwardDataDir()})
}
