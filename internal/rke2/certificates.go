package rke2

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
)

// CertificateService is a name that RKE2's certificate command takes.
type CertificateService struct {
	Name string
	// Files are its certificates, below the data folder. The supervisor's own has none: it lives in a Secret, and renews itself.
	Files []string
	// Agent says that agents have it too.
	Agent bool
}

// EtcdService is the service without whose certificates the members cannot talk.
const EtcdService = "etcd"

var CertificateServices = []CertificateService{
	{Name: "admin", Files: []string{"server/tls/client-admin.crt"}},
	{Name: "api-server", Files: []string{"server/tls/client-kube-apiserver.crt", "server/tls/serving-kube-apiserver.crt"}},
	{Name: "auth-proxy", Files: []string{"server/tls/client-auth-proxy.crt"}},
	{Name: "cloud-controller", Files: []string{"server/tls/client-rke2-cloud-controller.crt"}},
	{Name: "controller-manager", Files: []string{
		"server/tls/client-controller.crt", "server/tls/kube-controller-manager/kube-controller-manager.crt",
	}},
	{Name: EtcdService, Files: []string{
		"server/tls/etcd/client.crt", "server/tls/etcd/server-client.crt", "server/tls/etcd/peer-server-client.crt",
	}},
	{Name: "kube-proxy", Files: []string{"agent/client-kube-proxy.crt"}, Agent: true},
	{Name: "kubelet", Files: []string{"agent/client-kubelet.crt", "agent/serving-kubelet.crt"}, Agent: true},
	{Name: "rke2-controller", Files: []string{"agent/client-rke2-controller.crt"}, Agent: true},
	{Name: "rke2-server"},
	{Name: "scheduler", Files: []string{"server/tls/client-scheduler.crt", "server/tls/kube-scheduler/kube-scheduler.crt"}},
	{Name: "supervisor", Files: []string{"server/tls/client-supervisor.crt"}},
}

// Authorities are the cluster's CAs, which no rotation of a service touches.
var Authorities = CertificateService{Name: "certificate-authority", Files: []string{
	"server/tls/server-ca.crt", "server/tls/client-ca.crt", "server/tls/request-header-ca.crt", "server/tls/etcd/server-ca.crt",
	"server/tls/etcd/peer-ca.crt",
}}

func CertificateServiceNames() []string {
	return pick.Map(CertificateServices, func(service CertificateService) string { return service.Name })
}

// CheckCertificateServices refuses a name that RKE2 would, which it does only once the unit has been stopped.
func CheckCertificateServices(names []string) error {
	for _, name := range names {
		if known := CertificateServiceNames(); !slices.Contains(known, name) {
			return fmt.Errorf("RKE2 rotates no service %q; it has %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}

// CertificateServicesOf returns those of the named services, or of all, that a node of this role has.
func CertificateServicesOf(role Role, names []string) []string {
	var has []string
	for _, service := range CertificateServices {
		if (role.Server() || service.Agent) && (len(names) == 0 || slices.Contains(names, service.Name)) {
			has = append(has, service.Name)
		}
	}
	return has
}
