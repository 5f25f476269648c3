package action

import (
	"net/netip"
	"testing"

	"github.com/drover-rke2/drover/internal/etcd"
)

const removesMember = "member/remove"

// leaving has s3 leave s1 and s2.
func leaving(w *world) (l LeaveEtcd, s1, s2, s3 *fakeHost) {
	s1, s2, s3 = w.server("s1", "s1", "s2", "s3"), w.server("s2", "s1", "s2", "s3"), w.host("s3")
	s3.on("maintenance/status", `{"header":{"member_id":"3"},"leader":"3"}`)
	s3.on("transfer-leadership", "{}")
	return LeaveEtcd{
		NodeName: "s3", Members: []etcd.Member{{ID: 3, Name: "s3-0a"}}, Self: &Peer{"s3", data, 3, true},
		Peers: []Peer{{"s1", data, 1, true}, {"s2", data, 2, true}}, API: []string{"s1"},
	}, s1, s2, s3
}

func TestLeaveEtcdStopsTheUnitBeforeTheRemoval(t *testing.T) {
	inWorld(t, func(w *world) {
		l, s1, _, s3 := leaving(w)
		s1.on(removesMember, "{}")
		s1.on(asksMembers, memberList("s1", "s2", "s3"), memberList("s1", "s2"))
		w.ok(l)
		w.has(w.log(), "Ready s1", "s3 transfer-leadership", "s3 script", "s1 "+removesMember, "s3 script")
		w.equal(s3.Calls(), "systemctl stop rke2-server\nsystemctl disable --quiet rke2-server\n")
	})
}

func TestLeaveEtcdKeepsTheMajority(t *testing.T) {
	inWorld(t, func(w *world) {
		l, _, s2, _ := leaving(w)
		s2.on(asksHealth, errBroken)
		w.fails(l, "too few of the other etcd members")
		w.lacks(w.log(), "s3", removesMember)
	})
}

func TestLeaveEtcdStartsTheUnitAgainUnlessARemovalIsPending(t *testing.T) {
	inWorld(t, func(w *world) {
		l, s1, _, s3 := leaving(w)
		s1.on(removesMember, errBroken)
		w.fails(l, "remove s3-0a through s1: broken")
		w.equal(s3.Calls(), "systemctl stop rke2-server\nsystemctl --no-block start rke2-server\n")
		s1.on(removesMember, "404 page not found")
		w.fails(l, "do not start RKE2")
		w.has(w.log(), "AskMemberRemoval s3 s3-0a")
		w.equal(s3.Calls(), "systemctl stop rke2-server\n")
		s3.Fake("systemctl", `[ "$1" != stop ]`)
		w.fails(l, "exit status 1")
		w.lacks(w.log(), removesMember)
	})
}

func TestMoveMemberTriesEachPeer(t *testing.T) {
	inWorld(t, func(w *world) {
		l, s1, s2, _ := leaving(w)
		move := MoveMember{ID: 3, Address: netip.MustParseAddr("2001:db8::3"), Through: l.Peers}
		s1.on("member/update", errBroken)
		s2.on("member/update", errBroken)
		w.fails(move, "s1: broken", "s2: broken")
		s2.on("member/update", "{}")
		w.ok(move)
		w.has(s2.lastScript, `{"ID":"3","peerURLs":["https://[2001:db8::3]:2380"]}`)
	})
}
