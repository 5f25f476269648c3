package remote

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/drover-rke2/drover/internal/pick"
)

const passphraseTries = 3

// identity is a key or a certificate that can be offered.
type identity struct {
	label  string
	public ssh.PublicKey
	unlock func() (ssh.Signer, error)
}

// keyring reads each key file, asks each agent and puts each question once, however many hosts there are.
type keyring struct {
	life      context.Context
	prompter  Prompter
	files     memo[*identity]
	agents    memo[[]*identity]
	passwords memo[string]
	worked    sync.Map
}

// identities lists what to offer an endpoint: the keys that its settings name, with their certificates, then the
// agent's, then the default key files. The notes say what had to be left out.
func (r *keyring) identities(e *endpoint) (keys []*identity, notes []string) {
	settings := e.settings
	inAgent, err := r.agents.get(settings.IdentityAgent, r.askAgent)
	if err != nil {
		notes = append(notes, fmt.Sprintf("The SSH agent did not answer: %v.", err))
	}
	var inFiles, certificates []*identity
	certificateFiles := slices.Clone(settings.CertificateFiles)
	for _, file := range settings.IdentityFiles {
		key, err := r.files.get(file, r.readKey)
		switch {
		case err == nil && isCertificate(key.public):
			// As in "ssh -i key -i signed.pub".
			certificateFiles = append(certificateFiles, strings.TrimSuffix(file, ".pub")+".pub")
			inFiles = append(inFiles, r.certifiedBy(file, key, inAgent)...)
		case err == nil:
			inFiles = append(inFiles, cmp.Or(holderOf(key.public, inAgent), key)) // the agent's copy needs no passphrase
			certificateFiles = append(certificateFiles, file+"-cert.pub")
		case !settings.DefaultIdentities || !errors.Is(err, fs.ErrNotExist):
			notes = append(notes, fmt.Sprintf("The key %s cannot be used: %v.", file, err))
		}
	}
	for _, file := range certificateFiles {
		if certificate := readCertificate(file, slices.Concat(inFiles, inAgent)); certificate != nil {
			certificates = append(certificates, certificate)
		}
	}
	if settings.IdentitiesOnly {
		inAgent = slices.DeleteFunc(slices.Clone(inAgent), func(key *identity) bool { return holderOf(plainKey(key.public), inFiles) == nil })
	}
	ordered := slices.Concat(certificates, inFiles, inAgent)
	if settings.DefaultIdentities {
		ordered = slices.Concat(certificates, inAgent, inFiles)
	}
	keys = []*identity{}
	for _, key := range ordered {
		if holderOf(key.public, keys) == nil {
			keys = append(keys, key)
		}
	}
	return keys, notes
}

func isCertificate(key ssh.PublicKey) bool {
	_, is := key.(*ssh.Certificate)
	return is
}

// certifiedBy looks for a certificate's key where ssh does: in the agent, and for KEY-cert.pub in KEY.
func (r *keyring) certifiedBy(file string, certificate *identity, inAgent []*identity) []*identity {
	if held := holderOf(plainKey(certificate.public), inAgent); held != nil {
		return []*identity{held}
	}
	if keyFile, ok := strings.CutSuffix(file, "-cert.pub"); ok {
		if key, err := r.files.get(keyFile, r.readKey); err == nil {
			return []*identity{key}
		}
	}
	return nil
}

