package charts

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/util/keyutil"

	"github.com/drover-rke2/drover/e2e/internal/cache"
)

const patience = 5 * time.Minute

// api is a kube-apiserver on loopback, with RKE2's admission settings for CIS. It keeps only namespaces and CRDs:
// all else is a dry run, so that one server can judge many clusters at once.
type api struct {
	client *dynamic.DynamicClient
	mapper meta.RESTMapper
	// kinds are the built-in ones, as Helm's capabilities spell them.
	kinds []string
	kept  memo[string]
}

func startAPI(t *testing.T, program string) *api {
	dir, token := t.TempDir(), rand.Text()
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "key"), key, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "tokens"), []byte(token+",admin,admin,system:masters\n"), 0o600))
	ports := freePorts(t, 3)
	etcd, peer := "http://127.0.0.1:"+ports[0], "http://127.0.0.1:"+ports[1]
	start(t, dir, absolute(t, "../../bin/lab.d/etcd"), "--unsafe-no-fsync", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	log := start(t, dir, program, "--etcd-servers="+etcd, "--bind-address=127.0.0.1", "--secure-port="+ports[2], "--cert-dir=.",
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--token-auth-file=tokens", "--authorization-mode=RBAC",
		"--service-account-issuer=charts", "--service-account-key-file=key", "--service-account-signing-key-file=key",
		"--service-cluster-ip-range=10.233.0.0/18,fd85:ee78:d8a6:8607::1000/116", "--allow-privileged",
		"--admission-control-config-file="+absolute(t, "testdata/admission.yaml"),
		"--disable-admission-plugins=ServiceAccount", // a dry run leaves no account for a Pod to find
		"--enable-priority-and-fairness=false", "--request-timeout="+patience.String())

	config := &rest.Config{
		Host: "https://127.0.0.1:" + ports[2], BearerToken: token, QPS: -1, Timeout: patience, WarningHandler: rest.NoWarnings{},
		TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(dir, "apiserver.crt")},
	}
	var server *discovery.DiscoveryClient
	if wait.PollUntilContextTimeout(t.Context(), time.Second/4, patience, false, func(ctx context.Context) (bool, error) {
		if server, err = discovery.NewDiscoveryClientForConfig(config); err == nil {
			err = server.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
		}
		return err == nil, nil
	}) != nil {
		text, _ := os.ReadFile(log)
		t.Fatalf("the API server is not ready: %v\n%s", err, text)
	}
	groups, err := restmapper.GetAPIGroupResources(server)
	must(t, err)
	a := &api{client: dynamic.NewForConfigOrDie(config), mapper: restmapper.NewDiscoveryRESTMapper(groups)}
	for _, group := range groups {
		for _, version := range group.Group.Versions {
			for _, resource := range group.VersionedResources[version.Version] {
				a.kinds = append(a.kinds, version.GroupVersion+"/"+resource.Kind)
			}
		}
	}
	return a
}

func freePorts(t *testing.T, n int) (ports []string) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer listener.Close()
		ports = append(ports, fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports
}

// start runs a program until the test ends, and returns the path of its log.
func start(t *testing.T, dir, program string, args ...string) string {
	log, err := os.Create(filepath.Join(dir, filepath.Base(program)+".log"))
	must(t, err)
	defer log.Close()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = dir, log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return log.Name()
}

// try is a server-side apply as a dry run, which refuses unknown fields too. definition is the CRD of an object that is not built in.
func (a *api) try(content tree, namespace string, definition *object) error {
	o := (&unstructured.Unstructured{Object: content}).DeepCopy()
	dropNulls(o.Object)
	kind := o.GroupVersionKind()
	if kind.Kind == "Installation" {
		// Some of RKE2's Calico charts set these themselves. The CRD lacks them, which for Helm 3 is only a warning.
		unstructured.RemoveNestedField(o.Object, "spec", "backend")
		unstructured.RemoveNestedField(o.Object, "spec", "natOutgoing")
	}
	var resource schema.GroupVersionResource
	var namespaced bool
	if definition != nil {
		group, err := a.define(*definition, kind.Version)
		if err != nil {
			return err
		}
		resource = schema.GroupVersionResource{Group: group, Version: kind.Version, Resource: definition.text("spec", "names", "plural")}
		namespaced = definition.text("spec", "scope") == "Namespaced"
		o.SetAPIVersion(resource.GroupVersion().String())
	} else {
		mapping, err := a.mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if err != nil {
			return err
		}
		resource, namespaced = mapping.Resource, mapping.Scope == meta.RESTScopeNamespace
	}
	if !namespaced {
		namespace = ""
	}
	o.SetNamespace(namespace)
	return retry(func(ctx context.Context) error {
		_, err := a.client.Resource(resource).Namespace(namespace).
			Apply(ctx, o.GetName(), o, metav1.ApplyOptions{FieldManager: "helm", Force: true, DryRun: []string{metav1.DryRunAll}})
		return err
	}, apierrors.IsTimeout)
}

// retry asks again after an error that passes. On a busy machine, a large CRD can take longer than the server allows a request.
func retry(ask func(context.Context) error, passes func(error) bool) (err error) {
	_ = wait.PollUntilContextTimeout(context.Background(), time.Second/10, patience, true, func(ctx context.Context) (bool, error) {
		err = ask(ctx)
		return !passes(err), nil
	})
	return err
}

// dropNulls does what the server does for Helm 3, which creates objects and does not apply them.
func dropNulls(content tree) {
	for key, value := range content {
		if below, isMap := value.(tree); isMap {
			dropNulls(below)
		} else if value == nil {
			delete(content, key)
		}
	}
}

// define installs a CRD in a group of its own, so that those of all releases can stand side by side.
func (a *api) define(definition object, version string) (string, error) {
	group := "v" + cache.Key(definition.source) + "." + definition.text("spec", "group")
	plural := definition.text("spec", "names", "plural")
	return a.kept.get(group+"/"+version, func() (string, error) {
		crd := definition.DeepCopy()
		crd.SetName(plural + "." + group)
		spec := crd.Object["spec"].(tree)
		spec["group"] = group
		delete(spec, "conversion") // no webhook runs
		if err := a.create(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"},
			crd); err != nil {
			return "", err
		}
		served := a.client.Resource(schema.GroupVersionResource{Group: group, Version: version, Resource: plural})
		return group, retry(func(ctx context.Context) error {
			_, err := served.List(ctx, metav1.ListOptions{})
			return err
		}, func(err error) bool { return err != nil })
	})
}

// namespace makes one with these labels. Those with labels get a name of their own, since clusters differ in them.
func (a *api) namespace(name string, labels map[string]string) (string, error) {
	if len(labels) > 0 {
		name += "-" + cache.Key(fmt.Sprint(labels))
	}
	return a.kept.get(name, func() (string, error) {
		o := &unstructured.Unstructured{Object: tree{"apiVersion": "v1", "kind": "Namespace"}}
		o.SetName(name)
		o.SetLabels(labels)
		return name, a.create(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, o)
	})
}

func (a *api) create(resource schema.GroupVersionResource, o *unstructured.Unstructured) error {
	err := retry(func(ctx context.Context) error {
		_, err := a.client.Resource(resource).Create(ctx, o, metav1.CreateOptions{})
		return err
	}, apierrors.IsTimeout)
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
