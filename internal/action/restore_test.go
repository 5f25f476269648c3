package action

import (
	"io"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
)

const (
	serverDir = rke2.DefaultDataDir + "/server/"
	oldDir    = serverDir + "db/before-restore-7"
)

var uploaded = record.Snapshot{SHA256: sum("database")}

// halted makes a server with data, whose files each hold their own name.
func halted(w *world) (*fakeHost, SetDataAside) {
	h := w.host("s1")
	for file := range strings.FieldsSeq(`db/etcd/member/wal/0 db/snapshots/one db/reset-flag tls/ca cred/passwd token
manifests/applied.yaml manifests/own.yaml manifests/sub/later.yml manifests/notes.txt ../agent/etc/a-load-balancer.json`) {
		h.Write(serverDir+file, file)
	}
	mark := &record.Restore{ID: 7, Snapshot: uploaded, Manifests: []string{sum("manifests/applied.yaml")}}
	return h, SetDataAside{"s1", data, []string{serverDir + "manifests/own.yaml"}, record.Record{Restore: mark, Restored: 7}}
}

func resetting(w *world) (*fakeHost, ResetEtcd) {
	h, aside := halted(w)
	h.Write(stagedSnapshot(data, uploaded), "database")
	h.Fake("systemd-run", `for last do :; done; sh "$last"`)
	h.rke2(`mkdir -p "$ROOT` + serverDir + `tls" "$ROOT` + serverDir + `cred"; echo ` + rke2.ResetDoneText + "; exit 1")
	return h, ResetEtcd{SetDataAside: aside, Prefix: rke2.TarPrefix}
}

func (h *fakeHost) below(dir string) string { return strings.ReplaceAll(h.Files(dir), dir, "") }

const setAside = "/cred/passwd /etcd/member/wal/0 /manifests/sub/later.yml /tls/ca /token"

func TestSetDataAsideKeepsSnapshotsAndAppliedManifests(t *testing.T) {
	for _, program := range []string{"sh", "bash"} {
		inWorld(t, func(w *world) {
			h, aside := halted(w)
			h.Shell = program
			h.Write(oldDir+"/earlier", "")
			w.OK(aside)
			w.Has(w.Logged(), "drover-restore")
			w.Equal(h.below(oldDir+".2"), setAside)
			w.Equal(h.Mode(oldDir+".2"), "700")
			w.Equal(h.below(serverDir+"manifests"), "/applied.yaml /notes.txt /own.yaml")
			w.Equal(h.Read(data.Snapshots()+"/one"), "db/snapshots/one")
			w.Lacks(h.Files("/"), "reset-flag", "load-balancer")
			w.Equal(h.Read(record.Path), string(aside.Record.Marshal()))
		})
	}
}

func TestSetDataAsideMovesNoManifestWithoutTheSnapshotsList(t *testing.T) {
	inWorld(t, func(w *world) {
		h, aside := halted(w)
		aside.Record.Restore.Manifests = nil
		w.OK(aside)
		w.Equal(h.below(oldDir), "/cred/passwd /etcd/member/wal/0 /tls/ca /token")
	})
}

func TestSetDataAsideRunsOnceHoweverTheRecordIsIndented(t *testing.T) {
	for content, done := range map[string]bool{
		string(record.Record{Restored: 7}.Marshal()):    true,
		`{"version":1,"restored":7}`:                    true,
		"{\r\n\t\"restored\" : 7,\r\n\t\"version\": 1}": true,
		`{"restored":77}`:                               false,
		`{"restore":{"id":7},"unrestored":7}`:           false,
		`{"restart_owed":[",\"restored\":7,"]}`:         false,
	} {
		inWorld(t, func(w *world) {
			h, aside := halted(w)
			h.Write(record.Path, content)
			if w.OK(aside); (h.Files(oldDir) == "") != done {
				w.Errorf("with the record %s, it set aside %q", content, h.Files(oldDir))
			}
		})
	}
}

func TestResetEtcdRestoresOnce(t *testing.T) {
	for _, program := range []string{"sh", "bash"} {
		inWorld(t, func(w *world) {
			h, reset := resetting(w)
			h.Shell = program
			w.OK(reset)
			w.Has(h.Calls(), "stop drover-reset", "disable --quiet --now rke2-server", "--unit=drover-reset -p KillMode=process",
				"TimeoutStartSec=4 ", "EnvironmentFile=-/etc/default/rke2-server ",
				"rke2 server --cluster-reset --log= --etcd-s3=false --cluster-reset-restore-path="+stagedSnapshot(data, uploaded)+"\n",
				"stop drover-reset", "disable --quiet --now rke2-server", "sync -- "+record.Dir+"/.record.json")
			w.Equal(h.below(oldDir), setAside)
			w.Equal(h.below(record.Dir)+h.Mode(resetLog), "/record.json /reset.log600")
			w.Lacks(h.Files("/"), "reset-flag", "fence")
			w.OK(reset)
			w.Equal(h.Calls(), "")
		})
	}
}

