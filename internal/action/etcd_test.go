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
	s3.On("maintenance/status", `{"header":{"member_id":"3"},"leader":"3"}`)
	s3.On("transfer-leadership", "{}")
	return LeaveEtcd{
		NodeName: "s3", Members: []etcd.Member{{ID: 3, Name: "s3-0a"}}, Self: &Peer{"s3", data, 3, true},
		Peers: []Peer{{"s1", data, 1, true}, {"s2", data, 2, true}}, API: []string{"s1"},
	}, s1, s2, s3
}

func TestLeaveEtcdStopsTheUnitBeforeTheRemoval(t *testing.T) {
	inWorld(t, func(w *world) {
		l, s1, _, s3 := leaving(w)
		s1.On(removesMember, "{}")
		s1.On(asksMembers, memberList("s1", "s2", "s3"), memberList("s1", "s2"))
		w.OK(l)
		w.Has(w.Logged(), "Ready s1", "s3 transfer-leadership", "s3 script", "s1 "+removesMember, "s3 script")
		w.Equal(s3.Calls(), "systemctl stop rke2-server\nsystemctl disable --quiet rke2-server\n")
	})
}

func TestLeaveEtcdKeepsTheMajority(t *testing.T) {
	inWorld(t, func(w *world) {
		l, _, s2, _ := leaving(w)
		s2.On(asksHealth, errBroken)
		w.Fails(l, "too few of the other etcd members")
		w.Lacks(w.Logged(), "s3", removesMember)
	})
}

func TestLeaveEtcdStartsTheUnitAgainUnlessARemovalIsPending(t *testing.T) {
	inWorld(t, func(w *world) {
		l, s1, _, s3 := leaving(w)
		s1.On(removesMember, errBroken)
		w.Fails(l, "remove s3-0a through s1: broken")
		w.Equal(s3.Calls(), "systemctl stop rke2-server\nsystemctl --no-block start rke2-server\n")
		s1.On(removesMember, "404 page not found")
		w.Fails(l, "do not start RKE2")
		w.Has(w.Logged(), "AskMemberRemoval s3 s3-0a")
		w.Equal(s3.Calls(), "systemctl stop rke2-server\n")
		s3.Fake("systemctl", `[ "$1" != stop ]`)
		w.Fails(l, "exit status 1")
		w.Lacks(w.Logged(), removesMember)
	})
}

func TestMoveMemberTriesEachPeer(t *testing.T) {
	inWorld(t, func(w *world) {
		l, s1, s2, _ := leaving(w)
		move := MoveMember{ID: 3, Address: netip.MustParseAddr("2001:db8::3"), Through: l.Peers}
		s1.On("member/update", errBroken)
		s2.On("member/update", errBroken)
		w.Fails(move, "s1: broken", "s2: broken")
		s2.On("member/update", "{}")
		w.OK(move)
		w.Has(s2.LastScript, `{"ID":"3","peerURLs":["https://[2001:db8::3]:2380"]}`)
	})
}
