package etcd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/remote"
)

// fakeHost has its etcd at one address.
type fakeHost struct {
	address string
	server  *httptest.Server
	run     func(script string) ([]byte, error)
}

func (h fakeHost) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if address != h.address+":2381" {
		return nil, errors.New("connection refused")
	}
	return new(net.Dialer).DialContext(ctx, network, h.server.Listener.Addr().String())
}

func (h fakeHost) Run(_ context.Context, script string) ([]byte, error) { return h.run(script) }

func TestEtcdIsFoundOnEitherLoopbackAddress(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"health":"true"}`) }))
	defer server.Close()
	for address, want := range map[string][2]error{"127.0.0.1": {}, "[::1]": {}, "nowhere": {ErrDown, ErrNoGateway}} {
		host := fakeHost{address, server, func(script string) ([]byte, error) {
			if !strings.Contains(script, "https://"+address+":2382/v3/kv/range") {
				return nil, &remote.ExitError{Code: curlCannotConnect}
			}
			return []byte(`{"count":"1"}`), nil
		}}
		if err := Health(t.Context(), host); !errors.Is(err, want[0]) {
			t.Errorf("health at %s: %v", address, err)
		}
		if _, err := (Gateway{Host: host}).Has(t.Context(), "key"); !errors.Is(err, want[1]) {
			t.Errorf("gateway at %s: %v", address, err)
		}
	}
}
