package server

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/drover-rke2/drover/e2e/standin/agent"
	"github.com/drover-rke2/drover/e2e/standin/bootstrap"
	"github.com/drover-rke2/drover/e2e/standin/config"
	"github.com/drover-rke2/drover/e2e/standin/disk"
	"github.com/drover-rke2/drover/e2e/standin/kube"
	"github.com/drover-rke2/drover/e2e/standin/pods"
)

const defaultAuditPolicy = "/etc/rancher/rke2/audit-policy.yaml"

type flags = map[string]string

// startControlPlane returns once the API server is ready. The other components are only started.
func (s *server) startControlPlane(ctx context.Context, reconciled <-chan struct{}) error {
	if err := s.startAPIServer(); err != nil {
		return err
	}
	<-reconciled
	if err := s.awaitAPI(ctx, func() {}); err != nil {
		return err
	}
	logrus.Info("Kube API server is now running")
	var err error
	if !s.Bool("disable-controller-manager") {
		err = s.applyComponent(pods.ControllerManager, "controller", "client-controller", flags{
			"allocate-node-cidrs":              "true",
			"cluster-cidr":                     config.Join(s.cluster.ClusterIPRanges),
			"service-cluster-ip-range":         config.Join(s.cluster.ServiceIPRanges),
			"cluster-signing-cert-file":        s.data.TLS("client-ca.nochain.crt"),
			"cluster-signing-key-file":         s.data.TLS("client-ca.key"),
			"configure-cloud-routes":           "false",
			"controllers":                      "*,tokencleaner,-service,-route,-cloud-node-lifecycle",
			"root-ca-file":                     s.data.TLS("server-ca.crt"),
			"service-account-private-key-file": s.data.TLS("service.current.key"),
			"terminated-pod-gc-threshold":      "1000",
			"use-service-account-credentials":  "true",
		})
	}
	if !s.Bool("disable-scheduler") {
		err = errors.Join(err, s.applyComponent(pods.Scheduler, "scheduler", "client-scheduler", flags{}))
	}
	return err
}

// memberFiles make the control plane's pods restart when the server becomes another etcd member.
func (s *server) memberFiles() []string {
	if s.datastore != embeddedEtcd {
		return nil
	}
	return []string{s.data.Etcd("name")}
}

func (s *server) applyComponent(name, kubeconfig, stem string, own flags) error {
	kubeconfig = s.data.Server("cred", kubeconfig+".kubeconfig")
	maps.Copy(own, flags{
		"kubeconfig": kubeconfig, "authentication-kubeconfig": kubeconfig, "authorization-kubeconfig": kubeconfig,
		"bind-address": "127.0.0.1", "profiling": "false",
		"tls-cert-file": s.data.TLS(name + "/" + name + ".crt"), "tls-private-key-file": s.data.TLS(name + "/" + name + ".key"),
	})
	files := append(s.memberFiles(), s.data.TLS("server-ca.crt"), s.data.TLS(stem+".crt"), s.data.TLS(stem+".key"))
	return s.apply(pods.Spec{Name: name, Args: config.ComponentArgs(own, s.List(name+"-arg")), Files: files})
}

func (s *server) apply(spec pods.Spec) error {
	logrus.Infof("Running %s %s", spec.Name, strings.Join(spec.Args, " "))
	return s.Pods.Apply(spec)
}

