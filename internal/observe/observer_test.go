package observe

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/shell/shelltest"
	"github.com/drover-rke2/drover/internal/spec"
)

// machine is a host in a folder, whose sshd forbids forwarding.
type machine struct {
	*shelltest.Host
	probes int
}

// systemFile matches the paths that the probe names itself.
var systemFile = regexp.MustCompile(`([ <])(/(?:etc|proc|sys|usr|var)/)|"(/proc/)`)

func (m *machine) Run(ctx context.Context, text string) ([]byte, error) {
	if strings.Contains(text, "section files") {
		m.probes++
		text = systemFile.ReplaceAllStringFunc(text, func(match string) string { return match[:1] + m.Root + match[1:] })
	}
	return m.Host.Run(ctx, text)
}

func (*machine) Dial(context.Context, string, string) (net.Conn, error) {
	return nil, remote.ErrForwardingDenied
}
func (*machine) DialPort(context.Context, int) (net.Conn, error) { return nil, remote.ErrUnreachable }
func (*machine) DialAhead(...string)                             {}

func newMachine(t *testing.T, files map[string]string) *machine {
	m := &machine{Host: shelltest.New(t)}
	m.Fake("systemctl", `printf 'ActiveState=active\n\nActiveState=inactive\n'`)
	m.Fake("findmnt", `echo "$ROOT/srv/d/server/db/etcd"`)
	for _, files := range []map[string]string{{
		hostnamePath: "a\n", kernelPath: "6.1\n", machinePath: "x86_64\n", meminfoPath: "MemTotal: 2097152 kB\n",
		osReleasePath: "ID=debian\n",
	}, files} {
		for name, content := range files {
			m.Write(name, content)
		}
	}
	return m
}

func (m *machine) read(t *testing.T, q query) *Host {
	host := readHost(t.Context(), readOnly(m), "a", q)
	if host.Err != nil {
		t.Fatal(host.Err)
	}
	return host
}

func TestProbeOfAServer(t *testing.T) {
	m := newMachine(t, map[string]string{
		rke2.ConfigPath: rke2.Header + "node-name: a\n", rke2.ConfigDropInDir + "/9-own.yml": "node-name: b\n", rke2.NodePasswordPath: "",
		"/srv/d/server/tls/server-ca.crt": "ca", "/srv/d/server/token": "secret\n", "/srv/d/server/db/etcd/name": "a-1\n",
		"/srv/d/server/db/etcd/member/wal/0": "", "/srv/d/server/db/snapshots/one": "x", "/srv/d/server/db/snapshots/empty": "",
		"/srv/d/server/manifests/drover-x-config.yaml": "once", "/srv/d/server/manifests/other.yaml": "unread",
		"/srv/d/agent/images/rke2-images.tar": "", record.StageDir + "/v1/file": "", controllersPath: "cpu memory\n",
		"/opt/rke2/bin/rke2": "#!/bin/sh\necho 'rke2 version v1.33.4+rke2r1 (x)'\n",
	})
	for _, m.Shell = range []string{"sh", "bash"} {
		m.probes = 0
		host := m.read(t, query{data: "/srv/d", server: true, settings: []prepare.Setting{
			{Name: "met", Check: "echo 1"}, {Name: "unmet", Check: "[ 'a' = b ]"},
			{Name: "read", Reads: []string{"/etc/none"}, Holds: func(files map[string]string) bool { return len(files) > 0 }},
		}})
		shelltest.Equal(t, fmt.Sprintln(m.probes, host.Facts.Hostname, host.Facts.OSID, host.Facts.MemoryMB,
			host.System.CgroupVersion, host.Unmet), "1 a debian 2048 2 map[read:true unmet:true]\n")
		shelltest.Equal(t, fmt.Sprintln(host.Install.Version, host.Install.Prefix, host.Install.Archives, host.Install.Staged,
			host.Units[rke2.ServerUnit].Active()),
			"v1.33.4+rke2r1 /opt/rke2 [rke2-images.tar] [v1] true\n")
		shelltest.Equal(t, fmt.Sprintln(host.Storage, host.Config.Text("node-name"), host.ForeignDropIns),
			"{/srv/d/server/db/etcd true [one]} b ["+rke2.ConfigDropInDir+"/9-own.yml]\n")
		shelltest.Equal(t, host.text("/srv/d/server/manifests/drover-x-config.yaml")+
			host.text("/srv/d/server/manifests/other.yaml"), "once")
		want := Membership{
			Identity: identity.OfCA([]byte("ca")), Server: true, NodePassword: true, Snapshots: true, EtcdData: true, EtcdName: "a-1",
			Tokens: rke2.Tokens{Server: "secret"},
		}
		if host.Membership != want {
			t.Errorf("got %#v, want %#v", host.Membership, want)
		}
	}
}

