package remote

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// operator answers prompts from a list, and notes them.
type operator struct {
	answers []string
	delay   time.Duration
	mu      sync.Mutex
	asked   []string
}

func (o *operator) Secret(_ context.Context, prompt string) (string, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	time.Sleep(o.delay)
	if o.asked = append(o.asked, prompt); len(o.asked) > len(o.answers) {
		return "", ErrInterrupted
	}
	return o.answers[len(o.asked)-1], nil
}

func (o *operator) Confirm(ctx context.Context, question string) (bool, error) {
	answer, err := o.Secret(ctx, question)
	return answer == "yes", err
}

func (w *world) connectAll(fleet *Fleet, targets ...Target) {
	w.t.Helper()
	if hosts, failures := fleet.Connect(w.t.Context(), targets); len(failures) > 0 || len(hosts) != len(targets) {
		w.t.Fatalf("%d hosts, and %v", len(hosts), failures)
	}
}

func (w *world) startAgent(keys ...agent.AddedKey) {
	ring := agent.NewKeyring()
	for _, key := range keys {
		if err := ring.Add(key); err != nil {
			w.t.Fatal(err)
		}
	}
	// A test's own temporary folder can be too long for a socket.
	folder := must(os.MkdirTemp("", "agent"))
	listener := must(net.Listen("unix", filepath.Join(folder, "socket")))
	w.t.Cleanup(func() {
		listener.Close()
		os.Remove(folder)
	})
	w.t.Setenv("SSH_AUTH_SOCK", listener.Addr().String())
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _ = agent.ServeAgent(ring, conn) }()
		}
	}()
}

func TestAgentWithMoreKeysThanMaxAuthTries(t *testing.T) {
	w := newWorld(t)
	var keys []agent.AddedKey
	var last ssh.Signer
	for range 14 {
		private, signer := newKey()
		keys, last = append(keys, agent.AddedKey{PrivateKey: private}), signer
	}
	w.startAgent(keys...)
	var offers atomic.Int32
	s := w.serve(&server{config: ssh.ServerConfig{MaxAuthTries: 6,
		PublicKeyCallback: func(c ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			offers.Add(1)
			return accepting(last.PublicKey())(c, key)
		}}})
	wantOffers := func(want int32) {
		t.Helper()
		if got := offers.Swap(0); got != want {
			t.Errorf("%d keys were offered, want %d", got, want)
		}
	}
	fleet := w.fleet(Options{})
	w.connectAll(fleet, s.target("first"))
	wantOffers(14)
	w.connectAll(fleet, s.target("second"))
	wantOffers(1)

	w.add("only.pub", keyLine(last.PublicKey()))
	named := s.target("named")
	named.KeyFile = w.path("only.pub")
	w.host(named)
	wantOffers(1)

	w.add(".ssh/config", "IdentitiesOnly yes\n")
	_, err := w.connect(w.fleet(Options{}), s.target("node1"))
	wantError(t, err, ErrLogin, "node1", "ops@127.0.0.1", "1 offered", "--private-key")
}

func TestEncryptedKey(t *testing.T) {
	w := newWorld(t)
	w.writeKey("unused", "never asked for")
	key := w.writeKey("locked", "open sesame")
	w.add(".ssh/config", "IdentityFile ~/absent\nIdentityFile ~/unused\nIdentityFile ~/locked\n")
	s := w.serve(&server{config: ssh.ServerConfig{PublicKeyCallback: accepting(key.PublicKey())}})

	_, err := w.connect(w.fleet(Options{}), s.target("node1"))
	wantError(t, err, ErrLogin, "locked", "passphrase", "ssh-add", "absent")

	// Typing takes longer than a login may.
	slow := &operator{answers: []string{"wrong", "open sesame"}, delay: time.Second}
	w.connectAll(w.fleet(Options{Prompter: slow, Timeout: 2 * time.Second}), s.target("a"), s.target("b"), s.target("c"))
	if len(slow.asked) != 2 || !strings.Contains(slow.asked[0], "locked") {
		t.Errorf("asked %q", slow.asked)
	}
}

func certify(authority ssh.Signer, key ssh.PublicKey, kind uint32, principals ...string) *ssh.Certificate {
	certificate := &ssh.Certificate{Key: key, CertType: kind, ValidPrincipals: principals, ValidBefore: ssh.CertTimeInfinity}
	if err := certificate.SignCert(rand.Reader, authority); err != nil {
		panic(err)
	}
	return certificate
}

