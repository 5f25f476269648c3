package remote

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/crypto/ssh"

	"github.com/drover-rke2/drover/internal/remote/sshconfig"
)

// fakeSudo behaves like sudo as far as drover can tell, but changes no user. It counts passwords in $HOME/tries.
const fakeSudo = `#!/bin/sh
echo "$*" >>"$HOME/sudo.log"
if [ -n "$REQUIRE_TTY" ] && [ ! -t 0 ]; then echo 'sudo: sorry, you must have a tty to run sudo' >&2; exit 1; fi
prompt=
while :; do case $1 in -p) prompt=$2; shift 2;; -*) shift;; *) break;; esac; done
if [ -n "$DENIED" ]; then echo "Sorry, user ops is not allowed to execute '$*' as root." >&2; exit 1; fi
while [ -n "$PASSWORD" ]; do
	[ -n "$prompt" ] || { echo 'sudo: a password is required' >&2; exit 1; }
	printf %s "$prompt" >&2
	IFS= read -r typed || exit 1
	echo >>"$HOME/tries"
	[ "$typed" = "$PASSWORD" ] && break
	echo 'Sorry, try again.' >&2
done
exec "$@"
`

// world is an operator's home folder, with a key that its servers accept.
type world struct {
	t    testing.TB
	home string
	key  ssh.Signer
}

func newWorld(t testing.TB) *world {
	t.Setenv("SSH_AUTH_SOCK", "")
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP) // under nohup the shells would ignore it too, as sshd's do not
	}
	w := &world{t: t, home: t.TempDir()}
	w.key = w.writeKey(".ssh/id_ed25519", "")
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey() (ed25519.PrivateKey, ssh.Signer) {
	_, private, _ := ed25519.GenerateKey(nil)
	return private, must(ssh.NewSignerFromKey(private))
}

func (w *world) path(name string) string { return filepath.Join(w.home, name) }

func (w *world) add(name, text string) {
	w.t.Helper()
	old, _ := os.ReadFile(w.path(name))
	if err := errors.Join(os.MkdirAll(filepath.Dir(w.path(name)), 0o700),
		os.WriteFile(w.path(name), append(old, text...), 0o700)); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) writeKey(name, passphrase string) ssh.Signer {
	private, signer := newKey()
	block := must(ssh.MarshalPrivateKey(private, ""))
	if passphrase != "" {
		block = must(ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte(passphrase)))
	}
	w.add(name, string(pem.EncodeToMemory(block)))
	return signer
}

func (w *world) fleet(options Options) *Fleet {
	fleet := NewFleet(options)
	fleet.config = sshconfig.NewReader(w.home, w.path("etc"))
	w.t.Cleanup(func() { fleet.Close() })
	return fleet
}

func (w *world) connect(fleet *Fleet, target Target) (*Host, error) {
	hosts, failures := fleet.Connect(w.t.Context(), []Target{target})
	return hosts[target.Name], failures[target.Name]
}

func (w *world) host(target Target) *Host {
	w.t.Helper()
	host, err := w.connect(w.fleet(Options{}), target)
	if err != nil {
		w.t.Fatal(err)
	}
	return host
}

// server is an SSH server on loopback that runs commands with the real /bin/sh, as whoever runs the tests.
type server struct {
	// These are set before it starts.
	config       ssh.ServerConfig
	hostKeys     []ssh.Signer
	unknown      bool
	env          []string
	greeting     string
	maxSessions  int32
	noForwarding bool

	home     string
	listener net.Listener
	// brushOffs is how many more connections to close at once. A frozen server's connections pass nothing.
	brushOffs, logins, sessions atomic.Int32
	frozen                      atomic.Bool
	conns                       sync.Map
}

func (w *world) serve(s *server) *server {
	s.home = w.t.TempDir()
	if err := os.WriteFile(filepath.Join(s.home, "sudo"), []byte(fakeSudo), 0o700); err != nil {
		w.t.Fatal(err)
	}
	if s.config.PublicKeyCallback == nil {
		s.config.PublicKeyCallback = accepting(w.key.PublicKey())
	}
	if s.hostKeys == nil {
		_, key := newKey()
		s.hostKeys = []ssh.Signer{key}
	}
	for _, key := range s.hostKeys {
		s.config.AddHostKey(key)
	}
	s.listener = must(net.Listen("tcp", "127.0.0.1:0"))
	w.t.Cleanup(s.stop)
	if !s.unknown {
		w.add(".ssh/known_hosts", s.knownAs()+" "+keyLine(s.hostKeys[0].PublicKey()))
	}
	go func() {
		for {
			conn, err := s.listener.Accept()
			if err != nil {
				return
			}
			go s.handle(conn)
		}
	}()
	return s
}

