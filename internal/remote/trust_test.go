package remote

import (
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

func TestKnownHosts(t *testing.T) {
	_, key := newKey()
	_, other := newKey()
	_, authority := newKey()
	rsaKey := must(ssh.NewSignerFromKey(must(rsa.GenerateKey(rand.Reader, 2048))))
	certified := must(ssh.NewCertSigner(certify(authority, key.PublicKey(), ssh.HostCert, "127.0.0.1", "*.nodes.test"), key))
	for name, c := range map[string]struct {
		lines, option string
		// refusal is part of the error, or empty where the login works.
		refusal string
	}{
		"hashed":                    {lines: "HASHED KEY"},
		"among broken lines":        {lines: "nonsense\nhost ssh-new AAAA\n@odd HOST OTHER\n# comment\nx,HOST KEY a comment of many words"},
		"only by RSA":               {lines: "HOST RSA"},
		"old and new key":           {lines: "HOST OTHER\nHOST KEY"},
		"without the port":          {lines: "127.0.0.1 KEY"},
		"port 22 is another host":   {lines: "127.0.0.1 OTHER", refusal: "not a known host"},
		"alias":                     {lines: "alias KEY", option: "HostKeyAlias=Alias"},
		"authority":                 {lines: "@cert-authority * CA"},
		"authority without port":    {lines: "@cert-authority 127.0.0.? CA"},
		"authority for others":      {lines: "@cert-authority *,!*127.* CA", refusal: "not a known host"},
		"other authority, own line": {lines: "@cert-authority * OTHER\nHOST KEY"},
		"other principal":           {lines: "@cert-authority * CA", option: "HostKeyAlias=elsewhere", refusal: "principal"},
		"revoked":                   {lines: "HOST KEY\n@revoked * KEY", option: "StrictHostKeyChecking=no", refusal: "revoked"},
		"revoked authority":         {lines: "@cert-authority * CA\n@revoked * CA", refusal: "revoked"},
		"revoked certificate":       {lines: "@cert-authority * CA\n@revoked * SIGNED", refusal: "revoked"},
		"principal as a pattern":    {lines: "@cert-authority * CA", option: "HostKeyAlias=a.nodes.test"},
		"changed":                   {lines: "\nHOST OTHER", refusal: "known_hosts:2"},
		"changed, accept-new":       {lines: "HOST OTHER", option: "StrictHostKeyChecking=accept-new", refusal: "ssh-keygen -f"},
		"unknown":                   {refusal: "--accept-new-host-keys"},
		"unknown, accept-new":       {option: "StrictHostKeyChecking=accept-new"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			s := w.serve(&server{unknown: true, hostKeys: []ssh.Signer{key, rsaKey, certified}})
			text := func(key ssh.Signer) string { return strings.TrimSpace(keyLine(key.PublicKey())) }
			w.add(".ssh/known_hosts", strings.NewReplacer("HASHED", knownhosts.HashHostname(s.knownAs()), "HOST", s.knownAs(),
				"SIGNED", text(certified), "KEY", text(key), "OTHER", text(other), "RSA", text(rsaKey), "CA", text(authority)).Replace(c.lines))
			w.add(".ssh/config", c.option)
			_, err := w.connect(w.fleet(Options{}), s.target("node1"))
			if c.refusal != "" {
				wantError(t, err, ErrHostKey, "node1: ", c.refusal)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestRevokedHostKeys(t *testing.T) {
	w := newWorld(t)
	good, bad := w.serve(&server{}), w.serve(&server{})
	w.add("revoked", "# stolen\n"+keyLine(w.key.PublicKey())+keyLine(bad.hostKeys[0].PublicKey()))
	connect := func(s *server, file string) error {
		target := s.target("node1")
		target.SSHArgs = []string{"-o", "RevokedHostKeys ~/" + file}
		_, err := w.connect(w.fleet(Options{}), target)
		return err
	}
	files := []string{"revoked"}
	if exec.Command("ssh-keygen", "-k", "-f", w.path("binary"), w.path("revoked")).Run() == nil {
		files = append(files, "binary")
	}
	for _, file := range files {
		if err := connect(good, file); err != nil {
			t.Error(err)
		}
		wantError(t, connect(bad, file), ErrHostKey, "is revoked at "+w.path(file))
	}
	wantError(t, connect(good, "absent"), ErrHostKey, "RevokedHostKeys", "no such file")
}

func TestUnknownHostsAreAskedAboutTogether(t *testing.T) {
	w := newWorld(t)
	w.add(".ssh/known_hosts", "# no newline at the end")
	w.add(".ssh/config", "HashKnownHosts yes")
	gate, one, two := w.serve(&server{unknown: true}), w.serve(&server{unknown: true}), w.serve(&server{unknown: true})
	bastion := gate.target("gate")
	targets := []Target{one.target("a"), two.target("b")}

	refusing := &operator{answers: []string{"no"}}
	_, failures := w.fleet(Options{Prompter: refusing}).Connect(t.Context(), targets)
	if len(refusing.asked) != 1 || !errors.Is(failures["a"], ErrHostKey) || !errors.Is(failures["b"], ErrHostKey) {
		t.Fatalf("asked %q, and got %v", refusing.asked, failures)
	}

	targets[0].Bastion, targets[1].Bastion = &bastion, &bastion
	agreeing := &operator{answers: []string{"yes", "yes"}}
	w.connectAll(w.fleet(Options{Prompter: agreeing}), targets...)
	for i, s := range []*server{gate, one, two} {
		if question := agreeing.asked[min(i, 1)]; strings.Count(question, ssh.FingerprintSHA256(s.hostKeys[0].PublicKey())) != 1 {
			t.Errorf("key %d is not shown once in %s", i, question)
		}
	}
	w.connectAll(w.fleet(Options{}), targets...)
	if recorded := string(must(os.ReadFile(w.path(".ssh/known_hosts")))); strings.Count(recorded, "\n|1|") != 3 {
		t.Errorf("recorded:\n%s", recorded)
	}
}

func TestStrictCheckingAsksNothing(t *testing.T) {
	w := newWorld(t)
	w.add(".ssh/config", "StrictHostKeyChecking yes")
	_, err := w.connect(w.fleet(Options{Prompter: &operator{answers: []string{"yes"}}}), w.serve(&server{unknown: true}).target("node1"))
	wantError(t, err, ErrHostKey)
}

func TestChangedKeyWithCheckingOff(t *testing.T) {
	w := newWorld(t)
	s := w.serve(&server{unknown: true, config: ssh.ServerConfig{
		PasswordCallback: func(ssh.ConnMetadata, []byte) (*ssh.Permissions, error) { return nil, nil },
	}})
	w.add(".ssh/known_hosts", s.knownAs()+" "+keyLine(w.key.PublicKey()))
	target := s.target("node1")
	_, err := w.connect(w.fleet(Options{AcceptNewHostKeys: true}), target)
	wantError(t, err, ErrHostKey, "changed")

	w.add(".ssh/config", "StrictHostKeyChecking no")
	var warnings []string
	w.connectAll(w.fleet(Options{Warn: func(message string) { warnings = append(warnings, message) }}), target)
	if len(warnings) != 1 || !strings.Contains(warnings[0], "node1: its host key has CHANGED") {
		t.Errorf("warned %q", warnings)
	}

	target.Password, target.SSHArgs = "secret", []string{"-o", "PubkeyAuthentication no"}
	_, err = w.connect(w.fleet(Options{}), target)
	wantError(t, err, ErrLogin, "No password is sent")
}