func (s *server) startAPIServer() error {
	issuer := "https://kubernetes.default.svc." + s.cluster.ClusterDomain
	defaults := flags{
		"admission-control-config-file":               cmp.Or(s.String("pod-security-admission-config-file"), agent.DefaultPodSecurity),
		"advertise-address":                           s.advertiseAddress(),
		"allow-privileged":                            "true",
		"anonymous-auth":                              "false",
		"api-audiences":                               issuer + ",rke2",
		"authorization-mode":                          "Node,RBAC",
		"client-ca-file":                              s.data.TLS("client-ca.crt"),
		"enable-bootstrap-token-auth":                 "true",
		"encryption-provider-config":                  s.data.Server(bootstrap.EncryptionFile),
		"encryption-provider-config-automatic-reload": "true",
		"etcd-servers":                                strings.Join(s.etcdEndpoints(), ","),
		"kubelet-certificate-authority":               s.data.TLS("server-ca.crt"),
		"kubelet-client-certificate":                  s.data.TLS("client-kube-apiserver.crt"),
		"kubelet-client-key":                          s.data.TLS("client-kube-apiserver.key"),
		"kubelet-preferred-address-types":             "InternalIP,ExternalIP,Hostname",
		"profiling":                                   "false",
		"proxy-client-cert-file":                      s.data.TLS("client-auth-proxy.crt"),
		"proxy-client-key-file":                       s.data.TLS("client-auth-proxy.key"),
		"requestheader-allowed-names":                 "system:auth-proxy",
		"requestheader-client-ca-file":                s.data.TLS("request-header-ca.crt"),
		"requestheader-extra-headers-prefix":          "X-Remote-Extra-",
		"requestheader-group-headers":                 "X-Remote-Group",
		"requestheader-username-headers":              "X-Remote-User",
		"service-account-issuer":                      issuer,
		"service-account-key-file":                    s.data.TLS("service.key"),
		"service-account-signing-key-file":            s.data.TLS("service.current.key"),
		"service-cluster-ip-range":                    config.Join(s.cluster.ServiceIPRanges),
		"service-node-port-range":                     s.String("service-node-port-range"),
		"tls-cert-file":                               s.data.TLS("serving-kube-apiserver.crt"),
		"tls-private-key-file":                        s.data.TLS("serving-kube-apiserver.key"),
	}
	defaults["etcd-cafile"], defaults["etcd-certfile"], defaults["etcd-keyfile"] = s.etcdFiles()
	maps.DeleteFunc(defaults, func(_, value string) bool { return value == "" })
	extra := append([]string{"enable-admission-plugins=NodeRestriction"}, s.List("kube-apiserver-arg")...)
	if argValue(extra, "authorization-config") != "" {
		delete(defaults, "authorization-mode")
	}
	if argValue(extra, "authentication-config") != "" {
		delete(defaults, "anonymous-auth")
	}
	if err := s.addAuditFlags(defaults); err != nil {
		return err
	}
	spec := pods.Spec{
		Name: pods.APIServer, Args: config.ComponentArgs(defaults, extra), Files: s.memberFiles(), Dirs: []string{s.data.Server()},
	}
	if spec.Unwatched = argValue(spec.Args, "audit-log-path"); filepath.IsAbs(spec.Unwatched) {
		spec.Dirs = append(spec.Dirs, filepath.Dir(spec.Unwatched))
	}
	return s.apply(spec)
}

func argValue(args []string, name string) (value string) {
	for _, arg := range args {
		if rest, ok := strings.CutPrefix(strings.TrimLeft(arg, "-"), name+"="); ok {
			value = rest
		}
	}
	return value
}

func (s *server) addAuditFlags(defaults flags) error {
	policy := s.String("audit-policy-file")
	if s.CIS() {
		policy = cmp.Or(policy, defaultAuditPolicy)
		defaults["service-account-extend-token-expiration"] = "false"
	}
	if policy == "" {
		return nil
	}
	maps.Copy(defaults, flags{
		"audit-policy-file": policy, "audit-log-path": s.data.Server("logs/audit.log"),
		"audit-log-maxage": "30", "audit-log-maxbackup": "10", "audit-log-maxsize": "100",
	})
	if disk.Exists(policy) {
		return nil
	}
	// So a mistyped path logs nothing, and says nothing.
	return agent.WriteYAML(policy, kube.Object{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": []kube.Object{{"level": "None"}}})
}
