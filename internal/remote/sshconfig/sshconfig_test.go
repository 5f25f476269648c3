package sshconfig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/drover-rke2/drover/internal/shlex"
)

const config = `
Include HOME/conf.d/*.conf
Host web? !web9   # a comment
	HostName %h.Example.TEST
	IdentityFile "HOME/my keys/web"
	Port=2200
Host db
	ProxyCommand nc -X connect "%h" %p # stays
	ProxyJump ignored
	Include HOME/only-db
Host direct
	ProxyJump none
	hostkeyalias = known
Match originalhost db,web2 !user admin
	StrictHostKeyChecking accept-new
Match host *.example.test exec "test %p = 2200"
	User matched
Match final host web1.example.test
	IdentitiesOnly yes
	ConnectTimeout 1m
Host *
	ProxyJump me@first:2022,second
	IdentityFile HOME/everywhere
	UserKnownHostsFile HOME/hosts-%h HOME/more
	User fallback
`

func writeFiles(t *testing.T, files map[string]string) string {
	home := t.TempDir()
	for name, text := range files {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(text, "HOME", home)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return home
}

// asDump spells settings as "ssh -G" does.
func asDump(s *Settings) map[string]string {
	var jumps []string
	for _, jump := range s.Jumps {
		jumps = append(jumps, strings.TrimPrefix(strings.TrimSuffix(fmt.Sprintf("%s@%s:%d", jump.User, jump.Host, jump.Port), ":0"), "@"))
	}
	return map[string]string{
		"hostname":              s.HostName,
		"user":                  s.User,
		"port":                  fmt.Sprint(s.Port),
		"addressfamily":         map[string]string{"tcp": "any", "tcp4": "inet", "tcp6": "inet6"}[s.Network],
		"connecttimeout":        strings.Replace("="+fmt.Sprint(s.ConnectTimeout.Seconds()), "=0", "=none", 1)[1:],
		"identityfile":          strings.Join(s.IdentityFiles, " "),
		"identitiesonly":        map[bool]string{true: "yes", false: "no"}[s.IdentitiesOnly],
		"hostkeyalias":          s.HostKeyAlias,
		"proxycommand":          s.ProxyCommand,
		"proxyjump":             strings.Join(jumps, ","),
		"userknownhostsfile":    strings.Join(s.UserKnownHostsFiles, " "),
		"stricthostkeychecking": []string{"ask", "true", "accept-new", "false"}[s.StrictHostKeyChecking],
	}
}

func TestAgreesWithOpenSSH(t *testing.T) {
	if _, err := exec.LookPath("ssh"); err != nil {
		t.Skip("there is no ssh to compare with")
	}
	home := writeFiles(t, map[string]string{
		"config":              config,
		"conf.d/a.conf":       "Host web2\n User admin\n",
		"conf.d/b.conf":       "Host web2\n User late\n Port 2\n",
		"conf.d/.hidden.conf": "User hidden\n",
		"only-db":             "Port 5\nHost other\n Port 6\n",
	})
	for _, host := range []string{"web1", "web2", "web9", "db", "direct", "other", "Other", "2001:db8::1", "2001:DB8:0:0::1"} {
		for _, args := range [][]string{
			nil,
			{"-l", "cli", "-p2201", "-o", "Port=1", "-4Cq", "-i", home + "/config"},
			{"-J", "elsewhere", "-oStrictHostKeyChecking no", "-o", "ControlPersist=60s"},
			{"-o", `ProxyCommand=ssh -W %h:%p -q 'me@gate'`},
		} {
			if strings.Contains(host, ":0:") && slices.Contains(args, "-4Cq") {
				continue // ssh shortens only an address that it could dial
			}
			args = append(args, "-F", home+"/config")
			settings, err := NewReader(home, home).Resolve(host, args)
			if err != nil {
				t.Fatal(err)
			}
			// With -G, ssh prints its settings and connects to nothing.
			dump, err := exec.Command("ssh", append(args, "-G", host)...).Output()
			if err != nil {
				t.Fatalf("ssh %q %s: %v", args, host, err)
			}
			got, want := asDump(settings), map[string]string{}
			for keyword := range got {
				var values []string
				for line := range strings.SplitSeq(string(dump), "\n") {
					if value, ok := strings.CutPrefix(line, keyword+" "); ok {
						values = append(values, value)
					}
				}
				want[keyword] = strings.Join(values, " ")
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s with %q (-ssh +ours):\n%s", host, args, diff)
			}
		}
	}
}

func TestUserFileComesBeforeTheSystems(t *testing.T) {
	home := writeFiles(t, map[string]string{
		".ssh/config":          "Include mine ~/absent\nIdentityFile ~/%r@%h-${KIND}",
		".ssh/mine":            "User me",
		"etc/ssh_config":       "Include conf.d/*",
		"etc/conf.d/50-distro": "Match final all\n User distro\n Port 2\n GSSAPIAuthentication yes",
	})
	t.Setenv("KIND", "key")
	s, err := NewReader(home, home+"/etc").Resolve("node", nil)
	if err != nil {
		t.Fatal(err)
	}
	if s.User != "me" || s.KnownAs() != "[node]:2" || !cmp.Equal(s.IdentityFiles, []string{home + "/me@node-key"}) {
		t.Errorf("got %+v", s)
	}
}

// The ssh of the comparison may be too old for these.
func TestNewerOpenSSH(t *testing.T) {
	t.Setenv("SITE", "east")
	for _, c := range []struct{ config, args, wantUser string }{
		{config: "Include sites/${SITE}/%h", wantUser: "included"},
		{config: "User ${SITE}-%n-%p", wantUser: "east-node-22"},
		{config: "ProxyJump a,me@b:2\nUser via-%j", wantUser: "via-b"},
		{args: "-l a%h", wantUser: "a%h"},
		{config: "Match tagged *\n User tagged\nMatch tagged \"\"\n User untagged", wantUser: "untagged"},
		{config: "Host real\n User second-pass\nMatch !final\n HostName real", wantUser: NewReader("", "").localUser},
	} {
		home := writeFiles(t, map[string]string{".ssh/config": c.config, ".ssh/sites/east/node": "User included"})
		if s, err := NewReader(home, home).Resolve("node", strings.Fields(c.args)); err != nil || s.User != c.wantUser {
			t.Errorf("%+v: got %+v, %v", c, s, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range []struct{ config, host, args, want string }{
		{config: "\nPort http", want: `config:2: "http" is not a port`},
		{config: "User", want: "config:1: User needs a value"},
		{config: `User "me`, want: "config:1: a quote is not closed"},
		{config: "Include config", want: "circle"},
		{config: "Match weather fine", want: `config:1: Match has no criterion "weather"`},
		{config: "StrictHostKeyChecking perhaps", want: `cannot be "perhaps"`},
		{args: "-J gate:x", want: `cannot be "gate:x"`},
		{args: "-o ProxyCommand=nc %h", want: `"%h" is not an option`},
		{args: "-z", want: "no option -z"},
		{args: "-o", want: "needs a value"},
		{args: "-F /nonexistent", want: "no such file"},
		{host: "$(id)", config: "Match exec 'echo %h'", want: "not a host name"},
		{args: "-l 'a;id'", want: "not a user name"},
	} {
		home := writeFiles(t, map[string]string{".ssh/config": c.config})
		args, err := shlex.Split(c.args)
		if err == nil {
			_, err = NewReader(home, home).Resolve(c.host+"node", args)
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
