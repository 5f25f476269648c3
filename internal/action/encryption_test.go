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
		h.On(rotates, errBroken)
		h.On(asksEncryption, oldKey)
		w.FailsAtOnce(r, "broken")
		h.On(asksEncryption, oldKey, midway, midway, newKey)
		w.OK(r)
		w.Has(w.Logged(), "drover-rotate-keys", asksEncryption, "drover-rotate-keys", rotates)
		for _, status := range []string{midway, newKey} {
			h.On(asksEncryption, status, newKey)
			w.OK(r)
			w.Lacks(w.Logged(), rotates)
		}
	})
}

func TestAwaitNewKey(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host("s1")
		for status, reason := range map[string]string{oldKey: "stage start", midway: "restart no server", newKey: "s2 is behind"} {
			h.On(asksEncryption, status)
			w.Fails(AwaitNewKey{keys, "old", true}, reason)
		}
		h.On(asksEncryption, newKey)
		w.OK(AwaitNewKey{keys, "old", false})
	})
}

func TestReadSecretsWarnsOfTheOldKey(t *testing.T) {
	inWorld(t, func(w *world) {
		w.host("s1").On(asksEncryption, oldKey, newKey)
		w.OK(ReadSecrets{keys, "old"})
		w.Has(w.Warned(), "old key is still in use")
		w.OK(ReadSecrets{keys, "old"})
		w.Equal(w.Warned(), "")
		w.API.On("ReadAllSecrets", errBroken)
		w.Fails(ReadSecrets{keys, "old"}, "broken")
	})
}

func TestAwaitDecryption(t *testing.T) {
	inWorld(t, func(w *world) {
		w.API.On("Decrypts", errBroken, nil)
		w.OK(AwaitDecryption{"s1", "n"})
		w.Equal(w.Logged(), "Decrypts s1 n; Decrypts s1 n")
	})
}
