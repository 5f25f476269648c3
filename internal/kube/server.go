package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
)

const (
	connectTimeout = 10 * time.Second
	answerTimeout  = 20 * time.Second
)

// Host is the way to one control plane host.
type Host interface {
	shell.Runner
	Dial(ctx context.Context, network, address string) (net.Conn, error)
	DialPort(ctx context.Context, port int) (net.Conn, error)
}

// Server is one API server, spoken to as its own admin.
type Server struct {
	name string
	host Host

	mu         sync.Mutex
	kubeconfig []byte
	transport  *http.Transport
	address    string
}

// NewServer takes the host's admin kubeconfig, or nil to read it on first use.
func NewServer(name string, host Host, kubeconfig []byte) *Server {
	return &Server{name: name, host: host, kubeconfig: kubeconfig}
}

func ReadKubeconfig(ctx context.Context, host shell.Runner) ([]byte, error) {
	content, err := host.Run(ctx, "cat "+rke2.KubeconfigPath)
	if _, missing := errors.AsType[*remote.ExitError](err); missing {
		return nil, errors.New("RKE2 has not written its kubeconfig yet")
	}
	return content, err
}

func (s *Server) connect(ctx context.Context) (*http.Transport, string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.transport != nil {
		return s.transport, s.address, nil
	}
	content := s.kubeconfig
	s.kubeconfig = nil
	if len(content) == 0 {
		var err error
		if content, err = ReadKubeconfig(ctx, s.host); err != nil {
			return nil, "", err
		}
	}
	admin, err := parseAdmin(content)
	if err != nil {
		return nil, "", err
	}
	endpoint, err := url.Parse(admin.server)
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", rke2.KubeconfigPath, err)
	}
	keys := rest.TLSClientConfig{CAData: admin.ca, CertData: admin.cert, KeyData: admin.key}
	tlsConfig, err := rest.TLSConfigFor(&rest.Config{TLSClientConfig: keys})
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", rke2.KubeconfigPath, err)
	}
	s.address = endpoint.Host
	s.transport = &http.Transport{
		DialContext: s.dial, TLSClientConfig: tlsConfig, MaxIdleConnsPerHost: 8,
		TLSHandshakeTimeout: connectTimeout, ResponseHeaderTimeout: answerTimeout,
	}
	return s.transport, s.address, nil
}

func (s *Server) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := s.host.Dial(ctx, network, address)
	if errors.Is(err, remote.ErrForwardingDenied) {
		if conn, err = s.host.DialPort(ctx, rke2.APIPort); err != nil {
			return nil, fmt.Errorf("sshd forbids forwarding, and port %d cannot be reached: %w", rke2.APIPort, err)
		}
	}
	if err != nil && !errors.Is(err, remote.ErrUnreachable) {
		return nil, errors.New("the API server does not answer")
	}
	return conn, err
}

func (s *Server) roundTrip(request *http.Request) (*http.Response, error) {
	transport, address, err := s.connect(request.Context())
	if err != nil {
		return nil, err
	}
	request.URL.Host, request.Host = address, address
	response, err := transport.RoundTrip(request)
	if err != nil || response.StatusCode == http.StatusUnauthorized {
		// A restart rewrites the kubeconfig, so read it again next time.
		transport.CloseIdleConnections()
		s.mu.Lock()
		s.transport = nil
		s.mu.Unlock()
	}
	return response, err
}

// get asks this server and no other. It returns the status code and the start of the body.
func (s *Server) get(ctx context.Context, path string) (int, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://kubernetes"+path, nil)
	if err != nil {
		return 0, nil, err
	}
	response, err := s.roundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<16)) // the status alone decides
	return response.StatusCode, body, nil
}

func (s *Server) ready(ctx context.Context) error {
	code, body, err := s.get(ctx, "/readyz")
	if err != nil || code == http.StatusOK {
		return err
	}
	for line := range strings.Lines(string(body)) {
		if check, failed := strings.CutPrefix(line, "[-]"); failed {
			name, _, _ := strings.Cut(check, " ")
			return fmt.Errorf("the API server fails its check %s", name)
		}
	}
	return fmt.Errorf("the API server answers /readyz with %d %s", code, http.StatusText(code))
}

// decrypts asks for one Secret by name, which the API server reads from etcd and not from its cache.
func (s *Server) decrypts(ctx context.Context, secret string) error {
	code, _, err := s.get(ctx, "/api/v1/namespaces/kube-system/secrets/"+url.PathEscape(secret))
	if err != nil || code == http.StatusOK || code == http.StatusNotFound {
		return err
	}
	return fmt.Errorf("its API server cannot read Secrets yet: %d %s", code, http.StatusText(code))
}

// admin is the content of a kubeconfig's current context.
type admin struct {
	context, server string
	ca, cert, key   []byte
}

// parseAdmin takes embedded certificates only: a host's file must not name commands or files on the operator's machine.
func parseAdmin(content []byte) (admin, error) {
	config, err := clientcmd.Load(content)
	if err != nil {
		return admin{}, fmt.Errorf("read the kubeconfig: %w", err)
	}
	current := config.Contexts[config.CurrentContext]
	if current == nil || config.Clusters[current.Cluster] == nil || config.AuthInfos[current.AuthInfo] == nil {
		return admin{}, errors.New("the kubeconfig has no current context")
	}
	cluster, user := config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo]
	if len(cluster.CertificateAuthorityData) == 0 || len(user.ClientCertificateData) == 0 {
		return admin{}, errors.New("the kubeconfig has no embedded certificates")
	}
	return admin{config.CurrentContext, cluster.Server, cluster.CertificateAuthorityData, user.ClientCertificateData, user.ClientKeyData}, nil
}