func TestAPrivateFolderMustExistAndBeClosed(t *testing.T) {
	m := newMachine(t, map[string]string{"/srv/closed/a": "", "/srv/open/a": ""})
	m.Must(`cd "$ROOT/srv" && chmod 750 closed && chmod 751 open && ln -s closed link`)
	q := query{data: "/srv/d"}
	for _, name := range []string{"closed", "link", "open", "missing"} {
		q.settings = append(q.settings, prepare.Setting{Name: name, Private: []string{"/srv/" + name}})
	}
	host := m.read(t, q)
	_, isFile := host.Files["/srv/closed"]
	shelltest.Equal(t, fmt.Sprint(host.Unmet, isFile), "map[missing:true open:true] false")
}

func TestASecondProbeLooksWhereTheFirstPoints(t *testing.T) {
	const dropIn = "/srv/d/agent/etc/kubelet.conf.d/own.conf"
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"blank":         {nil, `1 false ""`},
		"drover's":      {map[string]string{rke2.ConfigPath: rke2.Header, "/srv/d/agent/server-ca.crt": "ca", dropIn: "x"}, `1 true ""`},
		"built by hand": {map[string]string{"/srv/d/agent/server-ca.crt": "ca", dropIn: "x"}, `2 true "x"`},
		"its data is elsewhere": {map[string]string{
			rke2.ConfigPath: "data-dir: /srv/else\n", rke2.NodePasswordPath: "", "/srv/else/agent/server-ca.crt": "ca",
		}, `2 true ""`},
		"its record names a file": {map[string]string{
			record.Path: string(record.Record{Files: map[string]record.File{dropIn: {}}}.Marshal()), dropIn: "x",
		}, `2 false "x"`},
	} {
		m := newMachine(t, c.files)
		host := m.read(t, query{data: "/srv/d"})
		shelltest.Equal(t, fmt.Sprintf("%s: %d %t %q", name, m.probes, host.Membership.Identity.Known(), host.text(dropIn)), name+": "+c.want)
	}
}

