package tasks

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/provision"
)

var (
	liveVersion = rke2.Version{Major: 1, Minor: 34, Patch: 3, Revision: 3}
	liveTokens  = rke2.Tokens{Server: "the-live-token"}
	liveCA      = identity.OfCA([]byte("ca"))
	otherCA     = identity.OfHash(strings.Repeat("b2", 32))
)

const adminKubeconfig = `{"current-context": "default",
"contexts": [{"name": "default", "context": {"cluster": "default", "user": "default"}}],
"clusters": [{"name": "default", "cluster": {"server": "https://127.0.0.1:6443", "certificate-authority-data": "Y2E="}}],
"users": [{"name": "default", "user": {"client-certificate-data": "Y2VydA==", "client-key-data": "a2V5"}}]}`

// tester is what a world needs of testing.T and of rapid.T.
type tester interface {
	Helper()
	Errorf(string, ...any)
	Fatalf(string, ...any)
}

// world is a planner's input, with ways to stage what can happen to a cluster.
// A host's first letter gives its role: s for server, e for etcd-only, c for control-plane-only, a for agent.
type world struct {
	t tester
	plan.Input
}

// blankWorld has hosts that have never seen RKE2.
func blankWorld(t tester, hosts ...string) *world {
	w := &world{t, plan.Input{
		Cluster: &spec.Cluster{Name: "test", Protections: table.Protections, Network: spec.Network{CNI: "calico"},
			Local: spec.Local{CredentialsDir: "credentials", ArtifactsDir: "artifacts"}},
		State:     &observe.State{Hosts: map[string]*observe.Host{}},
		Version:   liveVersion,
		Checksums: map[string]string{"rke2.linux-amd64.tar.gz": strings.Repeat("0", 64)},
		Local:     observe.Local{Token: "a-new-token", FreshToken: "a-new-token"},
	}}
	w.add(hosts...)
	return w
}

// liveWorld is a converged cluster.
func liveWorld(t tester, hosts ...string) *world {
	w := blankWorld(t, hosts...)
	w.settle()
	return w
}

// add puts blank hosts into the inventory.
func (w *world) add(hosts ...string) {
	for _, host := range hosts {
		address := netip.AddrFrom4([4]byte{192, 0, byte(2 + len(w.State.Hosts)/250), byte(1 + len(w.State.Hosts)%250)})
		n := &spec.Node{
			Host: host, Name: host, IPs: []netip.Addr{address}, AccessAddress: address, DataDir: rke2.DefaultDataDir, Config: rke2.Config{},
			Role: rke2.Role{Etcd: host[0] == 's' || host[0] == 'e', ControlPlane: host[0] == 's' || host[0] == 'c'},
		}
		if n.Role.Server() {
			n.Config = rke2.Config{"cni": "calico", "cluster-cidr": "10.233.64.0/18"}
		}
		if n.Role.Etcd && w.Cluster.BootstrapHost == "" {
			w.Cluster.BootstrapHost = host
		}
		w.Cluster.Nodes = append(w.Cluster.Nodes, n)
		w.wipe(host)
	}
}

// settle makes every host a healthy member with just what the inventory says.
func (w *world) settle() {
	w.State.Members, w.State.Nodes, w.State.NodePasswords = nil, map[string]kube.Node{}, map[string]bool{}
	w.State.Datastore, w.State.Stakes = kube.Datastore{UID: "the-uid"}, map[string]kube.Stakes{}
	for i, n := range w.Cluster.Nodes {
		w.wipe(n.Host)
		host := w.host(n.Host)
		host.Install.Version, host.Record = w.Version, &record.Record{Files: map[string]record.File{}}
		host.Units[n.Role.Unit()] = observe.Unit{State: "active", Enabled: true}
		host.Membership = observe.Membership{Identity: liveCA, NodePassword: true, Server: n.Role.Server(), EtcdData: n.Role.Etcd}
		w.settleFiles(n)
		if n.Role.Server() {
			host.Membership.Tokens = liveTokens
			host.Files[rke2.DataDir(n.DataDir).ServerCA()] = observe.File{Content: []byte("ca")}
			host.Files[record.DatastorePath] = observe.File{Content: record.Note(liveCA.Hash(), "the-uid")}
		}
		if n.Role.Etcd {
			host.Membership.EtcdName, host.Etcd = n.Name+"-0000abcd", observe.Health{OK: true, Running: true}
			w.State.Members = append(w.State.Members,
				etcd.Member{ID: uint64(i + 1), Name: host.Membership.EtcdName, PeerURLs: []string{"https://" + n.IPs[0].String() + ":2380"}})
		}
		if n.Role.ControlPlane {
			host.API = observe.Health{OK: true, Running: true}
			host.Files[rke2.KubeconfigPath] = observe.File{Content: []byte(adminKubeconfig)}
		}
		w.State.Nodes[n.Name] = kube.Node{Name: n.Name, Ready: true, Version: w.Version, Args: host.Config, Labels: n.Labels,
			Addresses: []string{n.IPs[0].String()}}
		w.State.NodePasswords[n.Name] = true
	}
	for _, n := range w.Cluster.Nodes {
		if n.Role.Etcd {
			w.host(n.Host).Members = w.State.Members
		}
	}
	var err error
	if w.Local.Kubeconfig, err = w.View().KubeconfigExport().Render([]byte(adminKubeconfig)); err != nil {
		w.t.Fatalf("%v", err)
	}
}

