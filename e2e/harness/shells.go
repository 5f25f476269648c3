package harness

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/drover-rke2/drover/e2e/lab"
)

// shells runs scripts as root on hosts, over SSH.
type shells struct {
	connect func(host string) (*ssh.Client, error)
	// asRoot goes before a command.
	asRoot  string
	clients sync.Map // host name to *ssh.Client
}

func (s *shells) disconnect(host string) {
	if client, ok := s.clients.LoadAndDelete(host); ok {
		client.(*ssh.Client).Close()
	}
}

// session reuses the host's connection, since a login costs more than most commands.
func (s *shells) session(host string) (*ssh.Session, error) {
	if client, ok := s.clients.Load(host); ok {
		dead := time.AfterFunc(15*time.Second, func() { s.disconnect(host) })
		session, err := client.(*ssh.Client).NewSession()
		if dead.Stop(); err == nil {
			return session, nil
		}
	}
	client, err := s.connect(host)
	if err != nil {
		return nil, err
	}
	s.clients.Store(host, client)
	return client.NewSession()
}

func (s *shells) Run(ctx context.Context, host, script, stdin string) (Result, error) {
	session, err := s.session(host)
	if err != nil {
		return Result{}, err
	}
	defer session.Close()
	defer context.AfterFunc(ctx, func() { s.disconnect(host) })()
	var stdout, stderr strings.Builder
	session.Stdin, session.Stdout, session.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err = session.Run(s.asRoot + " " + lab.Quote("sh", "-c", script))
	result := Result{Stdout: stdout.String(), Stderr: stderr.String()}
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		result.Code, err = exit.ExitStatus(), nil
	}
	if err != nil {
		return result, errors.Join(err, ctx.Err())
	}
	return result, nil
}
