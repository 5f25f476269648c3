package vault

import (
	"errors"
	"os"
	"strings"
	"testing"
)

// The files in testdata were written by ansible-vault with these passwords.
var passwords = []Password{{ID: "prod", Secret: "prod-pass"}, {Secret: "open-sesame"}}

func envelopeIn(t testing.TB, name string) string {
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestDecrypt(t *testing.T) {
	old, labelled := envelopeIn(t, "1.1.txt"), envelopeIn(t, "1.2.txt")
	for name, c := range map[string]struct{ envelope, want string }{
		"1.1":                 {old, "hunter2-secret"},
		"1.2":                 {labelled, "prod-secret"},
		"another id":          {strings.Replace(labelled, "prod", "test", 1), "prod-secret"},
		"indented, with CRLF": {strings.ReplaceAll(old, "\n", " \r\n\t"), "hunter2-secret"},
	} {
		if got, err := Decrypt([]byte(c.envelope), passwords); err != nil || string(got) != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestDecryptNamesTheFault(t *testing.T) {
	old := envelopeIn(t, "1.1.txt")
	for want, envelope := range map[string]string{
		"does not start with":  "secret",
		`format "1.0"`:         strings.Replace(old, "1.1", "1.0", 1),
		`cipher "AES"`:         strings.Replace(old, "AES256", "AES", 1),
		"lost its line breaks": strings.ReplaceAll(old, "\n", " "),
		"damaged or cut short": old[:len(old)-9],
	} {
		if _, err := Decrypt([]byte(envelope), passwords); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	labelled := []byte(envelopeIn(t, "1.2.txt"))
	if _, err := Decrypt(labelled, passwords[1:]); !errors.Is(err, ErrWrongPassword) || !strings.Contains(err.Error(), `"prod"`) {
		t.Errorf("with another password: %v", err)
	}
	if _, err := Decrypt(labelled, nil); !errors.Is(err, ErrNoPassword) {
		t.Errorf("without a password: %v", err)
	}
}

// FuzzDecrypt checks that no change to an envelope yields another plaintext.
func FuzzDecrypt(f *testing.F) {
	f.Add(envelopeIn(f, "1.1.txt"))
	f.Add(marker + ";1.2;AES256;\n0a0a")
	f.Fuzz(func(t *testing.T, envelope string) {
		if plain, err := Decrypt([]byte(envelope), passwords[1:]); err == nil && string(plain) != "hunter2-secret" {
			t.Errorf("opened to %q", plain)
		}
	})
}
