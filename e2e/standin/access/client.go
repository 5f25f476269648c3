package access

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
)

// Client calls a supervisor.
type Client struct {
	// CA is the cluster's server CA, as the supervisor gave it.
	CA []byte
	// Header is sent with every request.
	Header http.Header

	url   string
	token Token
	http  *http.Client
}

// Refusal is an answer other than 200.
type Refusal struct {
	URL     string
	Code    int
	Message string
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("%s: %d %s: %s", r.URL, r.Code, http.StatusText(r.Code), r.Message)
}

// Connect fetches a supervisor's CA and checks it against the token. The password is not tried yet.
// user overrides the token's own.
func Connect(ctx context.Context, server, text, user string) (*Client, error) {
	return ConnectKnowing(ctx, server, text, user, nil)
}

// ConnectKnowing is Connect for a server, which fetches no CA if it has one that the token does not contradict.
func ConnectKnowing(ctx context.Context, server, text, user string, known []byte) (*Client, error) {
	address, err := url.Parse(server)
	if err != nil || address.Scheme != "https" {
		return nil, fmt.Errorf("only https:// URLs are supported, invalid scheme: %s", server)
	}
	token, err := ParseToken(text)
	if err != nil {
		return nil, err
	}
	token.User = user
	// As in RKE2, the CA is first taken on trust, and then has to vouch for the server that sent it.
	c := &Client{Header: http.Header{}, url: strings.TrimRight(server, "/"), http: newHTTP(&tls.Config{InsecureSkipVerify: true})}
	if len(known) > 0 && (token.CAHash == "" || token.CAHash == HashCA(known)) {
		c.CA = known
	} else if err := c.Get(ctx, "/cacerts", &c.CA); err != nil {
		return nil, fmt.Errorf("failed to get CA certs: %w", err)
	}
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(c.CA)
	c.http = newHTTP(&tls.Config{RootCAs: pool})
	if err := c.Get(ctx, "/cacerts", nil); err != nil {
		return nil, fmt.Errorf("CA cert validation failed: %w", err)
	}
	if hash := HashCA(c.CA); token.CAHash != "" && token.CAHash != hash {
		return nil, fmt.Errorf("token CA hash does not match the Cluster CA certificate hash: %s != %s", token.CAHash, hash)
	}
	c.token = token
	return c, nil
}

// WarnIfUnpinned says that a short token trusts any CA.
func WarnIfUnpinned(text string) {
	if token, err := ParseToken(text); err == nil && token.CAHash == "" {
		logrus.Warn("Cluster CA certificate is not trusted by the host CA bundle, but the token does not include a CA hash. " +
			"Use the full token from the server's node-token file to enable Cluster CA validation.")
	}
}

func newHTTP(config *tls.Config) *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: 20 * time.Second,
		DisableKeepAlives:   true,
	}}
}

// Get is Call without a body.
func (c *Client) Get(ctx context.Context, path string, answer any) error {
	return c.Call(ctx, http.MethodGet, path, nil, answer)
}

// Call sends a request and reads the answer. Both are JSON, unless they are bytes.
func (c *Client) Call(ctx context.Context, method, path string, body, answer any) (err error) {
	content, isRaw := body.([]byte)
	if body != nil && !isRaw {
		if content, err = json.Marshal(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(content))
	if err != nil {
		return err
	}
	request.Header = c.Header.Clone()
	if c.token.Bearer != "" {
		request.Header.Set("Authorization", "Bearer "+c.token.Bearer)
	} else if c.token.Password != "" {
		request.SetBasicAuth(c.token.User, c.token.Password)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if content, err = io.ReadAll(response.Body); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		var status struct{ Message string }
		_ = json.Unmarshal(content, &status) // other bodies go unquoted
		return &Refusal{c.url + path, response.StatusCode, status.Message}
	}
	switch answer := answer.(type) {
	case nil:
		return nil
	case *[]byte:
		*answer = content
		return nil
	default:
		return json.Unmarshal(content, answer)
	}
}
