package soak

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	writeInterval = 500 * time.Millisecond
	writeTimeout  = 3 * time.Second
	writesPath    = "/api/v1/namespaces/default/configmaps"
)

// writer creates ConfigMaps through every server. It trusts each server's own CA, so a second cluster would take writes too.
type writer struct {
	cancel       context.CancelFunc
	running      sync.WaitGroup
	mu           sync.Mutex
	acknowledged []string
}

func startWriter(s *site) *writer {
	ctx, cancel := context.WithCancel(context.Background())
	w := &writer{cancel: cancel}
	for _, host := range servers {
		w.running.Go(func() { w.writeThrough(ctx, s, host) })
	}
	s.t.Cleanup(func() { w.stop() })
	return w
}

// stop returns the names of the writes that were acknowledged.
func (w *writer) stop() []string {
	w.cancel()
	w.running.Wait()
	return w.acknowledged
}

func (w *writer) writeThrough(ctx context.Context, s *site, host string) {
	var client *http.Client
	for ; ctx.Err() == nil; time.Sleep(writeInterval) {
		if client == nil {
			if client = adminClient(s, host, writeTimeout); client == nil {
				time.Sleep(writeInterval)
				continue
			}
			defer client.CloseIdleConnections()
		}
		name := "write-" + strings.ToLower(rand.Text())
		body := fmt.Sprintf(`{"metadata": {"name": %q, "labels": {"soak": "write"}}}`, name)
		response, err := client.Post("https://"+s.Address(host)+":6443"+writesPath, "application/json", strings.NewReader(body))
		if err != nil {
			if strings.Contains(err.Error(), "tls:") {
				client = nil
			}
			continue
		}
		_, _ = io.Copy(io.Discard, response.Body) // the status is the acknowledgement
		response.Body.Close()
		switch response.StatusCode {
		case http.StatusCreated:
			w.mu.Lock()
			w.acknowledged = append(w.acknowledged, name)
			w.mu.Unlock()
		case http.StatusUnauthorized:
			client = nil
		}
	}
}
