package soak

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

// adminClient is nil while the server has no certificates.
func adminClient(s *site, host string, timeout time.Duration) *http.Client {
	result, err := s.Try(host, "cd "+dataDir+"/server/tls && cat server-ca.crt && echo @ && cat client-admin.crt client-admin.key")
	authority, admin, _ := strings.Cut(result.Stdout, "@")
	pair, pairErr := tls.X509KeyPair([]byte(admin), []byte(admin))
	roots := x509.NewCertPool()
	if err != nil || pairErr != nil || !roots.AppendCertsFromPEM([]byte(authority)) {
		return nil
	}
	return &http.Client{Timeout: timeout, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}, ServerName: "localhost"},
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			return s.Lab().Dial(address, timeout)
		},
	}}
}

// api asks one server's API directly, since starting kubectl would cost more than the rest of a judgement.
type api struct {
	client  *http.Client
	address string
}

// api goes to the first server of the cluster.
func (s *site) api() (api, error) {
	host := s.present(servers)[0]
	client := adminClient(s, host, 20*time.Second)
	if client == nil {
		return api{}, fmt.Errorf("%s has no admin certificate", host)
	}
	return api{client, s.Address(host)}, nil
}

// request decodes the answer into result.
func (a api) request(method, path string, result any) error {
	request, err := http.NewRequest(method, "https://"+a.address+":6443"+path, nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := a.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body) // the status says enough
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	}
	return json.NewDecoder(response.Body).Decode(result)
}

// names returns those of the objects that a request lists or deletes.
func (a api) names(method, path string) (names []string, err error) {
	var list struct {
		Items []struct{ Metadata struct{ Name string } }
	}
	err = a.request(method, path, &list)
	for _, item := range list.Items {
		names = append(names, item.Metadata.Name)
	}
	return names, err
}
