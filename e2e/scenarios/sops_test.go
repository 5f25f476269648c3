package scenarios

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
	"github.com/drover-rke2/drover/e2e/lab"
)

// TestSOPS builds a cluster from an inventory whose secrets the real sops has encrypted with age. They all hold the word MARKER.
func TestSOPS(t *testing.T) {
	t.Parallel()
	sops, keygen, err := lab.SOPS()
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	c := harness.Start(t, harness.Shape{Servers: 1, Agents: 1})
	askSudoPassword(c, "agent1", "MARKER-sudo")
	recipient := plantSOPSFiles(t, c, sops, keygen)
	drover := func(t *testing.T, keyFile string, code int, args ...string) harness.Result {
		t.Helper()
		env := []string{"PATH=" + filepath.Dir(sops) + ":" + os.Getenv("PATH"), "SOPS_AGE_KEY_FILE=" + keyFile}
		result := c.With(t).StartDrover(harness.Options{Env: env}, args...).Wait()
		if found := markers.FindAllString(result.Output(), 5); result.Code != code || found != nil {
			t.Fatalf("%s: exit %d, want %d; secrets in the output: %q", args, result.Code, code, found)
		}
		return result
	}

	c.Step("without the key nothing is done", func(t *testing.T, c *harness.Cluster) {
		mustContain(t, drover(t, "other.key", 3, "converge").Stderr, "all.sops.yml", recipient)
		c.Sh("server1", "! test -e "+configPath)
	})
	c.Step("the secrets reach the hosts, and no output", func(t *testing.T, c *harness.Cluster) {
		drover(t, "age.key", 0, "plan", "-vvvv")
		drover(t, "age.key", 0, "converge", "-vvvv")
		c.AwaitReadyNodes("server1", "agent1")
		mustContain(t, c.Sh("server1", "cat "+dataDir+"/server/token"), ":MARKER-token")
		mustContain(t, c.Sh("agent1", "cat /etc/rancher/rke2/registries.yaml "+configPath), "MARKER-agent", "MARKER-registry", "MARKER-env")
		if got := c.Sh("agent1", "cat /etc/site.key; stat -c %a /etc/site.key"); got != "MARKER-file\n600" {
			t.Errorf("the file and its mode are %q", got)
		}
		for _, command := range []string{"plan --detailed-exitcode", "inventory list", "inventory host agent1", "inventory vault-check"} {
			drover(t, "age.key", 0, strings.Fields(command)...)
		}
	})
	c.Step("a file that was changed without sops is refused", func(t *testing.T, c *harness.Cluster) {
		text, err := os.ReadFile(filepath.Join(c.Inventory(), "group_vars/all.sops.yml"))
		if err != nil {
			t.Fatal(err)
		}
		c.WriteInventoryFile("group_vars/all.sops.yml", "added: MARKER-by-hand\n"+string(text))
		mustContain(t, drover(t, "age.key", 3, "converge").Stderr, "all.sops.yml", "sops edit")
	})
}

// plantSOPSFiles leaves age.key, which opens the files, and other.key in the operator's home. It returns the recipient.
func plantSOPSFiles(t *testing.T, c *harness.Cluster, sops, keygen string) string {
	run := func(argv ...string) string {
		result := c.StartProgram(harness.Options{}, argv...).Wait()
		if result.Code != 0 {
			t.Fatalf("%s: exit %d", argv, result.Code)
		}
		return strings.TrimSpace(result.Stdout)
	}
	run(keygen, "-o", "age.key")
	run(keygen, "-o", "other.key")
	recipient := run(keygen, "-y", "age.key")
	// The rule is for encrypting. It does not match the standard input, on which drover hands a file over.
	rules := "creation_rules: [{path_regex: '_vars/|secrets/', age: " + recipient + "}]\n"
	if err := os.WriteFile(filepath.Join(c.Home, ".sops.yaml"), []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"group_vars/all.sops.yml":           "# The tokens.\nrke2_token: MARKER-token\nrke2_agent_token: MARKER-agent\n",
		"group_vars/all/registry.sops.json": `{"mirror_login": "MARKER-registry"}`,
		"host_vars/agent1.sops.yaml":        "ansible_become_password: MARKER-sudo\n",
		"../secrets/site.key":               "MARKER-file\n",
		"../secrets/login.env":              "LOGIN=MARKER-env\n",
	} {
		c.WriteInventoryFile(name, text)
		run(sops, "--encrypt", "--in-place", filepath.Join(c.Inventory(), name))
	}
	c.SetGroupVars("all", harness.Vars{
		"containerd_registry_auth": []harness.Vars{
			{"registry": "one.example", "username": "puller", "password": "{{ mirror_login }}"},
			{"registry": "two.example", "username": "puller", "password": "{{ lookup('community.sops.sops', '../secrets/login.env') }}"},
		},
		"rke2_files": []harness.Vars{{"dest": "/etc/site.key", "src": "../secrets/site.key"}},
	})
	return recipient
}