func (w *world) settleFiles(n *spec.Node) {
	host := w.host(n.Host)
	files, err := w.Cluster.Files(n, liveTokens)
	if err != nil {
		w.t.Fatalf("%v", err)
	}
	for _, file := range files {
		host.Record.Files[file.Path] = record.File{Live: file.Live}
	}
	if i := slices.IndexFunc(w.Cluster.Nodes, func(other *spec.Node) bool { return other != n && other.Role.Etcd }); i >= 0 {
		files = append(files, rke2.JoinDropIn(w.Cluster.Nodes[i].AccessAddress.String()))
	}
	for _, file := range slices.Concat(files, prepare.For(n).Files, []rke2.File{n.Role.RoleGuard()}) {
		host.Files[file.Path] = *provision.FileOf(file)
	}
	host.Config, _ = rke2.ParseConfig(host.Files[rke2.ConfigPath].Content, host.Files[rke2.JoinDropInPath].Content)
}

func (w *world) host(name string) *observe.Host { return w.State.Hosts[name] }

func (w *world) node(name string) *spec.Node { return w.Cluster.Node(name) }

// wipe blanks the hosts' disks. The cluster still remembers them.
func (w *world) wipe(hosts ...string) {
	for _, host := range hosts {
		idle := observe.Unit{State: "inactive"}
		w.State.Hosts[host] = &observe.Host{
			Facts: spec.Facts{Hostname: host, Machine: "x86_64"}, Files: map[string]observe.File{}, Unmet: map[string]bool{},
			Install: observe.Install{Prefix: rke2.TarPrefix, HasCurl: true},
			System:  observe.System{DiskFree: 100 << 30},
			Units:   map[string]observe.Unit{rke2.ServerUnit: idle, rke2.AgentUnit: idle},
		}
	}
}

// cut makes hosts unreachable.
func (w *world) cut(hosts ...string) {
	for _, host := range hosts {
		w.State.Hosts[host] = &observe.Host{Err: fmt.Errorf("%s: %w", host, remote.ErrUnreachable)}
	}
}

// kill ends all of RKE2's processes on hosts.
func (w *world) kill(hosts ...string) {
	for _, name := range hosts {
		host := w.host(name)
		host.Units[w.node(name).Role.Unit()] = observe.Unit{State: "inactive", Enabled: true}
		host.Etcd, host.API, host.Members = observe.Health{}, observe.Health{}, nil
	}
}

// loseQuorum leaves the running members without a leader, and so the cluster without an API.
func (w *world) loseQuorum() {
	w.State.Members, w.State.Nodes, w.State.NodePasswords, w.State.Datastore = nil, nil, nil, kube.Datastore{}
	for _, host := range w.State.Hosts {
		host.Etcd.OK, host.API.OK, host.Members = false, false, nil
	}
}

// configure sets a config key in the inventory: on those hosts, or on all servers.
func (w *world) configure(key string, value any, hosts ...string) {
	for _, n := range w.Cluster.Nodes {
		if slices.Contains(hosts, n.Host) || (len(hosts) == 0 && n.Role.Server()) {
			n.Config[key] = value
		}
	}
}

// outline spells a whole plan: each task with what it needs, then the gates, the holds and the notes.
func outline(p *plan.Plan) string {
	var lines []string
	for _, task := range p.Tasks {
		line := task.ID()
		if len(task.Needs) > 0 {
			line += " <- " + strings.Join(task.Needs, " ")
		}
		for _, gate := range task.Gates {
			line += " !" + gate.Phrase
		}
		lines = append(lines, line)
	}
	for _, hold := range p.Held {
		lines = append(lines, "held "+hold.Host+": "+strings.ReplaceAll(hold.Reason, "\n", " "))
	}
	for _, note := range p.Notes {
		lines = append(lines, "note: "+note)
	}
	return strings.Join(lines, "\n")
}

// expect requires a planner to give exactly that outline, as a graph that the engine accepts.
func (w *world) expect(planner func(plan.Input) (*plan.Plan, error), want string) *plan.Plan {
	w.t.Helper()
	p, err := planner(w.Input)
	if err != nil {
		w.t.Fatalf("refused: %v", err)
	}
	if _, err := p.Graph(&action.Env{}); err != nil {
		w.t.Fatalf("%v", err)
	}
	var lines []string
	// A backslash continues a line.
	for line := range strings.Lines(regexp.MustCompile(`\\\n\t*`).ReplaceAllString(strings.TrimSpace(want), "")) {
		lines = append(lines, strings.TrimSpace(line))
	}
	if got := outline(p); got != strings.Join(lines, "\n") {
		w.t.Errorf("the plan is:\n%s\n\n(-want +got):\n%s", got, cmp.Diff(lines, strings.Split(got, "\n")))
	}
	return p
}

// expectRefusal requires a planner to refuse, with all of those texts.
func (w *world) expectRefusal(planner func(plan.Input) (*plan.Plan, error), texts ...string) {
	w.t.Helper()
	p, err := planner(w.Input)
	if err == nil {
		w.t.Fatalf("not refused; the plan is:\n%s", outline(p))
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			w.t.Errorf("the refusal lacks %q:\n%v", text, err)
		}
	}
}

// written returns what a task writes to a path.
func written(t *testing.T, p *plan.Plan, id, path string) string {
	t.Helper()
	for _, task := range p.Tasks {
		for _, change := range task.Files {
			if task.ID() == id && change.Path == path && change.After != nil {
				return string(change.After.Content)
			}
		}
	}
	return ""
}
