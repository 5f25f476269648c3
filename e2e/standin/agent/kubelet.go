package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/drover-rke2/drover/e2e/standin/config"
	"github.com/drover-rke2/drover/e2e/standin/kube"
	"github.com/drover-rke2/drover/e2e/standin/pods"
	"github.com/drover-rke2/drover/e2e/standin/poll"
)

// Shutdown is a reason to end that newer releases log as an error, and yet exit 0 for.
type Shutdown struct{ Reason error }

func (s Shutdown) Error() string { return s.Reason.Error() }

// StartKubelet stages the runtime and keeps the kubelet running. Static pods start only while it does.
func (n *Node) StartKubelet(ctx context.Context, cluster config.Cluster) error {
	if (cluster.ClusterIPRanges[0].IP.To4() == nil) != (n.IPs[0].To4() == nil) || len(cluster.ClusterIPRanges) > len(n.IPs) {
		return fmt.Errorf("cluster-cidr: %v and node-ip: %v, must share the same IP version (IPv4, IPv6 or dual-stack)",
			cluster.ClusterIPRanges, n.IPs)
	}
	if err := n.configureRegistries(); err != nil {
		return err
	}
	n.Pods.Registry = cluster.SystemDefaultRegistry
	if err := n.pullRuntime(); err != nil {
		return Shutdown{err}
	}
	data := n.Data()
	err := errors.Join(n.Pods.Stage(), n.writeKubeletDefaults(cluster), os.MkdirAll(data.Agent("logs"), 0o750), n.Pods.Remove(pods.KubeProxy))
	if err != nil {
		return err
	}
	if !cluster.DisableKubeProxy {
		flags := map[string]string{
			"cluster-cidr": config.Join(cluster.ClusterIPRanges), "hostname-override": n.Name,
			"kubeconfig": data.Agent("kubeproxy.kubeconfig"), "proxy-mode": "iptables",
		}
		if log := n.String("log"); log != "" {
			flags["log_file"] = log
		}
		if err := n.Pods.Apply(pods.Spec{Name: pods.KubeProxy, Args: config.ComponentArgs(flags, n.List("kube-proxy-arg"))}); err != nil {
			return err
		}
	}
	defaults := map[string]string{
		"config-dir": data.Agent("etc/kubelet.conf.d"), "kubeconfig": data.Agent("kubelet.kubeconfig"),
		"hostname-override": n.Name, "node-ip": config.Join(n.IPs), "node-labels": strings.Join(n.List("node-label"), ","),
	}
	if taints := n.List("node-taint"); len(taints) > 0 {
		defaults["register-with-taints"] = strings.Join(taints, ",")
	}
	args := config.ComponentArgs(defaults, n.List("kubelet-arg"))
	logrus.Infof("Running kubelet %s", strings.Join(args, " "))
	go func() {
		// The kubelet's death signal is tied to the thread that started it.
		runtime.LockOSThread()
		for live := true; live; live = poll.Sleep(ctx, 5*time.Second) {
			if err := n.runKubelet(ctx, args); ctx.Err() == nil {
				logrus.Errorf("Kubelet exited: %v", err)
			}
		}
	}()
	return nil
}

// pullRuntime finds every registry but those under .invalid.
func (n *Node) pullRuntime() error {
	image := cmp.Or(n.String("runtime-image"), cmp.Or(n.Pods.Registry, "index.docker.io")+"/rancher/rke2-runtime:"+n.Release.Tag())
	logrus.Infof("Pulling runtime image %s", image)
	if registry, _, _ := strings.Cut(image, "/"); strings.HasSuffix(registry, ".invalid") {
		return fmt.Errorf(`failed to get runtime image %s: Get "https://%s/v2/": dial tcp: lookup %[2]s: no such host`, image, registry)
	}
	return nil
}

func (n *Node) writeKubeletDefaults(cluster config.Cluster) error {
	data := n.Data()
	return WriteYAML(data.Agent("etc/kubelet.conf.d/00-rke2-defaults.conf"), kube.Object{
		"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
		"authentication": kube.Object{
			"anonymous": kube.Object{"enabled": false},
			"x509":      kube.Object{"clientCAFile": data.Agent("client-ca.crt")},
		},
		"clusterDNS": cluster.ClusterDNSs, "clusterDomain": cluster.ClusterDomain,
		"evictionHard":          kube.Object{"imagefs.available": "5%", "nodefs.available": "5%"},
		"failSwapOn":            false,
		"protectKernelDefaults": n.CIS() || n.Bool("protect-kernel-defaults"),
		"resolvConf":            cmp.Or(n.String("resolv-conf"), "/etc/resolv.conf"),
		"serializeImagePulls":   false,
		"staticPodPath":         n.Pods.Dir(),
		"tlsCertFile":           data.Agent("serving-kubelet.crt"), "tlsPrivateKeyFile": data.Agent("serving-kubelet.key"),
	})
}

func (n *Node) runKubelet(ctx context.Context, args []string) error {
	log, err := os.OpenFile(n.Data().Agent("logs/kubelet.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	kubelet := exec.CommandContext(ctx, cmp.Or(n.String("kubelet-path"), n.Data().Path("bin/kubelet")), args...)
	kubelet.Env = append(os.Environ(), "LAB_KUBELET_VERSION="+n.Release.Version)
	kubelet.Stdout, kubelet.Stderr, kubelet.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	go func() {
		if kubeletIsUp(ctx) {
			n.Pods.Supervise(ctx)
		}
	}()
	return kubelet.Run()
}

// kubeletIsUp waits for the kubelet's health port, which opens once its settings are accepted. The port can be
// moved or closed, so a kubelet that merely stays alive counts too.
func kubeletIsUp(ctx context.Context) bool {
	for deadline := time.Now().Add(10 * time.Second); poll.Sleep(ctx, 25*time.Millisecond); {
		conn, err := net.Dial("tcp", "127.0.0.1:10248")
		if err == nil {
			conn.Close()
		}
		if err == nil || time.Now().After(deadline) {
			return true
		}
	}
	return false
}