func keyLine(key ssh.PublicKey) string { return string(ssh.MarshalAuthorizedKey(key)) }

func accepting(good ssh.PublicKey) func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) {
	return func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !sameKey(key, good) {
			return nil, errors.New("not this key")
		}
		return nil, nil
	}
}

func (s *server) port() int { return s.listener.Addr().(*net.TCPAddr).Port }

func (s *server) knownAs() string { return "[127.0.0.1]:" + strconv.Itoa(s.port()) }

func (s *server) target(name string) Target {
	return Target{Name: name, Address: "127.0.0.1", Port: s.port(), User: "ops"}
}

func (s *server) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.home, name))
	return string(text)
}

func (s *server) drop() {
	s.conns.Range(func(conn, _ any) bool {
		conn.(net.Conn).Close()
		return true
	})
}

func (s *server) stop() {
	s.listener.Close()
	s.drop()
}

type freezable struct {
	net.Conn
	frozen *atomic.Bool
}

func (f freezable) Write(p []byte) (int, error) {
	if f.frozen.Load() {
		return len(p), nil
	}
	return f.Conn.Write(p)
}

func (s *server) handle(conn net.Conn) {
	defer conn.Close()
	if s.brushOffs.Add(-1) >= 0 {
		return
	}
	s.conns.Store(conn, true)
	_, channels, requests, err := ssh.NewServerConn(freezable{conn, &s.frozen}, &s.config)
	if err != nil {
		return
	}
	s.logins.Add(1)
	go ssh.DiscardRequests(requests)
	var open atomic.Int32
	for request := range channels {
		switch {
		case request.ChannelType() == "direct-tcpip":
			go s.forward(request)
		case s.maxSessions > 0 && open.Load() >= s.maxSessions:
			_ = request.Reject(ssh.ConnectionFailed, "open failed")
		default:
			open.Add(1)
			s.sessions.Add(1)
			go func() {
				defer open.Add(-1)
				s.session(request)
			}()
		}
	}
}

func (s *server) forward(request ssh.NewChannel) {
	var to struct {
		Host     string
		Port     uint32
		From     string
		FromPort uint32
	}
	if ssh.Unmarshal(request.ExtraData(), &to) != nil || s.noForwarding || to.Host != "127.0.0.1" {
		_ = request.Reject(ssh.Prohibited, "open failed")
		return
	}
	conn, err := net.Dial("tcp", net.JoinHostPort(to.Host, strconv.Itoa(int(to.Port))))
	if err != nil {
		_ = request.Reject(ssh.ConnectionFailed, "Connection refused")
		return
	}
	defer conn.Close()
	channel, requests, err := request.Accept()
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	go func() {
		_, _ = io.Copy(channel, conn)
		channel.Close()
	}()
	_, _ = io.Copy(conn, channel)
}

// session leaves its command running when the channel ends, as sshd does without a terminal.
func (s *server) session(request ssh.NewChannel) {
	channel, requests, err := request.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	start, terminal := startOnSocket, false
	for request := range requests {
		var payload struct{ Command string }
		if request.Type == "pty-req" {
			start, terminal = pty.Start, true
		}
		if request.Type != "exec" || ssh.Unmarshal(request.Payload, &payload) != nil {
			continue
		}
		_ = request.Reply(true, nil)
		cmd := exec.Command("/bin/sh", "-c", s.greeting+payload.Command)
		cmd.Env = append([]string{"HOME=" + s.home, "PATH=" + s.home + ":/usr/bin:/bin"}, s.env...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		stream, err := start(cmd)
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(stream, channel)
			_, _ = io.Copy(io.Discard, channel) // a command that reads no more may still have something to say
			stream.Close()
			if terminal {
				_ = cmd.Process.Signal(syscall.SIGHUP)
			}
		}()
		go func() {
			_, _ = io.Copy(channel, stream)
			channel.Close()
			_ = cmd.Wait()
		}()
	}
}
