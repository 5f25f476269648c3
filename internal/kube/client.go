// Package kube reaches the Kubernetes API through the servers' SSH connections, failing over between them.
package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/drover-rke2/drover/internal/rke2"
)

// Client talks to whichever server answers.
type Client struct {
	servers []*Server
	// current is the index of the server that answered last.
	current  atomic.Int32
	typed    kubernetes.Interface
	metadata metadata.Interface
	// resources holds a metav1.APIResource for each kind that is known to be served.
	resources sync.Map
}

// NewClient prefers the servers in the order given. It connects on first use.
func NewClient(servers []*Server) (*Client, error) {
	c := &Client{servers: servers}
	// The host is a placeholder: each server's transport puts in its own.
	config := &rest.Config{Host: "https://kubernetes", UserAgent: "drover", QPS: -1, WarningHandler: rest.NoWarnings{}}
	httpClient := &http.Client{Transport: failover{c}}
	var err error
	if c.typed, err = kubernetes.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	if c.metadata, err = metadata.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	return c, nil
}

// Ready returns nil when the API server on that host passes /readyz.
func (c *Client) Ready(ctx context.Context, host string) error {
	i, err := c.indexOf(host)
	if err != nil {
		return err
	}
	if err = c.servers[i].ready(ctx); err == nil {
		c.current.Store(int32(i))
	}
	return err
}

// Decrypts returns nil when the API server on that host, and no other, can read the Secret with a node's password.
func (c *Client) Decrypts(ctx context.Context, host, node string) error {
	i, err := c.indexOf(host)
	if err != nil {
		return err
	}
	return c.servers[i].decrypts(ctx, node+rke2.NodePasswordSuffix)
}

func (c *Client) indexOf(host string) (int, error) {
	i := slices.IndexFunc(c.servers, func(s *Server) bool { return s.name == host })
	if i < 0 {
		return 0, fmt.Errorf("%s is not connected", host)
	}
	return i, nil
}

// failover repeats a request on the next server. Everything that drover sends is safe to repeat.
type failover struct{ client *Client }

func (f failover) RoundTrip(request *http.Request) (*http.Response, error) {
	servers := f.client.servers
	first := int(f.client.current.Load())
	var failures []error
	// A server's own error, such as a webhook's, says more than the silence of the next.
	var refusal *http.Response
	for offset := range servers {
		i := (first + offset) % len(servers)
		attempt := request.Clone(request.Context())
		if request.GetBody != nil {
			var err error
			if attempt.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
		response, err := servers[i].roundTrip(attempt)
		if err == nil && response.StatusCode < http.StatusInternalServerError {
			f.client.current.Store(int32(i))
			return response, nil
		}
		if err == nil {
			if err = readAhead(response); err == nil {
				refusal = response
				continue
			}
		}
		if request.Context().Err() != nil {
			return nil, request.Context().Err()
		}
		failures = append(failures, fmt.Errorf("%s: %w", servers[i].name, err))
	}
	if refusal != nil {
		return refusal, nil
	}
	if len(failures) == 0 {
		return nil, errors.New("no control plane host is connected")
	}
	return nil, fmt.Errorf("no API server answers: %w", errors.Join(failures...))
}

// readAhead frees a response's connection, and keeps its body.
func readAhead(response *http.Response) error {
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	response.Body = io.NopCloser(bytes.NewReader(body))
	return err
}

// secrets reaches the Secrets of a namespace without their data.
func (c *Client) secrets(namespace string) metadata.ResourceInterface {
	return c.metadata.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(namespace)
}

// ReadAllSecrets returns nil if the API server can decrypt every Secret. It fetches none of their data.
func (c *Client) ReadAllSecrets(ctx context.Context) error {
	_, err := c.secrets(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	return err
}

// client-go logs failures that it also returns. On standard error they would break the live view and pass by the masking.
func init() { klog.SetLogger(klog.Logger{}) }
