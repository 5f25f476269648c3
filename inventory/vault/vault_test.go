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

// With the salt that ansible-vault drew, the envelope must be the very one that it wrote.
func TestEncryptWritesWhatAnsibleDoes(t *testing.T) {
	for _, name := range []string{"1.1.txt", "1.2.txt", "variables.yml"} {
		sample := envelopeIn(t, name)
		plain, password, err := Open([]byte(sample), passwords)
		if err != nil {
			t.Fatal(name, err)
		}
		e, _ := parse([]byte(sample))
		if got, err := seal(plain, password, e.salt); err != nil || string(got) != sample {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, sample)
		}
	}
}

func TestEncrypt(t *testing.T) {
	seen := map[string]bool{}
	for _, plain := range []string{"", "", "sixteen bytes...", "\x00\xff\r\n"} {
		sealed, err := Encrypt([]byte(plain), Password{ID: DefaultID, Secret: "open-sesame"})
		if err != nil || seen[string(sealed)] || !strings.HasPrefix(string(sealed), marker+";1.1;AES256\n") {
			t.Errorf("%q: got %s, %v", plain, sealed, err)
		}
		seen[string(sealed)] = true
		if got, err := Decrypt(sealed, passwords); err != nil || string(got) != plain {
			t.Errorf("got %q, %v; want %q", got, err, plain)
		}
	}
	for _, password := range []Password{{ID: "prod"}, {ID: "a;b", Secret: "x"}, {ID: "a\nb", Secret: "x"}} {
		if _, err := Encrypt([]byte("text"), password); err == nil {
			t.Errorf("%q is accepted", password)
		}
	}
}