func TestAHostThatCannotBeReadSaysWhy(t *testing.T) {
	noSystemd := newMachine(t, nil)
	noSystemd.Fake("systemctl", "exit 1")
	for want, host := range map[string]Runner{
		"after 1 of its 12 parts": cannedHost{output: sectionMark + "names\n"},
		"runs systemd":            noSystemd,
		"could not read":          newMachine(t, map[string]string{meminfoPath: ""}),
	} {
		if err := readHost(t.Context(), readOnly(host), "a", query{data: "/srv/d"}).Err; !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestMembersAreTakenFromAServerWithQuorum(t *testing.T) {
	cluster, connections := &spec.Cluster{}, map[string]*machine{}
	observer := NewObserver(connections)
	for i, health := range []string{"false", "true", "false"} {
		name, m := fmt.Sprint("s", i), newMachine(t, nil)
		m.Fake("curl", `case "$*" in */db/info) printf '{"members":[{"name":"`+name+`"}]}\n200' ;;
*) printf '{"health":"`+health+`"}\n200' ;; esac`)
		cluster.Nodes = append(cluster.Nodes, &spec.Node{Host: name, Role: rke2.Role{Etcd: true}})
		connections[name], observer.State.Hosts[name] = m, &Host{Membership: Membership{EtcdData: true}}
	}
	cluster.Nodes = append(cluster.Nodes, &spec.Node{Host: "away", Role: rke2.Role{Etcd: true}})
	apiReady := observer.readHealth(t.Context(), cluster, nil)
	first, second := observer.State.Hosts["s0"].Etcd, observer.State.Hosts["s1"].Etcd
	shelltest.Equal(t, fmt.Sprintln(apiReady, observer.State.Members[0].Name, first.OK, first.Running, second.OK),
		"false s1 false true true\n")
	if full, down := healthOf(etcd.ErrNoSpace), healthOf(etcd.ErrDown); !full.OK || full.Problem == "" || down.OK || down.Running {
		t.Errorf("got %+v for a full etcd, and %+v for one that is down", full, down)
	}
}

func TestReadinessNamesWhatIsInTheWay(t *testing.T) {
	m := newMachine(t, map[string]string{"/srv/d/server/own": "", "/srv/d/server/manifests/a": "", "/var/lib/k0s/kubelet.conf": ""})
	m.Fake("bash", `[ "$4 $5" = "a b 1" ] && echo 'path=0 Connection refused'`)
	r := readOnly(m).readiness(t.Context(), &spec.Cluster{}, &spec.Node{DataDir: "/srv/d"}, []Target{{"a b", 1}})
	shelltest.Equal(t, fmt.Sprint(r.Err, r.Occupants, r.Traces, r.Paths),
		"<nil> [server/own] map[k0s:/var/lib/k0s/kubelet.conf] map[a b:1:connection refused]")
}

func TestShortQuestions(t *testing.T) {
	ctx, m := t.Context(), newMachine(t, map[string]string{"/srv/s/one": "a mark", "/srv/s/two.part": "",
		"/srv/d/server/tls/server-ca.crt": "ca"})
	m.Must("ln -s s srv/alias")
	files, err := ReadSnapshots(ctx, m, "/srv/s/", "/srv/alias", "/srv/none")
	if err != nil || len(files) != 1 || files[0].Location != "/srv/s/one" || files[0].Size != 6 {
		t.Errorf("got %v, %v", files, err)
	}
	shelltest.Equal(t, fmt.Sprint(SnapshotHolds(ctx, m, "/srv/s/one", "mark"))+
		fmt.Sprint(SnapshotHolds(ctx, m, "/srv/s/one", "-x")), "true <nil>false <nil>")
	shelltest.Equal(t, fmt.Sprint(ServerIdentity(ctx, m, &spec.Node{DataDir: "/srv/d"})), fmt.Sprint(identity.OfCA([]byte("ca")), nil))
	shelltest.Equal(t, fmt.Sprint(ReadCertificates(ctx, m, "/srv/d")), "[] <nil>")

	rejected, cameUp := "echo "+shell.Quote(rke2.PasswordRejectedText)+"\n", "echo "+shell.Quote(rke2.CameUpText)+"\n"
	for journal, want := range map[string]string{cameUp + rejected + "echo more": "true <nil>", rejected + cameUp: "false <nil>"} {
		m.Fake("journalctl", journal)
		shelltest.Equal(t, fmt.Sprint(ReadRejection(ctx, m, rke2.AgentUnit)), want)
	}
	m.Fake("curl", `case "$*" in *https://joined.example/ping) ;; *) exit 7 ;; esac`)
	for server, want := range map[string]string{"https://joined.example": "true <nil>", "": "false <nil>"} {
		shelltest.Equal(t, fmt.Sprint(ClusterAnswers(ctx, m, &Host{Config: rke2.Config{"server": server}})), want)
	}
	m.Write("/srv/d/bin/kubectl", `#!/bin/sh
case "$*" in *' -- secret/s3') echo '{"data":{"etcd-s3-bucket":"Yg=="}}' ;; esac`)
	shelltest.Equal(t, fmt.Sprint(ReadBucketSecret(ctx, m, "/srv/d", "s3")), "map[etcd-s3-bucket:b] <nil>")
}
