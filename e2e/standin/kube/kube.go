// Package kube is a thin client for the Kubernetes API. Typed clients would double the size of every release.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/drover-rke2/drover/e2e/standin/pki"
	"github.com/drover-rke2/drover/e2e/standin/poll"
)

// Collections.
const (
	Nodes   = "/api/v1/nodes"
	Secrets = "/api/v1/namespaces/kube-system/secrets"
)

// Object is an object, or part of one, written out in place.
type Object = map[string]any

// Client calls one API server address.
type Client struct {
	// Config makes other clients with the same login.
	Config *rest.Config
	rest   *rest.RESTClient
}

// New prepares a client without connecting.
func New(login pki.Login) (*Client, error) {
	config := &rest.Config{
		Host: login.URL, QPS: -1, WarningHandler: rest.NoWarnings{},
		TLSClientConfig: rest.TLSClientConfig{CAFile: login.CAFile, CertFile: login.Stem + ".crt", KeyFile: login.Stem + ".key"},
	}
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	own := rest.CopyConfig(config)
	own.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.UnversionedRESTClientFor(own)
	return &Client{config, client}, err
}

func send(ctx context.Context, request *rest.Request, path string, body, answer any) error {
	if body != nil {
		content, err := json.Marshal(body)
		if err != nil {
			return err
		}
		request.Body(content)
	}
	result := request.RequestURI(path).MaxRetries(0).Do(ctx)
	if err := result.Error(); err != nil || answer == nil {
		return err
	}
	content, _ := result.Raw()
	return json.Unmarshal(content, answer)
}

// Get reads an object or a list.
func (c *Client) Get(ctx context.Context, path string, answer any) error {
	return send(ctx, c.rest.Get(), path, nil, answer)
}

// Ready fails until the API server is.
func (c *Client) Ready(ctx context.Context) error { return c.Get(ctx, "/readyz", nil) }

// Create adds an object to a collection, unless one of that name is there.
func (c *Client) Create(ctx context.Context, collection string, object any) error {
	err := send(ctx, c.rest.Post().SetHeader("Content-Type", runtime.ContentTypeJSON), collection, object, nil)
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// Replace writes a whole object.
func (c *Client) Replace(ctx context.Context, path string, object any) error {
	return send(ctx, c.rest.Put().SetHeader("Content-Type", runtime.ContentTypeJSON), path, object, nil)
}

// Delete removes an object, if it is there.
func (c *Client) Delete(ctx context.Context, path string) error {
	if err := send(ctx, c.rest.Delete(), path, nil, nil); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// PatchNode merges into a Node's metadata.
func (c *Client) PatchNode(ctx context.Context, name string, metadata Object) error {
	return send(ctx, c.rest.Patch(types.MergePatchType), Nodes+"/"+name, Object{"metadata": metadata}, nil)
}

// SetCondition replaces one of a Node's conditions.
func (c *Client) SetCondition(ctx context.Context, name string, condition corev1.NodeCondition) error {
	patch := Object{"status": Object{"conditions": []corev1.NodeCondition{condition}}}
	return send(ctx, c.rest.Patch(types.StrategicMergePatchType), Nodes+"/"+name+"/status", patch, nil)
}

// Event is a change that Watch saw.
type Event[T any] struct {
	Type   string
	Object T
}

// Watch reports changes until ctx ends. Each connection starts with an event of type Reset, and then adds every object anew.
func Watch[T any](ctx context.Context, c *Client, collection, fields string, handle func(Event[T])) {
	for live := true; live; live = poll.Sleep(ctx, 500*time.Millisecond) {
		stream, err := c.rest.Get().AbsPath(collection).Param("watch", "true").Param("fieldSelector", fields).MaxRetries(0).Stream(ctx)
		if err != nil {
			continue
		}
		handle(Event[T]{Type: Reset})
		for decoder := json.NewDecoder(stream); ; {
			var event Event[T]
			if decoder.Decode(&event) != nil || event.Type == "ERROR" {
				break
			}
			handle(event)
		}
		stream.Close()
	}
}

// Types of events.
const (
	Reset   = "RESET"
	Deleted = "DELETED"
)

// endpoints is the part of the kubernetes Service's Endpoints that tells where the API servers are.
type endpoints struct {
	Subsets []struct {
		Addresses []struct{ IP string }
		Ports     []struct{ Port int }
	}
}

const endpointsCollection = "/api/v1/namespaces/default/endpoints"

func (e endpoints) addresses() []string {
	var addresses []string
	for _, subset := range e.Subsets {
		for _, address := range subset.Addresses {
			for _, port := range subset.Ports {
				addresses = append(addresses, net.JoinHostPort(address.IP, strconv.Itoa(port.Port)))
			}
		}
	}
	return addresses
}

// APIServers lists the API servers as host:port.
func (c *Client) APIServers(ctx context.Context) ([]string, error) {
	var found endpoints
	if err := c.Get(ctx, endpointsCollection+"/kubernetes", &found); err != nil {
		return nil, err
	}
	if len(found.addresses()) == 0 {
		return nil, errors.New("no apiserver endpoints")
	}
	return found.addresses(), nil
}

// WatchAPIServers reports the API servers whenever they change, until ctx ends.
func (c *Client) WatchAPIServers(ctx context.Context, changed func(addresses []string)) {
	Watch(ctx, c, endpointsCollection, "metadata.name=kubernetes", func(event Event[endpoints]) {
		if addresses := event.Object.addresses(); len(addresses) > 0 {
			changed(addresses)
		}
	})
}
