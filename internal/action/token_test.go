package action

import (
	"testing"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
)

func TestKeepTokensAddsEachOldTokenOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		old, path := w.TempDir()+"/old", w.TempDir()+"/token"
		rotate := KeepTokens{old, "two", SaveToken{path, "three"}}
		w.OK(Sequence{KeepTokens{OldPath: old, Old: "one"}, rotate, rotate})
		w.Equal(readLocal(old)+readLocal(path), "one\ntwo\nthree\n")
	})
}

const hasKey, lacksKey = `{"count":"1"}`, "{}"

// rotating makes a server whose supervisor changes the password file at each request.
func rotating(w *world) (*fakeHost, ChangeToken) {
	h := w.host("s1")
	h.On(asksRoom, "")
	h.Write(data.Passwords(), "before")
	h.Write(record.Path, "")
	h.Fake("systemctl", "echo active")
	h.Fake("curl", `cat - "$ROOT`+data.Passwords()+`" >request; env >env; printf after >"$ROOT`+data.Passwords()+`"; [ ! -e refuse ]`)
	return h, ChangeToken{"s1", data, "old-secret", "new-secret", []Peer{{Host: "s1", Data: data}}}
}

func TestChangeTokenKeepsSecretsOffTheCommandLine(t *testing.T) {
	inWorld(t, func(w *world) {
		h, change := rotating(w)
		h.On(asksKeys, lacksKey, hasKey)
		w.OK(change)
		w.Equal(h.Read("/request"), `user = "server:old-secret"`+"\n"+`data-raw = "{\"newToken\":\"new-secret\"}"`+"\nbefore")
		calls := h.Calls()
		w.Has(calls, "-X PUT -K - https://127.0.0.1:9345/v1-rke2/token")
		w.Lacks(calls+h.Read("/env")+h.Files("/"), "-secret", passwordsBackup)
		w.OK(change)
		w.Equal(h.Calls(), "")
	})
}

func TestChangeTokenPutsThePasswordsBackBeforeItAsksAgain(t *testing.T) {
	for _, firstAnswer := range []string{lacksKey, hasKey} {
		inWorld(t, func(w *world) {
			h, change := rotating(w)
			h.On(asksKeys, lacksKey)
			h.Write("/refuse", "")
			w.Fails(change, "Restart no server")
			w.Equal(h.Read(passwordsBackup)+h.Read(data.Passwords()), "beforeafter")
			h.Must("rm refuse request")
			h.On(asksKeys, firstAnswer, hasKey)
			w.OK(change)
			w.Has(h.Read("/request"), "new-secret", "before")
			w.Equal(h.Read(passwordsBackup), "")
		})
	}
}

func TestChangeTokenFailures(t *testing.T) {
	inWorld(t, func(w *world) {
		h, change := rotating(w)
		h.On(asksKeys, lacksKey)
		w.FailsAtOnce(change, "the datastore does not have the new token")
		h.Calls()
		h.On(asksRoom, fullDisk)
		w.Fails(change, "disk is full")
		w.Equal(h.Read(data.Passwords()), "before")
		h.Fake("systemctl", `[ "$1" != is-active ] || { echo inactive; exit 3; }`)
		w.Fails(change, "rke2-server is inactive")
		calls := h.Calls()
		w.Has(calls, "--no-block start rke2-server")
		w.Lacks(calls, "curl")
	})
}

func TestChangeTokenWithoutEtcdGoesByTheJournalOrTheTokenFile(t *testing.T) {
	inWorld(t, func(w *world) {
		h, change := rotating(w)
		h.On(asksKeys, errBroken)
		h.Fake("journalctl", "echo "+rke2.OtherToken)
		w.OK(change)
		change.Members, change.Data = nil, h.data()
		h.Write(data.Token(), "K10hash::server:new-secret\n")
		w.OK(change)
		w.Lacks(h.Calls(), "curl")
	})
}
