package remote

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/shell"
)

func TestCutScriptIsKilledAndRunAgain(t *testing.T) {
	everyWayIn(t, func(t *testing.T, s *server, host *Host) {
		go func() {
			eventually(t, "the script's start", func() bool { return s.read("pid") != "" })
			s.drop()
		}()
		got := run(t, host, "if [ -e ~/pid ]; then echo second; else echo first; sleep 300 & printf $! >~/pid; wait; fi")
		if got != "second\n" {
			t.Errorf("got %q", got)
		}
		eventually(t, "the first run's end", func() bool { return !isRunning(s.read("pid")) })

		s.drop()
		s.brushOffs.Store(2)
		run(t, host, "true")
	})
}

func TestSilentLinkIsGivenUp(t *testing.T) {
	w := newWorld(t)
	s := w.serve(&server{})
	fleet := w.fleet(Options{})
	fleet.keepAliveInterval, fleet.reconnectWindow = 250*time.Millisecond, 0
	host := must(w.connect(fleet, s.target("node1")))
	run(t, host, "sleep 1.6")
	if s.logins.Load() != 1 {
		t.Error("a link that was only quiet was given up")
	}

	s.frozen.Store(true)
	s.listener.Close()
	_, err := host.Run(t.Context(), "true")
	wantError(t, err, ErrUnreachable, "node1", "connection refused")
}

// dropper drops the link once, after a megabyte has passed.
type dropper struct {
	source   *bytes.Reader
	received bytes.Buffer
	drop     func()
}

func (d *dropper) Seek(offset int64, whence int) (int64, error) { return d.source.Seek(offset, whence) }

func (d *dropper) Read(p []byte) (int, error) {
	if d.source.Size()-int64(d.source.Len()) > 1<<20 {
		d.drop()
	}
	return d.source.Read(p)
}

func (d *dropper) Write(p []byte) (int, error) {
	if d.received.Len() > 1<<20 {
		d.drop()
	}
	return d.received.Write(p)
}

func TestTransfersOutliveADroppedLink(t *testing.T) {
	everyWayIn(t, func(t *testing.T, s *server, host *Host) {
		path, data := filepath.Join(s.home, "folder/file"), randomBytes(8<<20)
		upload := &dropper{source: bytes.NewReader(data), drop: sync.OnceFunc(s.drop)}
		if err := host.Upload(t.Context(), path, 0o644, upload, int64(len(data))); err != nil {
			t.Fatal(err)
		}
		wantOnlyFile(t, path, 0o644, data)
		download := &dropper{drop: sync.OnceFunc(s.drop)}
		if err := host.Download(t.Context(), path, download); err != nil || !bytes.Equal(download.received.Bytes(), data) {
			t.Errorf("got %d bytes, %v", download.received.Len(), err)
		}
		if logins := s.logins.Load(); logins != 3 {
			t.Errorf("%d logins", logins)
		}

		unseekable := struct{ io.Reader }{&dropper{source: bytes.NewReader(data), drop: sync.OnceFunc(s.drop)}}
		wantError(t, host.Upload(t.Context(), path, 0o644, unseekable, int64(len(data))), ErrUnreachable)
		changing := &dropper{drop: sync.OnceFunc(func() {
			run(t, host, "echo >>"+shell.Quote(path))
			s.drop()
		})}
		wantError(t, host.Download(t.Context(), path, changing), nil, "changed")
	})
}

func TestMaxSessionsOfOne(t *testing.T) {
	w := newWorld(t)
	host := w.host(w.serve(&server{maxSessions: 1}).target("node1"))
	process := must(host.Start(t.Context(), "echo started"))
	if got := must(io.ReadAll(process.Stdout)); string(got) != "started\n" {
		t.Errorf("got %q", got)
	}
}

func TestDial(t *testing.T) {
	w := newWorld(t)
	open, closed, service := w.serve(&server{}), w.serve(&server{noForwarding: true}), w.serve(&server{})
	address := service.listener.Addr().String()
	wantBanner := func(conn io.ReadCloser, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if banner, _ := bufio.NewReader(conn).ReadString('\n'); !strings.HasPrefix(banner, "SSH-2.0") {
			t.Errorf("got %q", banner)
		}
	}
	host := w.host(open.target("open"))
	wantBanner(host.Dial(t.Context(), "tcp", address))
	open.drop()
	wantBanner(host.Dial(t.Context(), "tcp", address))

	target, bastion := closed.target("closed"), open.target("bastion")
	target.Bastion = &bastion
	host = w.host(target)
	_, err := host.Dial(t.Context(), "tcp", address)
	wantError(t, err, ErrForwardingDenied, "closed", "AllowTcpForwarding")
	wantBanner(host.DialPort(t.Context(), service.port()))
	open.stop()
	_, err = host.DialPort(t.Context(), service.port())
	wantError(t, err, ErrUnreachable, "jump host bastion")
}

func TestDialTakesWhatWasDialledAhead(t *testing.T) {
	w := newWorld(t)
	host := w.host(w.serve(&server{}).target("node1"))
	service := must(net.Listen("tcp", "127.0.0.1:0"))
	address := service.Addr().String()
	host.DialAhead(address)
	early := must(service.Accept())
	defer early.Close()
	service.Close()

	conn := must(host.Dial(t.Context(), "tcp", address))
	defer conn.Close()
	must(io.WriteString(early, "early\n"))
	if said, _ := bufio.NewReader(conn).ReadString('\n'); said != "early\n" {
		t.Errorf("got %q", said)
	}
	host.DialAhead(address)
	_, err := host.Dial(t.Context(), "tcp", address)
	wantError(t, err, nil, "node1 cannot connect to "+address)
}

func TestClosedFleetRunsNothing(t *testing.T) {
	w := newWorld(t)
	host := w.host(w.serve(&server{}).target("node1"))
	err := host.Stream(t.Context(), "echo started; sleep 5", func(string) { host.fleet.Close() })
	wantError(t, err, nil, "node1", "closed")
}
