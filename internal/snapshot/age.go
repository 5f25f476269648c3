package snapshot

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"filippo.io/age/armor"
	"golang.org/x/crypto/ssh"
)

const ageMagic = "age-encryption.org/"

// Keys open encrypted files.
type Keys struct {
	Identities []age.Identity
	// Passphrase is asked only for a file that was encrypted with one. It may be nil.
	Passphrase func() (string, error)
}

func isEncrypted(r *bufio.Reader) bool {
	return startsWith(r, []byte(ageMagic)) || startsWith(r, []byte(armor.Header))
}

func (k Keys) decrypt(source *bufio.Reader) (io.Reader, error) {
	var sealed io.Reader = source
	if startsWith(source, []byte(armor.Header)) {
		sealed = armor.NewReader(source)
	}
	plain, err := age.Decrypt(sealed, append([]age.Identity{askedPassphrase(k.Passphrase)}, k.Identities...)...)
	if _, locked := errors.AsType[*age.NoIdentityMatchError](err); locked && len(k.Identities) == 0 {
		return nil, errors.New("the file is encrypted with age\nName the private key's file with --identity.")
	} else if locked {
		return nil, errors.New("the file is encrypted with age, but not to any key given with --identity")
	} else if err != nil {
		return nil, fmt.Errorf("the file cannot be decrypted: %w", err)
	}
	return plain, nil
}

// askedPassphrase is an identity that asks for its passphrase only when a file needs one.
type askedPassphrase func() (string, error)

func (ask askedPassphrase) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	if !slices.ContainsFunc(stanzas, func(s *age.Stanza) bool { return s.Type == "scrypt" }) {
		return nil, age.ErrIncorrectIdentity
	}
	if ask == nil {
		return nil, errors.New("it needs a passphrase\nGive --passphrase-file, or run on a terminal.")
	}
	passphrase, err := ask()
	if err != nil {
		return nil, err
	}
	identity, err := age.NewScryptIdentity(passphrase)
	if err != nil {
		return nil, err
	}
	key, err := identity.Unwrap(stanzas)
	if errors.Is(err, age.ErrIncorrectIdentity) {
		return nil, errors.New("the passphrase is wrong")
	}
	return key, err
}

// ReadIdentities reads a file of age keys, or an SSH private key. unlock is asked if that key is needed and has a passphrase.
func ReadIdentities(path string, unlock func() (string, error)) ([]age.Identity, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(text, []byte("-----BEGIN")) {
		identities, err := age.ParseIdentities(bytes.NewReader(text))
		if err != nil {
			// The library's message may quote the line, which may be a mistyped key.
			return nil, fmt.Errorf("%s is neither a file of age private keys nor an SSH private key", path)
		}
		return identities, nil
	}
	identity, err := agessh.ParseIdentity(text)
	if locked, is := errors.AsType[*ssh.PassphraseMissingError](err); is && locked.PublicKey != nil && unlock != nil {
		identity, err = agessh.NewEncryptedSSHIdentity(locked.PublicKey, text, func() ([]byte, error) {
			passphrase, err := unlock()
			return []byte(passphrase), err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return []age.Identity{identity}, nil
}

// ParseRecipients reads age or SSH public keys. Its error quotes none, since it may be a private key.
func ParseRecipients(keys ...string) ([]age.Recipient, error) {
	var recipients []age.Recipient
	for i, key := range keys {
		key = strings.TrimSpace(key)
		if recipient, err := agessh.ParseRecipient(key); err == nil {
			recipients = append(recipients, recipient)
		} else if parsed, err := age.ParseRecipients(strings.NewReader(key)); err == nil {
			recipients = append(recipients, parsed...)
		} else {
			return nil, fmt.Errorf("key %d is not a public key of age or SSH (age1..., ssh-ed25519 ..., ssh-rsa ...)", i+1)
		}
	}
	if len(recipients) > 1 {
		// age has rules on which kinds of key may be mixed.
		if _, err := age.Encrypt(io.Discard, recipients...); err != nil {
			return nil, err
		}
	}
	return recipients, nil
}
