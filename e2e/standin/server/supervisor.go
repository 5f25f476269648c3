package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/drover-rke2/drover/e2e/standin/agent"
	"github.com/drover-rke2/drover/e2e/standin/bootstrap"
	"github.com/drover-rke2/drover/e2e/standin/kube"
	"github.com/drover-rke2/drover/e2e/standin/pki"
)

const supervisorPort = "9345"

// refusal is an error with a status other than 500.
type refusal struct {
	code int
	error
}

var (
	errNoAPI     = refusal{http.StatusServiceUnavailable, errors.New("runtime core not ready")}
	errNoEtcd    = refusal{http.StatusBadRequest, errors.New("etcd datastore disabled")}
	errForbidden = refusal{http.StatusForbidden, errors.New("forbidden")}
)

// handler answers with bytes as they are, and with anything else as JSON.
type handler func(*http.Request) (any, error)

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := h(r)
	code := http.StatusOK
	if err != nil {
		code = http.StatusInternalServerError
		if refused, ok := errors.AsType[refusal](err); ok {
			code = refused.code
		}
		if code != http.StatusServiceUnavailable {
			logrus.Errorf("Sending %s %d response to %s: %v", r.Proto, code, r.RemoteAddr, err)
		}
		answer = kube.Object{"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": err.Error(), "code": code}
	}
	// A client that has gone cannot be told of a failed write.
	if raw, ok := answer.([]byte); ok {
		_, _ = w.Write(raw)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(answer)
}

func (s *server) listen(ctx context.Context) error {
	leaf := pki.Supervisor(s.hosts())
	if err := s.issue(leaf); err != nil {
		return err
	}
	secure, err := pki.Config("", s.data.TLS(leaf.Stem+".crt"), s.data.TLS(leaf.Stem+".key"))
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", net.JoinHostPort(s.String("bind-address"), supervisorPort), secure)
	if err != nil {
		return fmt.Errorf("preparing server: failed to create supervisor listener: %w", err)
	}
	supervisor := &http.Server{Handler: s.routes(), ErrorLog: log.New(io.Discard, "", 0)}
	context.AfterFunc(ctx, func() { supervisor.Close() })
	s.tasks.Go(func() error { return errors.Join(supervisor.Serve(listener), ctx.Err()) })
	return nil
}

func (s *server) routes() http.Handler {
	file := func(name string) handler {
		return func(*http.Request) (any, error) { return os.ReadFile(s.data.TLS(name)) }
	}
	mux := http.NewServeMux()
	mux.Handle("/ping", handler(func(*http.Request) (any, error) { return []byte("pong"), nil }))
	mux.Handle("/cacerts", file("server-ca.crt"))
	mux.Handle("/db/info", handler(func(r *http.Request) (any, error) {
		if host, _, _ := net.SplitHostPort(r.RemoteAddr); host == "127.0.0.1" || host == "::1" {
			return s.serveMembers(r)
		}
		return s.only("server", s.serveMembers)(r)
	}))
	for path, serve := range map[string]handler{
		"readyz":        s.withAPI(func(*http.Request) (any, error) { return []byte("ok"), nil }),
		"config":        func(*http.Request) (any, error) { return s.cluster, nil },
		"apiservers":    s.serveAPIServers,
		"client-ca.crt": file("client-ca.crt"),
		"server-ca.crt": file("server-ca.crt"),
	} {
		mux.Handle("/v1-rke2/"+path, s.only("node", serve))
	}
	for i, leaf := range pki.NodeLeaves("", nil) {
		mux.Handle("POST /v1-rke2/"+leaf.Stem+".crt", s.only("node", func(r *http.Request) (any, error) {
			return s.signForNode(r, pki.NodeLeaves(r.Header.Get(agent.NameHeader), strings.Split(r.Header.Get(agent.IPHeader), ","))[i])
		}))
	}
	for pattern, serve := range map[string]handler{
		"/v1-rke2/server-bootstrap":   s.serveBundle,
		"POST /db/snapshot":           s.serveSnapshots,
		"PUT /v1-rke2/token":          s.rotateToken,
		"PUT /v1-rke2/cert/cacerts":   s.rotateCA,
		"GET /v1-rke2/encrypt/status": s.withAPI(s.serveEncryptionStatus),
		"PUT /v1-rke2/encrypt/config": s.withAPI(s.rotateKeys),
	} {
		mux.Handle(pattern, s.only("server", serve))
	}
	return mux
}

// only admits a user. The user server may do whatever the user node may.
func (s *server) only(user string, serve handler) handler {
	return func(r *http.Request) (any, error) {
		name, password, hasPassword := r.BasicAuth()
		bearer, hasBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		switch {
		case hasBearer && s.validBootstrapToken(r.Context(), bearer):
			name = "node"
		case hasBearer || hasPassword && (password == "" || password != s.logins[name]):
			return nil, refusal{http.StatusUnauthorized, errors.New("not authorized")}
		}
		if name != user && name != "server" {
			return nil, errForbidden
		}
		return serve(r)
	}
}

func (s *server) withAPI(serve handler) handler {
	return func(r *http.Request) (any, error) {
		if !s.reachedAPI.Load() {
			return nil, errNoAPI
		}
		return serve(r)
	}
}

func (s *server) serveMembers(r *http.Request) (any, error) {
	if s.datastore == externalEtcd || s.datastore == sqlite {
		return nil, errNoEtcd
	}
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	list, err := s.members(ctx)
	if err != nil {
		return nil, fmt.Errorf("failed to get etcd MemberList: %w", err)
	}
	return list, nil
}

func (s *server) serveAPIServers(r *http.Request) (any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
	defer cancel()
	if addresses, err := s.api.APIServers(ctx); err == nil {
		return addresses, nil
	}
	if addresses, err := s.storedAPIServers(ctx); err == nil {
		return addresses, nil
	}
	return []string{}, nil
}

// serveBundle prefers the datastore's copy, which another server may have changed.
func (s *server) serveBundle(r *http.Request) (any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	s.changing.Lock()
	defer s.changing.Unlock()
	bundle, err := s.storedBundle(ctx, s.etcd)
	if err != nil || bundle != nil {
		return bundle, err
	}
	return bootstrap.Read(s.data.Server())
}

func (s *server) signForNode(r *http.Request, leaf pki.Leaf) (any, error) {
	if err := s.admitNode(r.Context(), r.Header.Get(agent.NameHeader), r.Header.Get(agent.PasswordHeader)); err != nil {
		return nil, err
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	request, err := x509.ParseCertificateRequest(body)
	if err != nil {
		return nil, refusal{http.StatusBadRequest, err}
	}
	authority, err := s.authority(leaf.Authority)
	if err != nil {
		return nil, err
	}
	return authority.Sign(leaf.Subject, request.PublicKey)
}
