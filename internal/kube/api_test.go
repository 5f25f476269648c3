package kube

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/drover-rke2/drover/internal/remote"
)

// fakeAPI keeps objects by their paths. A list is an object like any other.
type fakeAPI struct {
	mu      sync.Mutex
	objects map[string]any
	// refusals are the status codes of the next requests with a method.
	refusals map[string][]int
	requests []string
}

func (a *fakeAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requests = append(a.requests, r.Method+" "+r.URL.Path)
	w.Header().Set("Content-Type", "application/json")
	object, exists := a.objects[r.URL.Path]
	switch codes := a.refusals[r.Method]; {
	case len(codes) > 0:
		a.refusals[r.Method] = codes[1:]
		w.WriteHeader(codes[0])
		return
	case !exists:
		w.WriteHeader(http.StatusNotFound)
		return
	case r.Method == http.MethodDelete:
		delete(a.objects, r.URL.Path)
		object = metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}}
	case r.Method == http.MethodPut:
		body, _ := io.ReadAll(r.Body)
		object, _, _ = scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
		a.objects[r.URL.Path] = object
	}
	_ = json.NewEncoder(w).Encode(object)
}

func (a *fakeAPI) get(path string) any {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.objects[path]
}

func (a *fakeAPI) count(request string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(a.requests), func(other string) bool { return !strings.HasPrefix(other, request) }))
}

// fakeHost is a control plane host whose API server is a test's own.
type fakeHost struct {
	server       *httptest.Server
	noForwarding bool
	reads        int
}

func newHost(t *testing.T, handler http.Handler) *fakeHost {
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	return &fakeHost{server: server}
}

func (h *fakeHost) Run(context.Context, string) ([]byte, error) {
	h.reads++
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: h.server.Certificate().Raw})
	key, _ := x509.MarshalPKCS8PrivateKey(h.server.TLS.Certificates[0].PrivateKey)
	return adminKubeconfig(h.server.URL, cert, cert, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})), nil
}

func (h *fakeHost) Dial(ctx context.Context, _, _ string) (net.Conn, error) {
	if h.noForwarding {
		return nil, remote.ErrForwardingDenied
	}
	return h.DialPort(ctx, 0)
}

func (h *fakeHost) DialPort(ctx context.Context, _ int) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", h.server.Listener.Addr().String())
}

func adminKubeconfig(server string, ca, cert, key []byte) []byte {
	content, _ := clientcmd.Write(api.Config{
		Clusters:       map[string]*api.Cluster{"default": {Server: server, CertificateAuthorityData: ca}},
		AuthInfos:      map[string]*api.AuthInfo{"default": {ClientCertificateData: cert, ClientKeyData: key}},
		Contexts:       map[string]*api.Context{"default": {Cluster: "default", AuthInfo: "default"}},
		CurrentContext: "default",
	})
	return content
}

// clientOf names the hosts s1, s2 and so on.
func clientOf(t *testing.T, hosts ...*fakeHost) *Client {
	var servers []*Server
	for i, host := range hosts {
		servers = append(servers, NewServer("s"+string(rune('1'+i)), host, nil))
	}
	client, err := NewClient(servers)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func serve(t *testing.T, objects map[string]any) (*Client, *fakeAPI) {
	fake := &fakeAPI{objects: objects}
	return clientOf(t, newHost(t, fake)), fake
}

// wantError takes an empty text for no error.
func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}
