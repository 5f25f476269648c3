package pki

import (
	"errors"
	"os"

	"sigs.k8s.io/yaml"

	"github.com/drover-rke2/drover/e2e/standin/disk"
)

// Authorities are the stems of a cluster's CAs below DATA/server/tls, with the start of their names.
var Authorities = map[string]string{
	"server-ca":         "rke2-server",
	"client-ca":         "rke2-client",
	"request-header-ca": "rke2-request-header",
	"etcd/server-ca":    "etcd-server",
	"etcd/peer-ca":      "etcd-peer",
}

// Leaf is a certificate on a node's disk.
type Leaf struct {
	// Service is its name for `rke2 certificate --service`.
	Service string
	// Stem is below DATA/server/tls on servers, and below DATA/agent on every node.
	Stem      string
	Authority string
	Subject
	// Kubeconfig is the file in DATA/server/cred or DATA/agent that logs in with it, if any.
	Kubeconfig string
}

var masters = []string{"system:masters"}

// ServerLeaves lists a server's certificates, given its names and addresses.
func ServerLeaves(hosts []string) []Leaf {
	loopback := []string{"localhost", "127.0.0.1", "::1"}
	return []Leaf{
		{"admin", "client-admin", "client-ca", Subject{"system:admin", masters, Client, nil}, "admin"},
		{"api-server", "client-kube-apiserver", "client-ca", Subject{"system:apiserver", masters, Client, nil}, "api-server"},
		{"api-server", "serving-kube-apiserver", "server-ca", Subject{"kube-apiserver", nil, Server, hosts}, ""},
		{"auth-proxy", "client-auth-proxy", "request-header-ca", Subject{"system:auth-proxy", nil, Client, nil}, ""},
		{"cloud-controller", "client-rke2-cloud-controller", "client-ca",
			Subject{"rke2-cloud-controller-manager", nil, Client, nil}, "cloud-controller"},
		{"controller-manager", "client-controller", "client-ca", Subject{"system:kube-controller-manager", nil, Client, nil}, "controller"},
		{"controller-manager", "kube-controller-manager/kube-controller-manager", "server-ca",
			Subject{"kube-controller-manager", nil, Server, loopback}, ""},
		{"etcd", "etcd/client", "etcd/server-ca", Subject{"etcd-client", nil, Client, nil}, ""},
		{"etcd", "etcd/server-client", "etcd/server-ca", Subject{"etcd-server", nil, Peer, hosts}, ""},
		{"etcd", "etcd/peer-server-client", "etcd/peer-ca", Subject{"etcd-peer", nil, Peer, hosts}, ""},
		{"scheduler", "client-scheduler", "client-ca", Subject{"system:kube-scheduler", nil, Client, nil}, "scheduler"},
		{"scheduler", "kube-scheduler/kube-scheduler", "server-ca", Subject{"kube-scheduler", nil, Server, loopback}, ""},
		{"supervisor", "client-supervisor", "client-ca", Subject{"system:rke2-supervisor", masters, Client, nil}, "supervisor"},
	}
}

// Supervisor is the certificate of port 9345.
func Supervisor(hosts []string) Leaf {
	return Leaf{"rke2-server", "dynamic-cert", "server-ca", Subject{"rke2", nil, Server, hosts}, ""}
}

// NodeLeaves lists the certificates that every node gets from a supervisor, given its name and addresses.
func NodeLeaves(name string, addresses []string) []Leaf {
	hosts := append([]string{name, "localhost", "127.0.0.1", "::1"}, addresses...)
	return []Leaf{
		{"kubelet", "serving-kubelet", "server-ca", Subject{name, nil, Server, hosts}, ""},
		{"kubelet", "client-kubelet", "client-ca", Subject{"system:node:" + name, []string{"system:nodes"}, Client, nil}, "kubelet"},
		{"kube-proxy", "client-kube-proxy", "client-ca", Subject{"system:kube-proxy", nil, Client, nil}, "kubeproxy"},
		{"rke2-controller", "client-rke2-controller", "client-ca", Subject{"system:rke2-controller", nil, Client, nil}, "rke2controller"},
	}
}

// Login is a way into an API server.
type Login struct{ URL, CAFile, Stem string }

// WriteKubeconfig writes a kubeconfig that names the login's files.
func (l Login) WriteKubeconfig(path string) error {
	return l.write(path, 0o600, "local",
		object{"server": l.URL, "certificate-authority": l.CAFile},
		object{"client-certificate": l.Stem + ".crt", "client-key": l.Stem + ".key"})
}

// WriteEmbedded writes a kubeconfig that holds the login's files.
func (l Login) WriteEmbedded(path string, mode os.FileMode) error {
	ca, caErr := os.ReadFile(l.CAFile)
	certificate, certErr := os.ReadFile(l.Stem + ".crt")
	key, keyErr := os.ReadFile(l.Stem + ".key")
	if err := errors.Join(caErr, certErr, keyErr); err != nil {
		return err
	}
	return l.write(path, mode, "default",
		object{"server": l.URL, "certificate-authority-data": ca},
		object{"client-certificate-data": certificate, "client-key-data": key})
}

type object = map[string]any

func (l Login) write(path string, mode os.FileMode, name string, cluster, user object) error {
	content, err := yaml.Marshal(object{
		"apiVersion": "v1", "kind": "Config", "current-context": name,
		"clusters": []object{{"name": name, "cluster": cluster}},
		"users":    []object{{"name": name, "user": user}},
		"contexts": []object{{"name": name, "context": object{"cluster": name, "user": name}}},
	})
	if err != nil {
		return err
	}
	return disk.Write(path, content, mode)
}
