// Package kubelet stands in for the kubelet. It takes the real one's flags and files, and keeps a Node and its Pods
// in the API as the real one would, but runs no container.
package kubelet

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"net"
	"reflect"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/connrotation"

	"github.com/drover-rke2/drover/e2e/internal/wake"
)

const (
	requestTimeout = 10 * time.Second
	hostInterval   = 2 * time.Second
)

type kubelet struct {
	*settings
	info                  corev1.NodeSystemInfo
	capacity, allocatable corev1.ResourceList

	core        coreclient.CoreV1Interface
	leases      coordinationclient.LeaseInterface
	connections *connrotation.Dialer
	changed     wake.Signal
}

// Run is the kubelet of an RKE2 version, until ctx ends.
func Run(ctx context.Context, version string, args []string) error {
	if len(args) == 1 && args[0] == "--version" {
		fmt.Println("Kubernetes", version)
		return nil
	}
	s, err := loadSettings(args)
	if err != nil {
		return err
	}
	s.name = strings.ToLower(cmp.Or(s.name, readLine("/proc/sys/kernel/hostname")))
	k := &kubelet{settings: s, info: systemInfo(version), changed: wake.New()}
	if err := k.start(); err != nil {
		return fmt.Errorf("failed to run Kubelet: %w", err)
	}
	log.Printf("Started kubelet %s as node %s", version, k.name)
	report := func(err error) { log.Print(err) }

	registered, done := context.WithCancel(ctx)
	defer done()
	wake.New().Loop(registered, timed(func(ctx context.Context) error {
		err := k.register(ctx)
		if err == nil {
			done()
		}
		return err
	}), report)

	go k.renewLease(ctx)
	go k.followHost(ctx)
	go k.changed.Follow(ctx, k.core.Nodes(), metav1.ListOptions{FieldSelector: "metadata.name=" + k.name})
	go k.changed.Follow(ctx, k.core.Pods(""), k.ownPods())
	k.changed.Loop(ctx, timed(k.sync), report)
	return nil
}

func (k *kubelet) start() (err error) {
	if err := checkHost(&k.config); err != nil {
		return err
	}
	if k.capacity, k.allocatable, err = resources(&k.config); err != nil {
		return err
	}
	if err := k.connect(); err != nil {
		return err
	}
	return k.serve()
}

func (k *kubelet) connect() error {
	config, err := clientcmd.BuildConfigFromFlags("", k.kubeconfig)
	if err != nil {
		return fmt.Errorf("invalid kubeconfig: %w", err)
	}
	k.connections = connrotation.NewDialer((&net.Dialer{Timeout: requestTimeout}).DialContext)
	config.Dial, config.QPS, config.ContentType = k.connections.DialContext, -1, runtime.ContentTypeProtobuf
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	if k.core, err = coreclient.NewForConfigAndClient(config, client); err != nil {
		return err
	}
	coordination, err := coordinationclient.NewForConfigAndClient(config, client)
	if err != nil {
		return err
	}
	k.leases = coordination.Leases(corev1.NamespaceNodeLease)
	return nil
}

func timed(do func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		return do(ctx)
	}
}

// followHost asks for a pass when what the kubelet reports of the host has changed, or the last report is old.
func (k *kubelet) followHost(ctx context.Context) {
	var last []any
	for wake.Sleep(ctx, hostInterval) {
		now := []any{networkReady(), staticPods(k.config.StaticPodPath), time.Now().Truncate(reportInterval).Unix()}
		if !reflect.DeepEqual(now, last) {
			k.changed.Raise()
		}
		last = now
	}
}
