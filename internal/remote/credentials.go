package remote

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
)

var errPasswordRefused = errors.New("the password was refused, and not sent again")

// credentials chooses what to offer next during one login, which may span several connections.
type credentials struct {
	endpoint *endpoint
	// keys are those not refused yet, nil until they are first needed. notes say why others could not be used.
	keys    []*identity
	notes   []string
	refused int
	// mistrusted is set where a changed host key was let through. As with ssh, no password goes to such a host.
	mistrusted atomic.Bool

	// The rest concerns the current connection.
	patience     *patience
	asked        bool
	offers       int
	passed       int
	allowed      []string
	lastKey      *identity
	lastOffer    string
	passwordSent bool
	tried        map[string]bool
}

func (c *credentials) begin(patience *patience) {
	c.patience, c.asked, c.offers, c.passed, c.lastKey, c.tried = patience, false, 0, 0, nil, map[string]bool{}
}

// next is called whenever sshd wants more. Keys go one by one, so that those refused are known after a hang-up.
func (c *credentials) next(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	c.patience.renew()
	c.asked, c.allowed = true, state.AllowedMethods
	if len(state.PartialSuccessMethods) > c.passed {
		c.passed, c.passwordSent = len(state.PartialSuccessMethods), false
		c.succeeded()
	}
	c.lastKey = nil
	for _, method := range c.endpoint.settings.Authentications {
		if !slices.Contains(c.allowed, method) {
			continue
		}
		if offer := c.offer(method); offer != nil {
			c.offers++
			return offer, nil
		}
	}
	return nil, c.refusal()
}

func (c *credentials) offer(method string) ssh.AuthMethod {
	e := c.endpoint
	if method == "publickey" {
		return c.offerKey()
	}
	if c.tried[method] || c.passwordSent || c.mistrusted.Load() || e.password == "" && e.prompter() == nil {
		return nil
	}
	c.tried[method], c.lastOffer = true, "a password"
	if method == "password" {
		return ssh.PasswordCallback(c.password)
	}
	return ssh.KeyboardInteractive(c.answer)
}

func (c *credentials) offerKey() ssh.AuthMethod {
	c.patience.pause()
	defer c.patience.renew()
	ring := c.endpoint.fleet.keyring
	if c.keys == nil {
		c.keys, c.notes = ring.identities(c.endpoint)
	}
	if len(c.keys) == 0 {
		return nil
	}
	// Another host may have found the right key meanwhile.
	best := max(0, slices.IndexFunc(c.keys, ring.hasWorked))
	c.lastKey = c.keys[best]
	c.lastOffer = c.lastKey.label
	c.keys = slices.Delete(c.keys, best, best+1)
	c.refused++
	return ssh.PublicKeys(&patientSigner{c.lastKey, c})
}

func (c *credentials) succeeded() {
	if c.lastKey != nil {
		c.endpoint.fleet.keyring.noteWorked(c.lastKey)
	}
}

func (c *credentials) password() (string, error) {
	e := c.endpoint
	password := e.password
	if password == "" {
		c.patience.pause()
		defer c.patience.renew()
		var err error
		if password, err = e.fleet.keyring.password(e); err != nil {
			return "", err
		}
	}
	c.passwordSent = true
	return password, nil
}

// answer gives PAM the password, and passes other questions, such as for a one-time code, to the operator.
func (c *credentials) answer(_, instruction string, questions []string, _ []bool) ([]string, error) {
	e := c.endpoint
	answers := make([]string, len(questions))
	for i, question := range questions {
		lower := strings.ToLower(question)
		var err error
		switch {
		case strings.Contains(lower, "passw") && !strings.Contains(lower, "one-time") && !c.passwordSent:
			answers[i], err = c.password()
		case e.prompter() != nil:
			c.patience.pause()
			answers[i], err = e.prompter().Secret(e.fleet.life, fmt.Sprintf("(%s) %s ", e.name, lastLines(instruction+"\n"+question)))
			c.patience.renew()
		default:
			c.notes = append(c.notes, fmt.Sprintf("There is no terminal on which to answer %q.", lastLines(question)))
			err = c.refusal()
		}
		if err != nil {
			return nil, err
		}
	}
	return answers, nil
}

func (c *credentials) refusal() error {
	e := c.endpoint
	account := e.settings.User + "@" + e.address(e.settings.Port)
	if c.passwordSent {
		return failure(e.name, ErrLogin, "%s: %w\nCheck ansible_user and ansible_password, or use -u and -k.", account, errPasswordRefused)
	}
	cause := fmt.Sprintf("none of the keys was accepted (%d offered)", c.refused)
	switch {
	case c.passed > 0:
		cause = "a second factor is needed"
	case c.refused == 0:
		cause = "there is no key to offer"
	}
	remedy := "Check the user (-u, ansible_user) and the key (--private-key, ansible_ssh_private_key_file, ssh-add)."
	switch {
	case c.mistrusted.Load():
		remedy += " No password is sent to a host whose key has changed."
	case slices.Contains(c.allowed, "password") || slices.Contains(c.allowed, "keyboard-interactive"):
		remedy += " For a password, use -k or ansible_password."
	}
	return failure(e.name, ErrLogin, "%s: %s; sshd takes %s\n%s", account, cause, lastLines(strings.Join(c.allowed, ", ")),
		strings.Join(append(slices.Clone(c.notes), remedy), "\n"))
}

// patientSigner unlocks a key only when sshd has said that it would take it, and stops the clock meanwhile.
type patientSigner struct {
	key         *identity
	credentials *credentials
}

func (s *patientSigner) PublicKey() ssh.PublicKey { return s.key.public }

func (s *patientSigner) Sign(random io.Reader, data []byte) (*ssh.Signature, error) {
	return s.SignWithAlgorithm(random, data, "")
}

func (s *patientSigner) SignWithAlgorithm(random io.Reader, data []byte, algorithm string) (signature *ssh.Signature, err error) {
	s.credentials.patience.pause()
	defer s.credentials.patience.renew()
	signer, err := s.key.unlock()
	if err == nil {
		if chooser, ok := signer.(ssh.AlgorithmSigner); ok {
			signature, err = chooser.SignWithAlgorithm(random, data, algorithm)
		} else {
			signature, err = signer.Sign(random, data)
		}
	}
	if err != nil {
		s.credentials.notes = append(s.credentials.notes, fmt.Sprintf("The host would take %s, but %v.", s.key.label, err))
	}
	return signature, err
}
