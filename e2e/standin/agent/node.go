// Package agent is the part of RKE2 that every node runs: it gets certificates from a supervisor, and runs the kubelet.
package agent

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"strings"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/sirupsen/logrus"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"sigs.k8s.io/yaml"

	"github.com/drover-rke2/drover/e2e/internal/catalog"
	"github.com/drover-rke2/drover/e2e/standin/config"
	"github.com/drover-rke2/drover/e2e/standin/disk"
	"github.com/drover-rke2/drover/e2e/standin/kube"
	"github.com/drover-rke2/drover/e2e/standin/pods"
)

// DefaultPodSecurity is rewritten at each start, unless another file is configured.
const DefaultPodSecurity = "/etc/rancher/rke2/rke2-pss.yaml"

// Node is this host.
type Node struct {
	config.Values
	Release catalog.Release
	Pods    *pods.Runtime
	// Role is the subcommand: server or agent.
	Role string
	Name string
	// IPs has at least one address.
	IPs, ExternalIPs []net.IP
}

// NewNode checks the host against the settings, and finds its name and addresses.
func NewNode(role string, settings config.Values, release catalog.Release) (_ *Node, err error) {
	n := &Node{Values: settings, Release: release, Role: role, Pods: pods.New(settings, release)}
	if os.Geteuid() != 0 {
		return nil, fmt.Errorf("%s requires additional privilege: not running as root", role)
	}
	if err := errors.Join(n.checkCloudProvider(), n.checkProfile()); err != nil {
		return nil, err
	}
	if err := n.writePodSecurity(); err != nil {
		return nil, err
	}
	hostname, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	n.Name = strings.ToLower(cmp.Or(n.String("node-name"), hostname))
	if n.Bool("with-node-id") {
		id, err := disk.Keep("/etc/rancher/node/id", disk.RandomHex(8))
		if err != nil {
			return nil, err
		}
		n.Name += "-" + id
	}
	n.Pods.Node = n.Name
	if n.ExternalIPs, err = n.Addresses("node-external-ip"); err != nil {
		return nil, err
	}
	if n.IPs, err = n.Addresses("node-ip"); err != nil || len(n.IPs) > 0 {
		return n, err
	}
	ip, err := utilnet.ChooseHostInterface()
	n.IPs = []net.IP{ip}
	return n, err
}

func (n *Node) checkCloudProvider() error {
	name, file := n.String("cloud-provider-name"), n.String("cloud-provider-config")
	switch {
	case name+file != "" && n.IsSet("node-external-ip"):
		return errors.New("can't set node-external-ip while using cloud provider")
	case name == "" && file != "":
		return errors.New("--cloud-provider-config requires --cloud-provider-name to be provided")
	}
	return nil
}

// CIS reports whether the node runs under that profile.
func (n *Node) CIS() bool { return n.String("profile") == "cis" }

func (n *Node) checkProfile() error {
	switch n.String("profile") {
	case "":
		logrus.Warn("not running in CIS mode")
		return nil
	case "cis":
		if err := checkKernel(); err != nil {
			return err
		}
		if n.IsSet("protect-kernel-defaults") && !n.Bool("protect-kernel-defaults") {
			return errors.New("--protect-kernel-defaults must be true when using --profile=cis")
		}
	case "etcd":
	default:
		return errors.New("invalid value provided for --profile flag")
	}
	_, noUser := user.Lookup("etcd")
	_, noGroup := user.LookupGroup("etcd")
	if err := errors.Join(noUser, noGroup); err != nil && n.Role == "server" {
		return fmt.Errorf("missing required: %w", err)
	}
	return nil
}

func checkKernel() (err error) {
	for key, want := range map[string]string{
		"vm.overcommit_memory": "1", "vm.panic_on_oom": "0", "kernel.panic": "10", "kernel.panic_on_oops": "1",
	} {
		if got, _ := disk.Text("/proc/sys/" + strings.ReplaceAll(key, ".", "/")); got != want {
			err = errors.Join(err, fmt.Errorf("invalid kernel parameter value %s=%s - expected %s", key, got, want))
		}
	}
	return err
}

func (n *Node) writePodSecurity() error {
	if n.String("pod-security-admission-config-file") != "" {
		return nil
	}
	defaults, exempt := kube.Object{"enforce": "privileged"}, []string{}
	if n.CIS() {
		defaults = kube.Object{"enforce": "restricted", "audit": "restricted", "warn": "restricted"}
		exempt = []string{"kube-system", "compliance-operator-system", "tigera-operator"}
	}
	return WriteYAML(DefaultPodSecurity, kube.Object{
		"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration",
		"plugins": []kube.Object{{"name": "PodSecurity", "configuration": kube.Object{
			"apiVersion": "pod-security.admission.config.k8s.io/v1", "kind": "PodSecurityConfiguration",
			"defaults": defaults, "exemptions": kube.Object{"namespaces": exempt},
		}}},
	})
}

// WriteYAML writes a component's config file.
func WriteYAML(path string, value kube.Object) error {
	content, err := yaml.Marshal(value)
	if err != nil {
		return err
	}
	return disk.Write(path, content, 0o600)
}

// NotifyReady tells systemd that the unit has started.
func NotifyReady(message string) error {
	logrus.Info(message)
	_, err := daemon.SdNotify(true, daemon.SdNotifyReady)
	return err
}
