package kube

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/drover-rke2/drover/internal/cluster/identity"
	"github.com/drover-rke2/drover/internal/rke2"
)

// Export says how a server's admin kubeconfig is rewritten for use elsewhere.
type Export struct {
	ClusterName string
	// Endpoint is the host:port of the API.
	Endpoint string
}

func (e Export) user() string    { return "kubernetes-admin-" + e.ClusterName }
func (e Export) context() string { return e.user() + "@" + e.ClusterName }

// Render rewrites a server's kubeconfig, with Kubespray's names for the entries.
func (e Export) Render(serverKubeconfig []byte) ([]byte, error) {
	source, err := parseAdmin(serverKubeconfig)
	if err != nil {
		return nil, err
	}
	return clientcmd.Write(api.Config{
		Clusters:       map[string]*api.Cluster{e.ClusterName: {Server: "https://" + e.Endpoint, CertificateAuthorityData: source.ca}},
		AuthInfos:      map[string]*api.AuthInfo{e.user(): {ClientCertificateData: source.cert, ClientKeyData: source.key}},
		Contexts:       map[string]*api.Context{e.context(): {Cluster: e.ClusterName, AuthInfo: e.user()}},
		CurrentContext: e.context(),
	})
}

// Current reports whether an earlier export is as good as a new one would be. Each server has its own
// admin certificate, so the earlier one need only last about as long.
func (e Export) Current(exported, serverKubeconfig []byte) bool {
	const slack = 30 * 24 * time.Hour
	have, err := parseAdmin(exported)
	if err != nil {
		return false
	}
	source, err := parseAdmin(serverKubeconfig)
	return err == nil && have.context == e.context() && have.server == "https://"+e.Endpoint &&
		bytes.Equal(have.ca, source.ca) && !expiry(have.cert).Add(slack).Before(expiry(source.cert))
}

func expiry(certificate []byte) time.Time {
	return cmp.Or(rke2.FirstCertificate(certificate), &x509.Certificate{}).NotAfter
}

// KubeconfigIdentity is the cluster that a kubeconfig's current context trusts.
func KubeconfigIdentity(kubeconfig []byte) identity.Cluster {
	if have, err := parseAdmin(kubeconfig); err == nil {
		return identity.OfCA(have.ca)
	}
	return identity.Cluster{}
}

// IsExport reports whether a kubeconfig holds nothing but an earlier export of the same cluster as a new one.
func IsExport(earlier, exported []byte) bool {
	config, err := clientcmd.Load(earlier)
	return err == nil && len(config.Clusters) == 1 && len(config.AuthInfos) == 1 && len(config.Contexts) == 1 &&
		strings.HasPrefix(config.CurrentContext, Export{}.user()) && KubeconfigIdentity(earlier) == KubeconfigIdentity(exported)
}