func TestUserCertificate(t *testing.T) {
	w := newWorld(t)
	_, authority := newKey()
	checker := ssh.CertChecker{IsUserAuthority: func(key ssh.PublicKey) bool { return sameKey(key, authority.PublicKey()) }}
	s := w.serve(&server{config: ssh.ServerConfig{PublicKeyCallback: checker.Authenticate}})
	_, err := w.connect(w.fleet(Options{}), s.target("node1"))
	wantError(t, err, ErrLogin)

	private, signer := newKey()
	w.startAgent(agent.AddedKey{PrivateKey: private, Certificate: certify(authority, signer.PublicKey(), ssh.UserCert, "ops")})
	w.host(s.target("from the agent"))

	t.Setenv("SSH_AUTH_SOCK", "")
	w.add(".ssh/id_ed25519-cert.pub", keyLine(certify(authority, w.key.PublicKey(), ssh.UserCert, "ops")))
	w.host(s.target("from a file"))

	signed := keyLine(certify(authority, w.writeKey("key", "").PublicKey(), ssh.UserCert, "ops"))
	for file, args := range map[string][]string{
		"signed.pub": {"-i", "~/signed.pub", "-i", "~/key"}, "key-cert.pub": {"-i", "~/key-cert.pub"},
	} {
		target := s.target("named as a key")
		target.SSHArgs = args
		w.add(file, signed)
		w.host(target)
		os.Remove(w.path(file))
	}
}

func TestLoginPassword(t *testing.T) {
	w := newWorld(t)
	var tries atomic.Int32
	check := func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
		if tries.Add(1); string(password) != awkwardPassword+"\nsecond line" {
			return nil, errors.New("wrong")
		}
		return nil, nil
	}
	_, stranger := newKey()
	s := w.serve(&server{config: ssh.ServerConfig{
		PublicKeyCallback: accepting(stranger.PublicKey()),
		PasswordCallback:  check,
		KeyboardInteractiveCallback: func(c ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
			answers, err := ask("", "", []string{"Password: "}, []bool{false})
			if err != nil {
				return nil, err
			}
			return check(c, []byte(answers[0]))
		},
	}})
	target := s.target("node1")
	_, err := w.connect(w.fleet(Options{}), target)
	wantError(t, err, ErrLogin, "-k")

	target.Password = "wrong"
	fleet := w.fleet(Options{})
	for range 2 {
		_, err = w.connect(fleet, target)
		wantError(t, err, ErrLogin, "password was refused")
	}
	if tries.Load() != 1 {
		t.Errorf("a wrong password was sent %d times", tries.Load())
	}

	target.Password = awkwardPassword + "\nsecond line"
	w.host(target)
	target.SSHArgs = []string{"-oPreferredAuthentications=password"}
	w.host(target)
	w.connectAll(w.fleet(Options{Prompter: &operator{answers: []string{target.Password}}}), s.target("a"), s.target("b"))
}

func TestKeyAndOneTimeCode(t *testing.T) {
	w := newWorld(t)
	second := ssh.ServerAuthCallbacks{KeyboardInteractiveCallback: func(_ ssh.ConnMetadata,
		ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
		if answers, err := ask("", "", []string{"Code:"}, []bool{false}); err != nil || answers[0] != "123456" {
			return nil, errors.New("wrong")
		}
		return nil, nil
	}}
	bastion := w.serve(&server{config: ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) {
		return nil, &ssh.PartialSuccessError{Next: second}
	}}}).target("gate")
	s := w.serve(&server{})
	a, b := s.target("a"), s.target("b")
	a.Bastion, b.Bastion = &bastion, &bastion
	_, err := w.connect(w.fleet(Options{}), a)
	wantError(t, err, ErrLogin, "a: jump host gate", "second factor")
	w.connectAll(w.fleet(Options{Prompter: &operator{answers: []string{"123456"}}}), a, b)
}

