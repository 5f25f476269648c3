package action

import (
	"testing"

	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/lease"
	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

func TestWriteFilesReloadsOnlyForTheDropIn(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host("h")
		h.Write("/etc/it's old", "")
		w.OK(WriteFiles{"h", []FileChange{{Path: "/etc/it's old"}, created("/etc/new", "a\\b'\n")}})
		w.Equal(h.Files("/")+h.Mode("/etc/new")+h.Read("/etc/new"), "/etc/new640a\\b'\n")
		w.Lacks(h.Calls(), "systemctl")
		w.OK(WriteFiles{"h", []FileChange{created(rke2.MountsDropInPath, "")}})
		w.Has(h.Calls(), "systemctl daemon-reload")
	})
}

func TestWriteRecordIsPrivate(t *testing.T) {
	inWorld(t, func(w *world) {
		h, r := w.host("h"), record.Record{Disposable: true}
		w.OK(WriteRecord{"h", r})
		w.Equal(h.Mode(record.Path)+h.Read(record.Path), "600"+string(r.Marshal()))
	})
}

func TestWriteRecordedLeavesTheFirstRecordAtAFailure(t *testing.T) {
	inWorld(t, func(w *world) {
		h, during, after := w.host("h"), record.Record{RestartPending: []string{"why"}}, record.Record{}
		h.Write("/etc/file", "")
		w.Fails(WriteRecorded{"h", during, after, []FileChange{created("/etc/file/below", "")}})
		w.Equal(h.Read(record.Path), string(during.Marshal()))
		w.OK(WriteRecorded{"h", during, after, []FileChange{created("/etc/file", "new")}})
		w.Equal(h.Read("/etc/file")+h.Read(record.Path), "new"+string(after.Marshal()))
	})
}

func TestPrepareHostAppliesSettingsAfterFilesUntilOneFails(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host("h")
		settings := []prepare.Setting{{Apply: "exit 0"}, {Apply: `modprobe "$(cat etc/module)"`}, {Apply: "false; sysctl a"}, {Apply: "sysctl b"}}
		w.Fails(PrepareHost{"h", []FileChange{created("/etc/module", "overlay")}, settings})
		calls := h.Calls()
		w.Has(calls, "modprobe overlay")
		w.Lacks(calls, "sysctl")
	})
}

func TestEnableUnitStartsNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host("h")
		w.OK(EnableUnit{"h", "u"})
		w.Equal(h.Calls(), "systemctl enable --quiet u\n")
	})
}

func TestClearIdentityKeepsTheSnapshots(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host("h")
		for _, file := range []string{rke2.NodePasswordPath, data.ServerCA(), data.Snapshots() + "/one", "/proc/self/mountinfo"} {
			h.Write(file, "")
		}
		w.OK(ClearIdentity{"h", rke2.TarPrefix, data})
		w.Equal(h.Files("/etc")+h.Files("/var"), data.Snapshots()+"/one")
		w.Has(w.Logged(), "drover-clear")
	})
}

func TestAwaitCloudInitAcceptsWarnings(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host("h")
		h.Fake("cloud-init", "exit 2")
		w.OK(AwaitCloudInit("h"))
		w.Equal(h.Calls(), "cloud-init status --wait\n")
		h.Fake("cloud-init", "echo status: error; exit 1")
		w.Fails(AwaitCloudInit("h"), "status: error")
	})
}

func TestUninstallLiftsTheFenceAndRemovesTheRecordLast(t *testing.T) {
	inWorld(t, func(w *world) {
		h, u := w.host("h"), Uninstall{Node: &spec.Node{Host: "h"}, Prefix: rke2.TarPrefix, Files: []string{"/etc/own"}}
		for _, file := range []string{record.Path, fencePath, fenceDropIn, data.Token(), "/etc/own", "/proc/self/mountinfo"} {
			h.Write(file, "")
		}
		h.Fake("ip", `[ "$5" != 11 ]`)
		h.Fake("systemctl", `[ "$1" != daemon-reload ]`)
		w.Fails(u)
		w.Has(h.Files("/var"), record.Path)
		w.Has(h.Calls(), "-4 rule del pref 12 lookup 9345", "-4 route flush table 9345", "-6 route flush table 9345")
		h.Fake("systemctl", "")
		w.OK(u)
		w.Equal(h.Files("/etc")+" "+h.Files("/var"), "/etc/own "+data.Token())
		h.Calls()
		u.Data = data
		w.OK(u)
		w.Equal(h.Files("/"), "/proc/self/mountinfo")
		w.Lacks(h.Calls(), "rule del")
		h.On("drover_dir", "noise\n"+install.KeptPrefix+"a disk\n")
		w.OK(u)
		w.Equal(w.Warned(), "h: a disk")
	})
}

func TestBreakLeaseTakesItOnlyFromTheHolderThatWasSeen(t *testing.T) {
	inWorld(t, func(w *world) {
		const last = "/run/drover-lease/last"
		h := w.host("h")
		h.Write(last, "theirs\n")
		w.OK(BreakLease{"h", "another", lease.Holder{User: "me"}})
		w.Equal(h.Read(last), "theirs\n")
		w.OK(BreakLease{"h", "theirs", lease.Holder{User: "me"}})
		w.Equal(lease.Record(h.Read(last)).Holder().User, "me")
	})
}
