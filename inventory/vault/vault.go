// Package vault opens and writes Ansible Vault envelopes, formats 1.1 and 1.2.
package vault

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strings"
	"unicode"
)

const (
	marker     = "$ANSIBLE_VAULT"
	iterations = 10000
	keySize    = 32
	saltSize   = 32
	lineLength = 80
)

// DefaultID is Ansible's name for no vault id.
const DefaultID = "default"

var (
	// ErrNoPassword means that something is encrypted and no password was given.
	ErrNoPassword = errors.New("encrypted with Ansible Vault, and no vault password was given")
	// ErrWrongPassword means that no password fits. An altered envelope looks the same.
	ErrWrongPassword = errors.New("cannot be decrypted with the given vault password")

	errDamaged = errors.New("the vault text is damaged or cut short")
)

// Password is a vault password, with the vault id that it goes by, if any.
type Password struct {
	ID     string
	Secret string
}

// IsEncrypted reports whether data starts like an envelope.
func IsEncrypted(data []byte) bool { return bytes.HasPrefix(data, []byte(marker)) }

// Decrypt opens an envelope. As in Ansible a vault id is only a hint: its password is tried first, then all others.
func Decrypt(data []byte, passwords []Password) ([]byte, error) {
	plain, _, err := Open(data, passwords)
	return plain, err
}

// Open is Decrypt that also returns what would write such an envelope again: the password that fits, under the envelope's own id.
func Open(data []byte, passwords []Password) ([]byte, Password, error) {
	e, err := parse(data)
	if err != nil {
		return nil, Password{}, err
	}
	for _, hinted := range []bool{true, false} {
		for _, password := range passwords {
			if (password.ID == e.id) != hinted {
				continue
			}
			if plain, err := e.open(password.Secret); !errors.Is(err, ErrWrongPassword) {
				return plain, Password{e.id, password.Secret}, err
			}
		}
	}
	err = ErrWrongPassword
	if len(passwords) == 0 {
		err = ErrNoPassword
	}
	if e.id != "" {
		err = fmt.Errorf("%w (vault id %q)", err, e.id)
	}
	return nil, Password{ID: e.id}, err
}

// Encrypt writes an envelope as ansible-vault does: in format 1.2 if the password has an id, and otherwise in 1.1.
func Encrypt(plain []byte, password Password) ([]byte, error) {
	salt := make([]byte, saltSize)
	rand.Read(salt)
	return seal(plain, password, salt)
}

func seal(plain []byte, password Password, salt []byte) ([]byte, error) {
	if password.Secret == "" {
		return nil, errors.New("the vault password is empty")
	}
	if strings.ContainsFunc(password.ID, func(r rune) bool { return strings.ContainsRune(`;"'\`, r) || !unicode.IsPrint(r) }) {
		return nil, fmt.Errorf("the vault id %q holds a semicolon, a quotation mark, a backslash or a control character", password.ID)
	}
	stream, mac, err := derive(password.Secret, salt)
	if err != nil {
		return nil, err
	}
	padding := aes.BlockSize - len(plain)%aes.BlockSize
	ciphertext := slices.Concat(plain, bytes.Repeat([]byte{byte(padding)}, padding))
	stream.XORKeyStream(ciphertext, ciphertext)
	mac.Write(ciphertext)

	data := []byte(marker + ";1.1;AES256\n")
	if password.ID != "" && password.ID != DefaultID {
		data = []byte(marker + ";1.2;AES256;" + password.ID + "\n")
	}
	for line := range slices.Chunk(hex.AppendEncode(nil, fmt.Appendf(nil, "%x\n%x\n%x", salt, mac.Sum(nil), ciphertext)), lineLength) {
		data = append(append(data, line...), '\n')
	}
	return data, nil
}

func derive(password string, salt []byte) (cipher.Stream, hash.Hash, error) {
	keys, err := pbkdf2.Key(sha256.New, password, salt, iterations, 2*keySize+aes.BlockSize)
	if err != nil {
		return nil, nil, err
	}
	block, err := aes.NewCipher(keys[:keySize])
	if err != nil {
		return nil, nil, err
	}
	return cipher.NewCTR(block, keys[2*keySize:]), hmac.New(sha256.New, keys[keySize:2*keySize]), nil
}

type envelope struct {
	id                    string
	salt, mac, ciphertext []byte
}

func parse(data []byte) (*envelope, error) {
	header, body, _ := strings.Cut(strings.TrimSpace(string(data)), "\n")
	fields := strings.Split(header, ";")
	for i := range fields {
		fields[i] = strings.TrimSpace(fields[i])
	}
	switch {
	case len(fields) < 3 || fields[0] != marker:
		return nil, errors.New("the vault text does not start with a line such as " + marker + ";1.1;AES256")
	case fields[1] != "1.1" && fields[1] != "1.2":
		return nil, fmt.Errorf("vault format %.10q is not supported, only 1.1 and 1.2", fields[1])
	case strings.HasPrefix(fields[2], "AES256 "):
		return nil, errors.New("the vault text has lost its line breaks; write it as '!vault |' with the lines below")
	case fields[2] != "AES256":
		return nil, fmt.Errorf("vault cipher %.10q is not supported, only AES256", fields[2])
	}
	e := &envelope{}
	if len(fields) > 3 {
		e.id = fields[3]
	}
	inner, err := hex.DecodeString(strings.Join(strings.Fields(body), ""))
	parts := bytes.Split(inner, []byte("\n"))
	if err != nil || len(parts) != 3 {
		return nil, errDamaged
	}
	for i, part := range []*[]byte{&e.salt, &e.mac, &e.ciphertext} {
		if *part, err = hex.AppendDecode(nil, parts[i]); err != nil {
			return nil, errDamaged
		}
	}
	if len(e.mac) != sha256.Size || len(e.ciphertext) == 0 || len(e.ciphertext)%aes.BlockSize != 0 {
		return nil, errDamaged
	}
	return e, nil
}

func (e *envelope) open(password string) ([]byte, error) {
	stream, mac, err := derive(password, e.salt)
	if err != nil {
		return nil, err
	}
	mac.Write(e.ciphertext)
	if !hmac.Equal(mac.Sum(nil), e.mac) {
		return nil, ErrWrongPassword
	}
	plain := make([]byte, len(e.ciphertext))
	stream.XORKeyStream(plain, e.ciphertext)

	// Ansible pads as in PKCS #7, though counter mode has no need of it.
	padding := int(plain[len(plain)-1])
	if padding == 0 || padding > aes.BlockSize {
		return nil, errDamaged
	}
	return plain[:len(plain)-padding], nil
}
