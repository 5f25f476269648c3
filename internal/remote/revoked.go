package remote

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"golang.org/x/crypto/ssh"
)

// revocationListMagic starts OpenSSH's binary key revocation list.
const revocationListMagic = "SSHKRL\n\x00"

// checkRevocation refuses a key, or a certificate's authority, that is marked @revoked or is in a RevokedHostKeys
// file. As with ssh, such a file that cannot be read refuses every host.
func (t *trust) checkRevocation(e *endpoint, known knownKeys, shown ssh.PublicKey) error {
	keys := []ssh.PublicKey{plainKey(shown)}
	if certificate, ok := shown.(*ssh.Certificate); ok {
		keys = append(keys, certificate.SignatureKey)
	}
	revokedAt := func(place string) error {
		return failure(e.name, ErrHostKey, "%s is revoked at %s\nGive the host a new key.", describeKey(keys[0]), place)
	}
	for _, key := range keys {
		if line := known.find(markRevoked, key); line != nil {
			return revokedAt(fmt.Sprintf("%s:%d", line.file, line.line))
		}
	}
	for _, file := range e.settings.RevokedHostKeys {
		text, err := t.revocations.get(file, os.ReadFile)
		revoked := false
		if bytes.HasPrefix(text, []byte(revocationListMagic)) {
			revoked, err = inRevocationList(file, shown)
		} else {
			revoked = listsAny(text, keys)
		}
		switch {
		case err != nil:
			return failure(e.name, ErrHostKey, "RevokedHostKeys cannot be checked: %w\nMend the file, or take the option out.", err)
		case revoked:
			return revokedAt(file)
		}
	}
	return nil
}

func listsAny(text []byte, keys []ssh.PublicKey) bool {
	for {
		listed, _, _, rest, err := ssh.ParseAuthorizedKey(text)
		if err != nil {
			return false
		}
		if slices.ContainsFunc(keys, func(key ssh.PublicKey) bool { return sameKey(key, plainKey(listed)) }) {
			return true
		}
		text = rest
	}
}

// inRevocationList leaves the binary format, which also revokes by serial number and by hash, to ssh-keygen.
func inRevocationList(file string, key ssh.PublicKey) (bool, error) {
	query := exec.Command("ssh-keygen", "-Q", "-f", file, "/dev/stdin")
	query.Stdin = bytes.NewReader(ssh.MarshalAuthorizedKey(key))
	output, err := query.CombinedOutput()
	switch {
	case bytes.Contains(output, []byte(": REVOKED")):
		return true, nil
	case err != nil:
		return false, fmt.Errorf("ssh-keygen -Q -f %s: %w: %s", file, err, lastLines(string(output)))
	}
	return false, nil
}