func TestResetEtcdCopiesTheDataThatItKeeps(t *testing.T) {
	inWorld(t, func(w *world) {
		h, reset := resetting(w)
		reset.Record.Restore.KeepsData = true
		w.OK(reset)
		w.Has(h.Calls(), "rke2 server --cluster-reset --log=\n")
		w.Equal(h.below(oldDir), "/cred/passwd /etcd/member/wal/0 /tls/ca /token")
		w.Equal(h.below(data.Etcd())+" "+h.Read(data.Token()), "/member/wal/0 token")
	})
}

func TestResetEtcdTouchesNoDataUnlessAllIsReady(t *testing.T) {
	for reason, spoil := range map[string]func(*fakeHost, *record.Restore){
		"gone or damaged": func(h *fakeHost, _ *record.Restore) { h.Write(stagedSnapshot(data, uploaded), "other") },
		"to be kept is gone": func(h *fakeHost, mark *record.Restore) {
			mark.KeepsData = true
			h.Must("rm -r ." + data.Etcd() + "/member")
		},
		"no room": func(h *fakeHost, mark *record.Restore) {
			mark.KeepsData = true
			h.Fake("cp", `: >"$3"; echo no room >&2; exit 1`)
		},
		"outlived": func(h *fakeHost, _ *record.Restore) {
			h.Fake("sleep", "")
			h.Fake("ls", `echo "exe -> $(readlink -m "$ROOT`+string(data)+`")/data/v1/containerd-shim"`)
		},
	} {
		inWorld(t, func(w *world) {
			h, reset := resetting(w)
			spoil(h, reset.Record.Restore)
			before := h.Files("/")
			w.Fails(reset, reason, "no data is lost. Fix the cause")
			w.Equal(h.Files("/"), before)
			w.Lacks(h.Calls(), "systemd-run")
		})
	}
}

func TestResetEtcdGoesByRKE2sWords(t *testing.T) {
	inWorld(t, func(w *world) {
		h, reset := resetting(w)
		h.rke2("echo stopped early")
		w.Fails(reset, "stopped early", "did not finish the reset")
		w.Has(h.Calls(), "rke2 server", "disable --quiet --now rke2-server")
		w.Equal(h.Read(record.Path)+h.below(oldDir), setAside)
	})
}

func TestUploadSnapshotSendsOnceAndChecksWhatArrived(t *testing.T) {
	inWorld(t, func(w *world) {
		h, content := w.host("h"), "damaged"
		u := UploadSnapshot{"h", data, uploaded, func() *io.SectionReader {
			return io.NewSectionReader(strings.NewReader(content), 0, int64(len(content)))
		}}
		w.Fails(u, "damaged on its way")
		content = "database"
		w.OK(u)
		w.Equal(h.Read(stagedSnapshot(data, uploaded))+h.Mode(serverDir+"db"), "database700")
		w.OK(u)
		w.Lacks(w.Logged(), "upload")
	})
}

func TestHaltNodeAlsoStopsAReset(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host("h")
		w.OK(HaltNode{"h", rke2.TarPrefix, data})
		w.Has(w.Logged()+h.Calls(), "drover-restore", "stop drover-reset", "--now rke2-server", "--now rke2-agent")
	})
}

func TestCheckHaltedNamesTheListener(t *testing.T) {
	inWorld(t, func(w *world) {
		w.host("s1")
		w.host("s2").Fake("ss", "echo etcd")
		w.OK(CheckHalted{[]string{"s1"}})
		w.Fails(CheckHalted{[]string{"s1", "s2"}}, "still listens on s2", "\netcd")
	})
}

func TestDestroyEtcdEmptiesTheFolderBehindALink(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host("h")
		h.Write(data.Snapshots()+"/one", "")
		w.OK(DestroyEtcd{"h", data})
		h.Write("/disk/member/wal", "")
		h.Must(`ln -s "$ROOT/disk" .` + data.Etcd())
		w.OK(DestroyEtcd{"h", data})
		w.Equal(h.Files("/"), data.Etcd()+" "+data.Snapshots()+"/one")
		h.Must("test -d disk")
	})
}

func TestEndRestoreKeepsTheOldData(t *testing.T) {
	inWorld(t, func(w *world) {
		h, after := w.host("h"), record.Record{Restored: 7}
		for _, file := range []string{resetLog, passwordsBackup, stagedSnapshot(data, uploaded), stagedPrefix(data) + "x", oldDir + "/token"} {
			h.Write(file, "")
		}
		w.OK(EndRestore{"h", data, after})
		w.Equal(h.Files("/")+h.Read(record.Path), record.Path+" "+oldDir+"/token"+string(after.Marshal()))
	})
}
