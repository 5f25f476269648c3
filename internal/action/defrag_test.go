package action

import (
	"fmt"
	"testing"
)

func spaceOf(size, inUse int) string {
	return fmt.Sprintf(`{"header":{"member_id":"1","revision":"77"},"leader":"1","dbSize":"%d","dbSizeInUse":"%d"}`, size<<20, inUse<<20)
}

func TestDefragmentation(t *testing.T) {
	inWorld(t, func(w *world) {
		h, peer := w.server("s1"), Peer{Host: "s1", Data: data}
		for _, request := range []string{`"revision":"77"`, "transfer-leadership", "defragment", "DEACTIVATE"} {
			h.On(request, "{}")
		}
		h.On(`"GET"`, `{"alarms":[{"memberID":"1","alarm":"CORRUPT"},{"memberID":"2","alarm":"NOSPACE"}]}`)
		h.On("maintenance/status", spaceOf(100, 20))
		w.OK(Sequence{CompactEtcd{peer}, Defragment{Member: peer, Successor: 2}})
		w.Has(w.Logged(), `"revision":"77"`, "transfer-leadership", "defragment", asksHealth)

		clearing := ClearNoSpace{[]Peer{peer}, map[string]int64{"s1": 100 << 20}}
		w.Fails(clearing, "the alarm stays", "etcd_quota_backend_bytes")
		w.Lacks(w.Logged(), "DEACTIVATE")

		h.On("maintenance/status", spaceOf(20, 20))
		w.OK(Sequence{Defragment{Member: peer}, clearing})
		w.Equal(w.Logged(), `s1 maintenance/status; s1 maintenance/status; s1 "GET"; s1 DEACTIVATE`)
		w.Has(h.LastScript, `"memberID":"2"`)
	})
}
