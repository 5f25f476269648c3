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
		w.ok(Sequence{KeepTokens{OldPath: old, Old: "one"}, rotate, rotate})
		w.equal(readLocal(old)+readLocal(path), "one\ntwo\nthree\n")
	})
}

const hasKey, lacksKey = `{"count":"1"}`, "{}"

// rotating makes a server whose supervisor changes the password file at each request.
func rotating(w *world) (*fakeHost, ChangeToken) {
	h := w.host("s1")
	h.on(asksRoom, "")
	h.Write(data.Passwords(), "before")
	h.Write(record.Path, "")
	h.Fake("systemctl", "echo active")
	h.Fake("curl", `cat - "$ROOT`+data.Passwords()+`" >request; env >env; printf after >"$ROOT`+data.Passwords()+`"; [ ! -e refuse ]`)
	return h, ChangeToken{"s1", data, "old-secret", "new-secret", []Peer{{Host: "s1", Data: data}}}
}

func TestChangeTokenKeepsSecretsOffTheCommandLine(t *testing.T) {
	inWorld(t, func(w *world) {
		h, change := rotating(w)
		h.on(asksKeys, lacksKey, hasKey)
		w.ok(change)
		w.equal(h.Read("/request"), `user = "server:old-secret"`+"\n"+`data-raw = "{\"newToken\":\"new-secret\"}"`+"\nbefore")
		calls := h.Calls()
		w.has(calls, "-X PUT -K - https://127.0.0.1:9345/v1-rke2/token")
		w.lacks(calls+h.Read("/env")+h.Files("/"), "-secret", passwordsBackup)
		w.ok(change)
		w.equal(h.Calls(), "")
	})
}

func TestChangeTokenPutsThePasswordsBackBeforeItAsksAgain(t *testing.T) {
	for _, firstAnswer := range []string{lacksKey, hasKey} {
		inWorld(t, func(w *world) {
			h, change := rotating(w)
			h.on(asksKeys, lacksKey)
			h.Write("/refuse", "")
			w.fails(change, "Restart no server")
			w.equal(h.Read(passwordsBackup)+h.Read(data.Passwords()), "beforeafter")
			h.Must("rm refuse request")
			h.on(asksKeys, firstAnswer, hasKey)
			w.ok(change)
			w.has(h.Read("/request"), "new-secret", "before")
			w.equal(h.Read(passwordsBackup), "")
		})
	}
}

func TestChangeTokenFailures(t *testing.T) {
	inWorld(t, func(w *world) {
		h, change := rotating(w)
		h.on(asksKeys, lacksKey)
		w.failsAtOnce(change, "the datastore does not have the new token")
		h.Calls()
		h.on(asksRoom, fullDisk)
		w.fails(change, "disk is full")
		w.equal(h.Read(data.Passwords()), "before")
		h.Fake("systemctl", `[ "$1" != is-active ] || { echo inactive; exit 3; }`)
		w.fails(change, "rke2-server is inactive")
		calls := h.Calls()
		w.has(calls, "--no-block start rke2-server")
		w.lacks(calls, "curl")
	})
}

func TestChangeTokenWithoutEtcdGoesByTheJournalOrTheTokenFile(t *testing.T) {
	inWorld(t, func(w *world) {
		h, change := rotating(w)
		h.on(asksKeys, errBroken)
		h.Fake("journalctl", "echo "+rke2.OtherToken)
		w.ok(change)
		change.Members, change.Data = nil, h.data()
		h.Write(data.Token(), "K10hash::server:new-secret\n")
		w.ok(change)
		w.lacks(h.Calls(), "curl")
	})
}
