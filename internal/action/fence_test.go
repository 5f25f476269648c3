package action

import (
	"fmt"
	"testing"

	"github.com/drover-rke2/drover/internal/shell/shelltest"
)

func TestSplitTargets(t *testing.T) {
	ranges, names := SplitTargets([]string{"192.0.2.7/24", "::ffff:192.0.2.1", "127.0.0.1", "0.0.0.0/0", "db.example", "-x", "a b"})
	shelltest.Equal(t, fmt.Sprint(ranges, names), "[192.0.2.0/24 192.0.2.1/32] [db.example]")
}

func TestACopyIsFencedBeforeItsResetAndAtEachStart(t *testing.T) {
	inWorld(t, func(w *world) {
		h, reset := resetting(w)
		reset.Record.Restore.Copy, reset.Fence = true, []string{"192.0.2.1", "2001:db8::1", "db.example"}
		h.Write("/proc/net/if_inet6", "")
		h.Fake("getent", `printf '192.0.2.9 STREAM\n127.0.0.1 STREAM\n'`)
		h.Fake("ss", `echo 'LISTEN 0 128 0.0.0.0:2222 0.0.0.0:* users:(("sshd",pid=1,fd=3))'`)
		h.Fake("ip", `[ "$2" != -batch ] || sed "s/^/$1 /" >>"$ROOT/routes"`)
		w.OK(reset)
		w.Equal(h.Read("/routes"), `-4 route replace prohibit 192.0.2.1/32 table 9345
-4 route replace prohibit 192.0.2.9 table 9345
-6 route replace prohibit 2001:db8::1/128 table 9345
`)
		w.Has(h.Calls(), "getent ahosts db.example", "daemon-reload", "-4 rule add pref 13 nop", "sport 22 goto 13", "sport 2222 goto 13",
			"-4 rule add pref 12 lookup 9345", "-6 rule add pref 12 lookup 9345", "rke2 server")
		w.Has(h.Read(fenceDropIn), "ExecStartPre=/bin/sh ", fencePath)
	})
}

func TestACopyIsNotResetWithoutItsFence(t *testing.T) {
	inWorld(t, func(w *world) {
		h, reset := resetting(w)
		reset.Record.Restore.Copy = true
		h.Fake("ip", "exit 2")
		w.Fails(reset, "exit status 2")
		w.Lacks(h.Calls()+h.Files("/var"), "rke2 server", "before-restore")
	})
}
