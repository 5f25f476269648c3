package tasks

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/converge"
	"github.com/drover-rke2/drover/tasks/node"
)

// has gives a host just those addresses.
func (w *world) has(host string, addresses ...string) {
	w.host(host).Facts.Addresses = nil
	for _, address := range addresses {
		w.host(host).Facts.Addresses = append(w.host(host).Facts.Addresses, spec.Address{Prefix: netip.MustParsePrefix(address + "/24")})
	}
}

func (w *world) setIP(host, address string) {
	n := w.node(host)
	n.AccessAddress = netip.MustParseAddr(address)
	n.IPs = []netip.Addr{n.AccessAddress}
}

// reboot brings a server up with another address, at which RKE2 starts for ever.
func (w *world) reboot(host, address string) {
	w.kill(host)
	w.has(host, address)
	w.host(host).Units[rke2.ServerUnit] = observe.Unit{State: "activating", Enabled: true}
}

func (w *world) renumber(host, address string) {
	w.reboot(host, address)
	w.setIP(host, address)
}

func TestRecoverFindsTheWayForNewAddresses(t *testing.T) {
	const a, b, c = "198.51.100.1", "198.51.100.2", "198.51.100.3"
	both := func(w *world, host, address string) {
		w.has(host, w.node(host).IPs[0].String(), address)
		w.setIP(host, address)
	}
	for name, test := range map[string]struct {
		hosts string
		stage func(*world)
		want  cluster.Fix
		loss  string
	}{
		"the only server": {"s1", func(w *world) { w.renumber("s1", a); w.loseQuorum() },
			cluster.FixReset, "s1 moves from 192.0.2.1 to " + a},
		"the only server, which still runs": {"s1", func(w *world) { both(w, "s1", a) }, cluster.FixReset, "s1 moves from"},
		"one of two":                        {"s1 s2", func(w *world) { w.renumber("s2", b); w.loseQuorum() }, cluster.FixReset, "s2 moves from"},
		"both of two": {"s1 s2", func(w *world) { w.renumber("s1", a); w.renumber("s2", b); w.loseQuorum() },
			cluster.FixReset, "s2 moves"},
		"one of three": {"s1 s2 s3", func(w *world) { w.renumber("s3", c) }, cluster.FixRenumber, "s3 moves from"},
		"one of three that are stopped": {"s1 s2 s3", func(w *world) { w.kill("s1", "s2"); w.renumber("s3", c); w.loseQuorum() },
			cluster.FixStart, "Then: s3 moves from"},
		"three that still run": {"s1 s2 s3", func(w *world) { both(w, "s1", a); both(w, "s2", b); both(w, "s3", c) },
			cluster.FixRenumber, "s3 moves from"},
		"one that still runs, beside a wiped one": {"s1 s2 s3", func(w *world) { both(w, "s1", a); w.wipe("s3") },
			cluster.FixReplace, "Then: s1 moves from"},
		"one of five, beside a wiped one": {"s1 s2 s3 s4 s5", func(w *world) { w.renumber("s1", a); w.wipe("s3") },
			cluster.FixRenumber, "s3, which joins anew"},
		"two of five that have traded": {"s1 s2 s3 s4 s5", func(w *world) { w.renumber("s1", "192.0.2.2"); w.renumber("s2", "192.0.2.1") },
			cluster.FixReplace, "s2 joins as a new node"},
		"two of three that have traded": {"s1 s2 s3", func(w *world) {
			members := w.State.Members
			w.renumber("s1", "192.0.2.2")
			w.renumber("s2", "192.0.2.1")
			w.loseQuorum()
			w.State.Members = members
		}, cluster.FixReset, "s2 moves from 192.0.2.2 to 192.0.2.1"},
		"a server without etcd": {"e1 c1 c2", func(w *world) { w.renumber("c1", a) }, cluster.FixRenumber, "c1 moves from"},
		"a move that was cut short": {"s1 s2 s3", func(w *world) {
			w.renumber("s3", c)
			w.State.Members[2].PeerURLs = []string{"https://" + c + ":2380"}
		}, cluster.FixRenumber, "s3 restarts at " + c},
	} {
		t.Run(name, func(t *testing.T) {
			w := outageWorld(t, append(strings.Fields(test.hosts), "a1")...)
			test.stage(w)
			if found, err := without().Diagnose(w.View()); err != nil || found.Fix != test.want {
				t.Fatalf("%+v: %v", found, err)
			}
			p, err := recovering(without())(w.Input)
			if err != nil {
				t.Fatal(err)
			}
			w.expectLoss(p, test.loss)
		})
	}
}

