package remote

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/drover-rke2/drover/internal/remote/sshconfig"
	"github.com/drover-rke2/drover/internal/shell"
)

type trust struct {
	fleet *Fleet
	files memo[[]*knownKey]
	// revocations holds the text of each RevokedHostKeys file.
	revocations memo[[]byte]

	mu sync.Mutex
	// accepted holds the keys accepted in this run, also those that could not be recorded.
	accepted map[*endpoint]ssh.PublicKey
	// recorded keeps two targets on one machine from adding the same line.
	recorded map[string]bool
}

type hostKeys struct {
	knownKeys
	// portless are the lines for port 22. For another port they can vouch for a key, but not contradict one.
	portless knownKeys
}

func (k hostKeys) algorithms() []string {
	if len(k.knownKeys) == 0 {
		return k.portless.algorithms()
	}
	return k.knownKeys.algorithms()
}

// unknownKeyError is a host key that the operator could accept.
type unknownKeyError struct {
	endpoint *endpoint
	key      ssh.PublicKey
	// doubt says why the host's certificate was not enough.
	doubt string
}

func (u *unknownKeyError) Unwrap() error { return ErrHostKey }

func (u *unknownKeyError) Error() string {
	return fmt.Sprintf("%s: %v: %s is not a known host; it shows %s%s\n"+
		"Check the fingerprint, then add it to known_hosts or run again with --accept-new-host-keys.",
		u.endpoint.name, ErrHostKey, u.endpoint.settings.KnownAs(), describeKey(u.key), u.doubt)
}

func (u *unknownKeyError) mayAsk() bool {
	return u.endpoint.prompter() != nil && u.endpoint.settings.StrictHostKeyChecking == sshconfig.CheckAsk
}

func describeKey(key ssh.PublicKey) string { return key.Type() + " " + ssh.FingerprintSHA256(key) }

func (t *trust) lookUp(e *endpoint) hostKeys {
	var known hostKeys
	name, portless := e.settings.KnownAs(), e.settings.Principal()
	for _, file := range slices.Concat(e.settings.UserKnownHostsFiles, e.settings.GlobalKnownHostsFiles) {
		lines, err := t.files.get(file, readKnownHosts)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			t.fleet.warnOnce(fmt.Sprintf("known hosts cannot be read: %v", err))
		}
		for _, line := range lines {
			if line.isFor(name) {
				known.knownKeys = append(known.knownKeys, line)
			} else if name != portless && line.isFor(portless) {
				known.portless = append(known.portless, line)
			}
		}
	}
	return known
}

// verify checks the key that a host shows. It reports a changed key that the user's settings let through.
func (t *trust) verify(e *endpoint, known hostKeys, shown ssh.PublicKey) (changed bool, err error) {
	key, all := plainKey(shown), slices.Concat(known.knownKeys, known.portless)
	certificate, _ := shown.(*ssh.Certificate)
	if err := t.checkRevocation(e, all, shown); err != nil {
		return false, err
	}
	doubt := ""
	if certificate != nil && certificate.CertType == ssh.HostCert && all.find(markAuthority, certificate.SignatureKey) != nil {
		err := checkHostCertificate(certificate, e.settings.Principal())
		if err == nil {
			return false, nil
		}
		doubt = fmt.Sprintf(" in a certificate that does not hold (%v)", err)
	}

	t.mu.Lock()
	accepted := t.accepted[e]
	t.mu.Unlock()
	recorded := known.firstPlain()
	checking := e.settings.StrictHostKeyChecking
	switch {
	case known.find("", key) != nil, recorded == nil && known.portless.find("", key) != nil, accepted != nil && sameKey(accepted, key):
		return false, nil
	case checking == sshconfig.CheckOff && (recorded != nil || accepted != nil):
		t.fleet.warnOnce(fmt.Sprintf("%s: its host key has CHANGED, to %s; going on because your SSH settings have StrictHostKeyChecking off",
			e.name, describeKey(key)))
		return true, nil
	case recorded != nil:
		return false, failure(e.name, ErrHostKey, "its key has changed: it shows %s, but %s:%d has %s\n"+
			"Someone may be intercepting the connection. If the host was reinstalled, run: ssh-keygen -f %s -R %s",
			describeKey(key), recorded.file, recorded.line, describeKey(recorded.key), shell.Quote(recorded.file), shell.Quote(e.settings.KnownAs()))
	case accepted != nil:
		return false, failure(e.name, ErrHostKey, "its key changed mid-run, to %s\nSomeone may be intercepting the connection.", describeKey(key))
	case checking == sshconfig.CheckOff:
		t.fleet.warnOnce("host keys are not being checked, because your SSH settings have StrictHostKeyChecking off")
	case checking != sshconfig.CheckAcceptNew && !t.fleet.options.AcceptNewHostKeys:
		return false, &unknownKeyError{endpoint: e, key: key, doubt: doubt}
	}
	t.accept(e, key)
	return false, nil
}

// checkHostCertificate takes principals as patterns, as ssh does for hosts and CertChecker does not.
func checkHostCertificate(certificate *ssh.Certificate, host string) error {
	if i := slices.IndexFunc(certificate.ValidPrincipals, func(pattern string) bool { return sshconfig.MatchPattern(pattern, host) }); i >= 0 {
		host = certificate.ValidPrincipals[i]
	}
	return new(ssh.CertChecker).CheckCert(host, certificate)
}

// accept trusts a key for this run and records it for later ones.
func (t *trust) accept(e *endpoint, key ssh.PublicKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.accepted[e] = key
	t.fleet.trace(e.name, "accepted the new host key "+describeKey(key))
	if len(e.settings.UserKnownHostsFiles) == 0 {
		return
	}
	file, name := e.settings.UserKnownHostsFiles[0], e.settings.KnownAs()
	if line := file + " " + name + " " + describeKey(key); !t.recorded[line] {
		t.recorded[line] = true
		if err := appendKnownHost(file, name, e.settings.HashKnownHosts, key); err != nil {
			t.fleet.warnOnce(fmt.Sprintf("new host keys hold for this run only: %v", err))
		}
	}
}
