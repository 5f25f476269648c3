package observe

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// inShells runs a test under each /bin/sh that hosts have. Its sh runs a script in dir, with dir/bin ahead on the PATH.
func inShells(t *testing.T, test func(t *testing.T, dir string, sh func(script string) string)) {
	for _, shell := range [][]string{{"dash"}, {"bash", "--posix"}} {
		t.Run(shell[0], func(t *testing.T) {
			if _, err := exec.LookPath(shell[0]); err != nil {
				t.Skip(err)
			}
			dir := t.TempDir()
			test(t, dir, func(script string) string {
				cmd := exec.Command(shell[0], append(shell[1:], "-c", script)...)
				cmd.Dir, cmd.Env = dir, []string{"LC_ALL=C", "HOME=/my home", "PATH=" + dir + "/bin:" + os.Getenv("PATH")}
				output, err := cmd.Output()
				if err != nil {
					t.Fatalf("%v:\n%s", err, output)
				}
				return string(output)
			})
		})
	}
}

func put(t *testing.T, path, content string, mode os.FileMode) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), mode); err != nil {
		t.Fatal(err)
	}
}

func TestFQDNIsTakenFromHostsOnlyWhereTheResolverWould(t *testing.T) {
	const files, listed = "# hosts: dns\npasswd: files\nhosts:\tfiles dns\n", "10.0.0.1 a.example a\n"
	inShells(t, func(t *testing.T, dir string, sh func(string) string) {
		put(t, dir+"/bin/timeout", "#!/bin/sh\necho resolver\n", 0o755)
		put(t, dir+"/hostname", "a\n", 0o644)
		script := strings.NewReplacer(hostnamePath, "hostname", "/etc/", "").Replace(script("fqdn", nil))
		for _, c := range []struct{ what, nsswitch, hosts, want string }{
			{"an alias", files, "127.0.0.1 localhost\n\n# The node a\n127.0.1.1\ta.example\ta # Ours\n" + listed, "a.example"},
			{"the first line that has it", "hosts: files\n", "::1 a other\n" + listed, "a"},
			{"a part of a name, a comment or a pattern", files, "10.0.0.2 aa a.b # a\n10.0.0.3 *\n" + listed, "a.example"},
			{"no line", files, "127.0.0.1 localhost\n", "resolver"},
			{"capitals", files, "10.0.0.2 other A\n" + listed, "resolver"},
			{"a long file", files, strings.Repeat("10.0.0.2 b\n", 40) + listed, "resolver"},
			{"DNS first", "hosts: dns files\n", listed, "resolver"},
			{"an action", "hosts: files [SUCCESS=continue] dns\n", listed, "resolver"},
			{"no order", "passwd: files\n", listed, "resolver"},
		} {
			put(t, dir+"/nsswitch.conf", c.nsswitch, 0o644)
			put(t, dir+"/hosts", c.hosts, 0o644)
			if got := sh(script); got != c.want+"\n" {
				t.Errorf("%s: got %q, want %q", c.what, got, c.want)
			}
		}
		if got := sh("rm nsswitch.conf\n" + script); got != "resolver\n" {
			t.Errorf("without nsswitch.conf: got %q", got)
		}
	})
}

func TestCountCPUs(t *testing.T) {
	for _, c := range []struct {
		allowed, online string
		want            int
	}{
		{"0", "0", 1}, {"0-127", "0-3", 4}, {"2-5,8,10-11", "0-3,5-10", 5}, {"0-3", "", 4}, {"", "0-1", 2}, {"", "", 0}, {"x", "0-3", 0},
	} {
		if got := CountCPUs(c.allowed, c.online); got != c.want {
			t.Errorf("%q of %q: got %d, want %d", c.allowed, c.online, got, c.want)
		}
	}
}
