package snapshot

import (
	"bufio"
	"bytes"
	"context"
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

	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/localfile"
)

const ageMagic = "age-encryption.org/"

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

// CheckReplaceable refuses a path that holds anything but an earlier file of that form and cluster.
func CheckReplaceable(ctx context.Context, path string, form Form, of identity.Cluster, keys Keys) error {
	return localfile.CheckReplaceable(path, string(form)+" of this cluster", func(r io.Reader) bool {
		source := bufio.NewReader(r)
		if isEncrypted(source) {
			header, _ := source.Peek(source.Size()) // a short file is read whole
			if stanza := ownStanza(form, of); bytes.Contains(header, []byte("\n-> "+stanza.Type+" "+strings.Join(stanza.Args, " ")+"\n")) {
				return true
			}
		}
		earlier, err := Open(ctx, path, keys)
		if err != nil {
			return false
		}
		defer earlier.Close()
		return earlier.Form == form && earlier.Identity == of
	})
}

// ownStanza tells a later run, which has no private key, whose file this is. age passes over a stanza that it does not know.
func ownStanza(form Form, of identity.Cluster) *age.Stanza {
	return &age.Stanza{Type: "drover", Args: []string{string(form), "cluster-" + of.Hash()}}
}

// withStanza adds a stanza to the header. A passphrase allows no other, and needs none: it opens the earlier file.
func withStanza(recipients []age.Recipient, stanza *age.Stanza) []age.Recipient {
	if _, byPassphrase := recipients[0].(*age.ScryptRecipient); byPassphrase {
		return recipients
	}
	return append([]age.Recipient{stanzaAdder{recipients[0], stanza}}, recipients[1:]...)
}

type stanzaAdder struct {
	age.Recipient
	stanza *age.Stanza
}

func (a stanzaAdder) WrapWithLabels(fileKey []byte) (stanzas []*age.Stanza, labels []string, err error) {
	if labelled, is := a.Recipient.(age.RecipientWithLabels); is {
		stanzas, labels, err = labelled.WrapWithLabels(fileKey)
	} else {
		stanzas, err = a.Wrap(fileKey)
	}
	return append([]*age.Stanza{a.stanza}, stanzas...), labels, err
}
