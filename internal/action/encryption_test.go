package action

import (
	"testing"
)

const (
	asksEncryption = "question='encryption'"
	oldKey         = `{"stage":"start","activekey":"old"}`
	midway         = `{"stage":"reencrypt_active","activekey":"new"}`
	newKey         = `{"stage":"reencrypt_finished","activekey":"new","hasherror":"s2 is behind"}`
)

var keys = EncryptionKeys{Host: "s1"}

func TestReencryptRotatesOnceAndGoesByTheStatus(t *testing.T) {
	inWorld(t, func(w *world) {
		const rotates = "secrets-encrypt rotate-keys"
		h, r := w.host("s1"), Reencrypt{keys, "old"}
		h.on(rotates, errBroken)
		h.on(asksEncryption, oldKey)
		w.failsAtOnce(r, "broken")
		h.on(asksEncryption, oldKey, midway, midway, newKey)
		w.ok(r)
		w.has(w.log(), "drover-rotate-keys", asksEncryption, "drover-rotate-keys", rotates)
		for _, status := range []string{midway, newKey} {
			h.on(asksEncryption, status, newKey)
			w.ok(r)
			w.lacks(w.log(), rotates)
		}
	})
}

func TestAwaitNewKey(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host("s1")
		for status, reason := range map[string]string{oldKey: "stage start", midway: "restart no server", newKey: "s2 is behind"} {
			h.on(asksEncryption, status)
			w.fails(AwaitNewKey{keys, "old", true}, reason)
		}
		h.on(asksEncryption, newKey)
		w.ok(AwaitNewKey{keys, "old", false})
	})
}

func TestReadSecretsWarnsOfTheOldKey(t *testing.T) {
	inWorld(t, func(w *world) {
		w.host("s1").on(asksEncryption, oldKey, newKey)
		w.ok(ReadSecrets{keys, "old"})
		w.has(w.warned(), "old key is still in use")
		w.ok(ReadSecrets{keys, "old"})
		w.equal(w.warned(), "")
		w.api.on("ReadAllSecrets", errBroken)
		w.fails(ReadSecrets{keys, "old"}, "broken")
	})
}

func TestAwaitDecryption(t *testing.T) {
	inWorld(t, func(w *world) {
		w.api.on("Decrypts", errBroken, nil)
		w.ok(AwaitDecryption{"s1", "n"})
		w.equal(w.log(), "Decrypts s1 n; Decrypts s1 n")
	})
}
