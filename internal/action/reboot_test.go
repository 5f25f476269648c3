package action

import (
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/shell/shelltest"
)

func TestPatchLeavesRKE2AndItsServicesAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host("a1")
		h.Fake("apt-get", `[ -n "$NEEDRESTART_SUSPEND" ]`)
		w.OK(Patch{Host: "a1"})
		w.Has(w.Logged()+h.Calls(), "drover-patch", "update", "--no-remove", "upgrade")
	})
}

func TestReboot(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host("a1")
		h.On("question='file'", "old", remote.ErrUnreachable, "new")
		h.On("reboot.target", remote.ErrUnreachable)
		h.Fake("systemctl", "[ -e up ] && echo starting; : >up")
		w.OK(Reboot{Host: "a1", Before: "old"})
		w.Equal(h.Calls(), strings.Repeat("systemctl is-system-running\n", 2))

		h.On("question='file'", remote.ErrUnreachable)
		w.Fails(Reboot{Host: "a1", Before: "old"}, "has not come back", "stays cordoned")

		w.OK(Reboot{Host: "a1", Before: "old", IfRequired: true})
		w.Lacks(w.Logged(), "reboot.target")
		h.Write("/run/reboot-required", "")
		w.Fails(Reboot{Host: "a1", Before: "old", IfRequired: true}, "has not come back")
	})
}

func TestTheRebootScriptEndsOnlyTheBootThatItNames(t *testing.T) {
	h := shelltest.New(t)
	h.Write("/proc/sys/kernel/random/boot_id", "now\n")
	for before, reboots := range map[string]bool{"now": true, "earlier": false} {
		h.Must(script("reboot", shell.Vars{"root": "", "before": before, "unit": "rke2-agent"}))
		if calls := h.Calls(); strings.Contains(calls, "reboot.target") != reboots {
			t.Errorf("for the boot %s: %s", before, calls)
		}
	}
}