func holderOf(public ssh.PublicKey, keys []*identity) *identity {
	return pick.First(keys, func(key *identity) bool { return sameKey(key.public, public) })
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

// plainKey takes the key out of a certificate.
func plainKey(key ssh.PublicKey) ssh.PublicKey {
	// An agent's keys come unparsed.
	if parsed, err := ssh.ParsePublicKey(key.Marshal()); err == nil {
		if certificate, ok := parsed.(*ssh.Certificate); ok {
			return certificate.Key
		}
	}
	return key
}

func (r *keyring) noteWorked(key *identity) { r.worked.Store(string(key.public.Marshal()), true) }

func (r *keyring) hasWorked(key *identity) bool {
	_, worked := r.worked.Load(string(key.public.Marshal()))
	return worked
}

func (r *keyring) askAgent(socket string) ([]*identity, error) {
	if socket == "" {
		return nil, nil
	}
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(r.life, func() { conn.Close() })
	signers, err := agent.NewClient(conn).Signers()
	return pick.Map(signers, func(signer ssh.Signer) *identity {
		return unlocked("the agent's key "+ssh.FingerprintSHA256(signer.PublicKey()), signer)
	}), err
}

func unlocked(label string, signer ssh.Signer) *identity {
	return &identity{label: label, public: signer.PublicKey(), unlock: func() (ssh.Signer, error) { return signer, nil }}
}

func (r *keyring) readKey(file string) (*identity, error) {
	label := "the key " + file
	text, err := os.ReadFile(file)
	if err == nil {
		var signer ssh.Signer
		if signer, err = ssh.ParsePrivateKey(text); err == nil {
			return unlocked(label, signer), nil
		}
	}
	public := readPublicKey(strings.TrimSuffix(file, ".pub") + ".pub")
	locked, encrypted := errors.AsType[*ssh.PassphraseMissingError](err)
	if !encrypted {
		if public == nil {
			return nil, err
		}
		// The public half is enough to pick a key from an agent, which is how hardware keys are used.
		return &identity{label: label, public: public, unlock: func() (ssh.Signer, error) {
			return nil, errors.New("its private half cannot be read and is in no agent: load it with ssh-add")
		}}, nil
	}
	unlock := sync.OnceValues(func() (ssh.Signer, error) { return r.decrypt(file, text) })
	if locked.PublicKey != nil {
		public = locked.PublicKey
	}
	if public != nil {
		return &identity{label: label, public: public, unlock: unlock}, nil
	}
	signer, err := unlock()
	if err != nil {
		return nil, err
	}
	return unlocked(label, signer), nil
}

func (r *keyring) decrypt(file string, text []byte) (ssh.Signer, error) {
	if r.prompter == nil {
		return nil, errors.New("it has a passphrase and there is no terminal to ask on: load it with ssh-add")
	}
	for range passphraseTries {
		passphrase, err := r.prompter.Secret(r.life, "Passphrase for "+file+": ")
		if err != nil || passphrase == "" {
			break
		}
		signer, err := ssh.ParsePrivateKeyWithPassphrase(text, []byte(passphrase))
		if err == nil {
			return signer, nil
		}
		if !errors.Is(err, x509.IncorrectPasswordError) {
			return nil, fmt.Errorf("it cannot be opened (%w): load it with ssh-add", err)
		}
	}
	return nil, errors.New("its passphrase was not given")
}

// readPublicKey returns nil for a file that is absent or holds none, as ssh passes over those too.
func readPublicKey(file string) ssh.PublicKey {
	text, _ := os.ReadFile(file)
	key, _, _, _, _ := ssh.ParseAuthorizedKey(text)
	return key
}

// readCertificate pairs a certificate with the one of keys that it certifies.
func readCertificate(file string, keys []*identity) *identity {
	certificate, ok := readPublicKey(file).(*ssh.Certificate)
	if !ok {
		return nil
	}
	holder := holderOf(certificate.Key, keys)
	if holder == nil {
		return nil
	}
	return &identity{label: "the certificate " + file, public: certificate, unlock: holder.unlock}
}

// password asks once for all hosts that share a user, and separately for each jump host.
func (r *keyring) password(e *endpoint) (string, error) {
	prompt := fmt.Sprintf("SSH password of %s, for every host that asks: ", e.settings.User)
	if e.isJump {
		prompt = fmt.Sprintf("SSH password of %s on %s: ", e.settings.User, e.name)
	}
	return r.passwords.get(prompt, func(prompt string) (string, error) { return r.prompter.Secret(r.life, prompt) })
}

// memo computes a value once for each key. Concurrent callers wait for the first.
type memo[T any] struct{ values sync.Map }

func (m *memo[T]) get(key string, compute func(key string) (T, error)) (T, error) {
	once, _ := m.values.LoadOrStore(key, sync.OnceValues(func() (T, error) { return compute(key) }))
	return once.(func() (T, error))()
}
