package action

import (
	"net/netip"
	"strings"
	"testing"
	"time"
)

// joining has s1 wait for its join beside s2, with the data of a learner.
func joining(w *world) (joiner, peer *fakeHost, b BringUp) {
	joiner, b = starting(w)
	joiner.Write(data.Etcd()+"/config", "")
	joiner.Write(data.Etcd()+"/member/wal/0.wal", "learned")
	joiner.On(asksUnit, unitStarts)
	joiner.On(asksHealth, errBroken)
	joiner.On("rke2-killall.sh", "")
	b.Restart, b.Rejoin = false, &Rejoin{Peer: "s2", Address: netip.MustParseAddr("192.0.2.1"), Begun: true}
	w.Env.WaitTimeout = 25 * time.Second
	return joiner, w.server("s2", "s2"), b
}

func TestADroppedJoinerStartsAnewWithoutItsData(t *testing.T) {
	const learner = `{"members":[{"ID":1,"name":"s2-0a"},{"ID":2,"peerURLs":["https://192.0.2.1:2380"],"isLearner":true}]}` + "\n200"
	for name, c := range map[string]struct {
		stage            func(joiner, peer *fakeHost)
		restarted, moved bool
	}{
		"before the run":           {func(_, _ *fakeHost) {}, true, true},
		"during the run":           {func(_, peer *fakeHost) { peer.On(asksMembers, learner, learner, memberList("s2")) }, true, true},
		"still listed":             {func(_, peer *fakeHost) { peer.On(asksMembers, learner) }, false, false},
		"listed again when halted": {func(_, peer *fakeHost) { peer.On(asksMembers, memberList("s2"), learner) }, true, false},
		"the peer has no quorum":   {func(_, peer *fakeHost) { peer.On(asksHealth, errBroken) }, false, false},
		"not added yet":            {func(joiner, _ *fakeHost) { joiner.On("'has-file'", "") }, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				joiner, peer, b := joining(w)
				c.stage(joiner, peer)
				w.Fails(b, "is starting")
				w.Equal(strings.Contains(joiner.Calls(), "--no-block restart"), c.restarted)
				files := joiner.Files(string(data))
				w.Has(files, "/member/wal/0.wal")
				w.Equal(strings.Contains(files, "etcd-old-"), c.moved)
			})
		})
	}
}
