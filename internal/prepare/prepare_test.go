package prepare

import (
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/shell/shelltest"
	"github.com/drover-rke2/drover/internal/spec"
)

func setting(t *testing.T, p spec.Preparation, name string) Setting {
	for _, s := range For(&spec.Node{Preparation: p}).Settings {
		if strings.HasPrefix(s.Name, name) {
			s.Apply = "set -e\n" + s.Apply
			return s
		}
	}
	t.Fatalf("no setting is named %s", name)
	return Setting{}
}

func TestSwapIsTurnedOffAtBootToo(t *testing.T) {
	h, swap := shelltest.New(t), setting(t, spec.Preparation{DisableSwap: true}, "turn swap off")
	h.Write("/etc/fstab", "a / ext4 rw\nb none swap sw\n#c none swap sw\n")
	h.Must(swap.Apply)
	shelltest.Equal(t, h.Calls(), "swapoff -a\nsystemctl mask --quiet --no-reload swap.target\n")
	h.Must(swap.Apply)
	shelltest.Equal(t, h.Read("/etc/fstab"), "a / ext4 rw\n# Turned off by drover: b none swap sw\n#c none swap sw\n")
}

func TestTheAgentsFolderIsClosedWhoeverMadeIt(t *testing.T) {
	h, needs := shelltest.New(t), Needs{}
	needs.privateFolders(&spec.Node{DataDir: "data"})
	setting := needs.Settings[0]
	shelltest.Equal(t, strings.Join(setting.Private, " "), "data/agent")
	h.Must(setting.Apply + " && chmod 755 data/agent")
	shelltest.Equal(t, h.Must(setting.Apply+" && stat -c %a data/agent"), "750\n")
}

func TestHostNameAndAccount(t *testing.T) {
	h, p := shelltest.New(t), spec.Preparation{Hostname: "a", EtcdAccount: true}
	h.Write("/etc/group", "etcd:x:9:\n")
	h.Fake("hostnamectl", "exit 1")
	h.Must(setting(t, p, "set the host name").Apply + setting(t, p, "create the user").Apply)
	shelltest.Equal(t, h.Read("/etc/hostname")+h.Calls(),
		"a\nhostnamectl set-hostname a\nhostname a\nuseradd --system --no-create-home --shell /sbin/nologin --gid etcd etcd\n")
}

func TestTimeService(t *testing.T) {
	h, p := shelltest.New(t), spec.Preparation{Time: &spec.TimeSync{Servers: []string{"a iburst", "b"}, StepNow: true, Timezone: "UTC"}}
	h.Must(setting(t, p, "install chrony").Apply)
	shelltest.Equal(t, h.Calls(), "apt-get -qq update\napt-get -qq --no-remove -o Dpkg::Options::=--force-confold install -- chrony\n")

	h.Write("/etc/chrony.conf", "pool old\nrtcsync\n")
	h.Fake("systemctl", `case "$*" in 'cat chrony') exit 1 ;; show*) echo "$5.service" ;; esac`)
	point := setting(t, p, "point chrony")
	holds := "{ " + point.Check + "; } && echo holds || echo not"
	shelltest.Equal(t, h.Must(holds)+h.Must(point.Apply)+h.Must(holds), "not\nholds\n")
	shelltest.Equal(t, h.Read("/etc/chrony.conf"), "# Replaced by drover: pool old\nrtcsync\nserver a iburst\nserver b\n")
	if calls := h.Calls(); !strings.HasSuffix(calls, "systemctl restart chronyd.service\nchronyc makestep\n") {
		t.Errorf("it called:\n%s", calls)
	}

	zone := setting(t, p, "set the time zone").Apply
	if _, err := h.Run(t.Context(), zone); err == nil {
		t.Error("a time zone that is missing was set")
	}
	h.Write("/usr/share/zoneinfo/UTC", "zone")
	h.Must(zone)
	shelltest.Equal(t, h.Read("/etc/localtime"), "zone")
}

func TestHelmIsInstalledOnlyWithTheRightSum(t *testing.T) {
	h := shelltest.New(t)
	h.Write("/linux-arm64/helm", "helm")
	h.Must("tar -czf arm64.tgz linux-arm64; sha256sum arm64.tgz >arm64.tgz.sha256sum")
	h.Fake("uname", "echo aarch64")
	h.Fake("curl", `for to do :; done; cp "$ROOT/$(sed 's|.*/||; s|"||')" "$to"`)
	for _, c := range []struct{ sum, want string }{{"wrong", ""}, {"", "helm"}} {
		client := &spec.HelmClient{URL: "https://mirror.example/" + spec.HelmArch + ".tgz", SHA256: c.sum, Dir: "/opt/my bin"}
		_, err := h.Run(t.Context(), setting(t, spec.Preparation{Helm: client}, "install helm").Apply)
		if got := h.Read("/opt/my bin/helm"); got != c.want || (err == nil) != (c.want != "") {
			t.Errorf("with the sum %q: got %q, %v", c.sum, got, err)
		}
	}
}

func TestUndoLeavesTheOperatorsOwnFiles(t *testing.T) {
	h := shelltest.New(t)
	for _, file := range append([]string{networkManagerPath, "/root/.kube/config", "/usr/bin/own"}, Paths...) {
		h.Write(file, "")
	}
	h.Must(`ln -s "$ROOT/srv/d/bin/kubectl" usr/bin/kubectl`)
	h.Must("set -e\n" + UndoScript(&spec.Node{DataDir: "/srv/d", Preparation: spec.Preparation{KubectlDir: "/usr/bin"}}))
	shelltest.Equal(t, h.Files("/"), "/root/.kube/config /usr/bin/own")
}