func TestChainedJumpsAreLoggedInToOnce(t *testing.T) {
	w := newWorld(t)
	outer, inner, s := w.serve(&server{}), w.serve(&server{}), w.serve(&server{})
	w.add(".ssh/config",
		fmt.Sprintf("Host node*\n Port %d\n ProxyJump ops@127.0.0.1:%d,inner\nHost inner\n Port %d\nHost *\n HostName 127.0.0.1\n User ops\n",
			s.port(), outer.port(), inner.port()))
	var targets []Target
	for i := range 12 {
		targets = append(targets, Target{Name: fmt.Sprint("node", i)})
	}
	fleet := w.fleet(Options{})
	w.connectAll(fleet, targets...)
	outer.drop()
	for _, target := range targets {
		run(t, must(w.connect(fleet, target)), "true")
	}
	if outer.logins.Load() != 2 || inner.logins.Load() != 2 {
		t.Errorf("%d and %d logins, want one before the drop and one after", outer.logins.Load(), inner.logins.Load())
	}
}

func TestFailuresNameCauseAndRemedy(t *testing.T) {
	w := newWorld(t)
	gone, silent := w.serve(&server{}), w.serve(&server{})
	silent.frozen.Store(true)
	penalising := w.serve(&server{})
	penalising.brushOffs.Store(100)
	with := func(s *server, change func(*Target)) Target {
		target := s.target("node1")
		change(&target)
		return target
	}
	plain := func(s *server) Target { return s.target("node1") }
	args := func(args ...string) Target { return with(gone, func(t *Target) { t.SSHArgs = args }) }
	sudoPassword := func(password string) Target {
		return with(w.serve(&server{env: []string{"PASSWORD=right"}}), func(t *Target) { t.BecomePassword = password })
	}
	w.add("loop", "Host *\n ProxyJump 127.0.0.1\n")
	cases := map[string]struct {
		target  Target
		kind    error
		phrases []string
	}{
		"refused": {plain(gone), ErrUnreachable, []string{"connection refused", "ansible_port"}},
		"silent": {
			with(silent, func(t *Target) { t.SSHArgs = []string{"-oConnectTimeout=1"} }), ErrUnreachable, []string{"no answer within 1s"},
		},
		"proxy": {args("-o", "ProxyCommand=sh -c 'echo no way to %h >&2'"), ErrUnreachable, []string{"no way to 127.0.0.1"}},
		"no forwarding": {args("-J", fmt.Sprint("127.0.0.1:", w.serve(&server{noForwarding: true}).port())), ErrForwardingDenied,
			[]string{"jump host", "AllowTcpForwarding"}},
		"jump loop": {args("-F", w.path("loop")), ErrSettings, []string{"ProxyJump none"}},
		"penalised": {plain(penalising), ErrUnreachable, []string{"closed before the SSH handshake", "PerSourcePenalties"}},
		"sudo-rs": {plain(w.serve(&server{greeting: `echo "sudo: I'm sorry ops. I'm afraid I can't do that"; exit 1; `})),
			ErrBecome, []string{"Let this user run"}},
		"no password":  {sudoPassword(""), ErrBecome, []string{"sudo needs a password", "-K"}},
		"line break":   {sudoPassword("right\nid"), ErrBecome, []string{"line break"}},
		"not a sudoer": {plain(w.serve(&server{env: []string{"DENIED=1"}})), ErrBecome, []string{"not allowed", "ansible_user"}},
		"no sudo":      {plain(w.serve(&server{env: []string{"PATH=/nonexistent"}})), ErrBecome, []string{"not installed", "-u root"}},
		"no shell": {
			plain(w.serve(&server{greeting: "echo 'Please log in as ubuntu.'; exit; "})), ErrBecome, []string{"Please log in as ubuntu."},
		},
	}
	gone.stop()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			_, err := w.connect(w.fleet(Options{}), c.target)
			wantError(t, err, c.kind, append(c.phrases, "node1: ", "\n")...)
		})
	}
}

func TestRefusedSudoPasswordIsSentOnce(t *testing.T) {
	w := newWorld(t)
	s := w.serve(&server{env: []string{"PASSWORD=right"}})
	target := s.target("node1")
	target.BecomePassword = "wrong"
	fleet := w.fleet(Options{})
	for range 2 {
		_, err := w.connect(fleet, target)
		wantError(t, err, ErrBecome, "refused the password")
	}
	if tries := len(s.read("tries")); tries != 1 {
		t.Errorf("it was sent %d times", tries)
	}
}

func TestRootNeedsNoSudo(t *testing.T) {
	w := newWorld(t)
	s := w.serve(&server{})
	target := s.target("node1")
	target.User = "root"
	run(t, w.host(target), "true")
	if log := s.read("sudo.log"); log != "" {
		t.Errorf("sudo ran: %s", log)
	}
}