func TestRecoverMovesAMemberWithItsData(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3", "a1")
	w.renumber("s1", "198.51.100.1")
	w.expectRefusal(converge.Plan, "from 192.0.2.1 to 198.51.100.1", "'drover recover'")
	p := w.expect(recovering(without()), `
		point:s2 !recover:69590970
		point:s3
		point:a1
		renumber:s1
		halt:s1 <- renumber:s1
		configure:s1 <- halt:s1
		restart:s1 <- configure:s1
		kubeconfig
		healthy <- restart:s1`)
	if got := written(t, p, "configure:s1", rke2.ConfigPath); !strings.Contains(got, `node-ip: "198.51.100.1"`) {
		t.Errorf("s1 gets:\n%s", got)
	}
}

func TestRecoverResetsRenumberedServersFromTheNewestData(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3", "a1")
	recovery := cluster.Recovery{Positions: map[string]etcd.Position{}}
	for host, index := range map[string]uint64{"s1": 7, "s2": 9, "s3": 8} {
		recovery.Positions[host] = etcd.Position{Index: index, Members: w.State.Members}
		w.renumber(host, "198.51.100."+host[1:])
	}
	w.loseQuorum()
	w.expectRefusal(node.Removal{Names: []string{"s1"}}.Plan, "'drover recover'")
	p, err := recovering(recovery)(w.Input)
	if err != nil {
		t.Fatal(err)
	}
	w.expectLoss(p, "s2 becomes etcd's only member")
	for task, want := range map[[2]string]string{
		{"configure:s2", rke2.ConfigPath}: `node-ip: "198.51.100.2"`, {"configure:a1", rke2.JoinDropInPath}: "198.51.100.2",
	} {
		if got := written(t, p, task[0], task[1]); !strings.Contains(got, want) {
			t.Errorf("%s writes:\n%s", task[0], got)
		}
	}
	if awaited := w.View().UndoAwaits(); awaited != nil {
		t.Errorf("a restore would wait for %v", awaited)
	}
	if p, err = restoring(someSnapshot())(w.Input); err != nil {
		t.Fatal(err)
	}
	w.expectLoss(p, "s1 moves from 192.0.2.1 to 198.51.100.1")
}

func TestAWorkingEtcdIsNotResetForAnInventoryThatListsOneMember(t *testing.T) {
	w := outageWorld(t, "s1", "s2")
	recovery := cluster.Recovery{Positions: map[string]etcd.Position{"s1": {Index: 7, Members: w.State.Members}}}
	w.has("s1", "192.0.2.1", "198.51.100.1")
	w.setIP("s1", "198.51.100.1")
	w.Cluster.Nodes, w.State.Members = w.Cluster.Nodes[:1], nil
	if found, err := recovery.Diagnose(w.View()); err == nil && found.Fix == cluster.FixReset {
		t.Error(found.Finding)
	}
}

func TestNoServerMovesToAnAddressThatIsNotItsOwn(t *testing.T) {
	w := outageWorld(t, "s1", "s2", "s3")
	w.reboot("s3", "198.51.100.3")
	w.expectRefusal(recovering(without()), "s3: the cluster knows it at 192.0.2.3", "set ip to its new one")
	w.reboot("s2", "198.51.100.2")
	w.loseQuorum()
	w.setIP("s2", "198.51.100.3")
	w.setIP("s3", "198.51.100.2")
	w.expectRefusal(recovering(without()), "s2: the cluster knows it at", "s3: the cluster knows it at")
	w.expectRefusal(restoring(someSnapshot()), "s2: its etcd address (ip) cannot change")

	// Each name now leads to the other's machine, which has the ip beside it.
	w.State.Hosts["s2"], w.State.Hosts["s3"] = w.host("s3"), w.host("s2")
	w.expectRefusal(recovering(without()), "the host at s2's address runs as the node s3")
	w.expectRefusal(restoring(someSnapshot()), "the host at s2's address runs as the node s3")
}
