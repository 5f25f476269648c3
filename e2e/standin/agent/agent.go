package agent

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base32"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/drover-rke2/drover/e2e/standin/access"
	"github.com/drover-rke2/drover/e2e/standin/balancer"
	"github.com/drover-rke2/drover/e2e/standin/config"
	"github.com/drover-rke2/drover/e2e/standin/disk"
	"github.com/drover-rke2/drover/e2e/standin/kube"
	"github.com/drover-rke2/drover/e2e/standin/pki"
	"github.com/drover-rke2/drover/e2e/standin/poll"
)

// The headers with which a node names itself to a supervisor.
const (
	NameHeader     = "rke2-Node-Name"
	PasswordHeader = "rke2-Node-Password"
	IPHeader       = "rke2-Node-IP"
)

// The names of balancers, and of their state files.
const (
	SupervisorBalancer = "rke2-agent-load-balancer"
	APIBalancer        = "rke2-api-server-agent-load-balancer"
)

// Run is `rke2 agent`. It retries for ever rather than fail on a bad token or address.
func Run(ctx context.Context, n *Node) error {
	token, err := n.Secret("token")
	if err != nil {
		return err
	}
	if token == "" {
		return errors.New("--token is required")
	}
	if n.String("server") == "" {
		return errors.New("--server is required")
	}
	server, err := url.Parse(n.String("server"))
	if err != nil || server.Scheme != "https" {
		return fmt.Errorf("only https:// URLs are supported, invalid scheme: %s", n.String("server"))
	}
	logrus.Infof("Starting rke2 agent %s", n.Release.Version)
	access.WarnIfUnpinned(token)
	port := n.Int("lb-server-port")
	supervisors, err := balancer.Start(ctx, n.Data(), SupervisorBalancer, port, server.Host)
	if err != nil {
		return err
	}
	supervisor, cluster, err := n.Enroll(ctx, fmt.Sprintf("https://127.0.0.1:%d", port), token, port-1)
	if err != nil {
		return err
	}
	apiServers, err := balancer.Start(ctx, n.Data(), APIBalancer, port-1, net.JoinHostPort(server.Hostname(), "6443"))
	if err != nil {
		return err
	}
	if err := n.StartKubelet(ctx, cluster); err != nil {
		return err
	}
	controller, err := kube.New(n.login("client-rke2-controller", port-1))
	if err != nil {
		return err
	}
	update := func(addresses []string) {
		apiServers.Update(addresses)
		var same []string
		for _, address := range addresses {
			same = append(same, strings.TrimSuffix(address, ":6443")+":9345")
		}
		supervisors.Update(same)
	}
	err = poll.Until(ctx, "Failed to retrieve list of apiservers from server", func(ctx context.Context) error {
		var addresses []string
		err := supervisor.Get(ctx, "/v1-rke2/apiservers", &addresses)
		update(addresses)
		return err
	})
	if err != nil {
		return err
	}
	go controller.WatchAPIServers(ctx, update)
	if err := n.Annotate(ctx, port-1, apiServers.Shun); err != nil {
		return err
	}
	if err := NotifyReady("rke2 agent is up and running"); err != nil {
		return err
	}
	<-ctx.Done()
	return ctx.Err()
}

func (n *Node) login(stem string, apiPort int) pki.Login {
	return pki.Login{URL: fmt.Sprintf("https://127.0.0.1:%d", apiPort), CAFile: n.Data().Agent("server-ca.crt"), Stem: n.Data().Agent(stem)}
}

// Enroll gets the cluster's settings and fresh certificates from a supervisor, however long that takes.
func (n *Node) Enroll(
	ctx context.Context, server, token string, apiPort int,
) (supervisor *access.Client, cluster config.Cluster, err error) {
	err = poll.Until(ctx, "Failed to validate connection to cluster at "+server, func(ctx context.Context) (err error) {
		supervisor, err = access.Connect(ctx, server, token, "node")
		return err
	})
	if err != nil {
		return nil, cluster, err
	}
	password, err := disk.Keep(disk.NodePassword, disk.RandomHex(32)+"\n")
	if err != nil {
		return nil, cluster, err
	}
	supervisor.Header.Set(NameHeader, n.Name)
	supervisor.Header.Set(PasswordHeader, password)
	supervisor.Header.Set(IPHeader, config.Join(slices.Concat(n.IPs, n.ExternalIPs)))
	err = poll.Until(ctx, "Waiting to retrieve agent configuration; server is not ready", func(ctx context.Context) error {
		if err := supervisor.Get(ctx, "/v1-rke2/config", &cluster); err != nil {
			return fmt.Errorf("failed to retrieve configuration from server: %w", err)
		}
		return n.fetchCertificates(ctx, supervisor, apiPort)
	})
	return supervisor, cluster, err
}

func (n *Node) fetchCertificates(ctx context.Context, supervisor *access.Client, apiPort int) error {
	var clientCA []byte
	if err := supervisor.Get(ctx, "/v1-rke2/client-ca.crt", &clientCA); err != nil {
		return err
	}
	err := errors.Join(disk.Write(n.Data().Agent("server-ca.crt"), supervisor.CA, 0o600),
		disk.Write(n.Data().Agent("client-ca.crt"), clientCA, 0o600))
	if err != nil {
		return err
	}
	for _, leaf := range pki.NodeLeaves(n.Name, nil) {
		if err := n.fetchLeaf(ctx, supervisor, leaf.Stem); err != nil {
			return fmt.Errorf("%s.crt: %w", n.Data().Agent(leaf.Stem), err)
		}
		if leaf.Kubeconfig == "" {
			continue
		}
		if err := n.login(leaf.Stem, apiPort).WriteKubeconfig(n.Data().Agent(leaf.Kubeconfig + ".kubeconfig")); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) fetchLeaf(ctx context.Context, supervisor *access.Client, stem string) error {
	key, err := pki.Key(n.Data().Agent(stem + ".key"))
	if err != nil {
		return err
	}
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	if err != nil {
		return err
	}
	var signed []byte
	err = supervisor.Call(ctx, http.MethodPost, "/v1-rke2/"+stem+".crt", request, &signed)
	if refusal, ok := errors.AsType[*access.Refusal](err); ok && refusal.Code == http.StatusForbidden {
		return fmt.Errorf("Node password rejected, duplicate hostname or contents of '%s' may not match server node-passwd entry, "+
			"try enabling a unique node name with the --with-node-id flag", disk.NodePassword)
	}
	if err != nil {
		return err
	}
	return disk.Write(n.Data().Agent(stem+".crt"), signed, 0o600)
}

// Annotate waits for the kubelet to register, then records the running arguments on the Node and applies its labels again.
func (n *Node) Annotate(ctx context.Context, apiPort int, failed func()) error {
	api, err := kube.New(n.login("client-kubelet", apiPort))
	if err != nil {
		return err
	}
	variables := map[string]string{}
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "RKE2_") {
			if variables[name] = value; strings.HasSuffix(name, "TOKEN") || name == "RKE2_DATASTORE_ENDPOINT" {
				variables[name] = config.Stars
			}
		}
	}
	args, argsErr := json.Marshal(append([]string{n.Role}, n.Redacted()...))
	environment, err := json.Marshal(variables)
	if err := errors.Join(err, argsErr); err != nil {
		return err
	}
	hash := sha256.Sum256(slices.Concat(args, environment))
	annotations := kube.Object{
		"rke2.io/node-args": string(args), "rke2.io/node-env": string(environment),
		"rke2.io/node-config-hash": base32.StdEncoding.EncodeToString(hash[:]),
		"rke2.io/hostname":         n.Name, "rke2.io/internal-ip": config.Join(n.IPs),
	}
	if len(n.ExternalIPs) > 0 {
		annotations["rke2.io/external-ip"] = config.Join(n.ExternalIPs)
	}
	labels := kube.Object{}
	for _, label := range n.Split("node-label") {
		key, value, _ := strings.Cut(label, "=")
		labels[key] = value
	}
	defer n.warnOfExpiry(ctx, api)
	return poll.Until(ctx, "Unable to set annotations and labels on node "+n.Name, func(ctx context.Context) error {
		err := api.PatchNode(ctx, n.Name, kube.Object{"annotations": annotations, "labels": labels})
		if err != nil && !apierrors.IsNotFound(err) {
			failed()
		}
		return err
	})
}

// warnOfExpiry raises an event if any certificate here is near its end.
func (n *Node) warnOfExpiry(ctx context.Context, api *kube.Client) {
	stems, _ := pki.Stems(n.Data()) // only a service's name can be wrong
	reports := slices.DeleteFunc(pki.Check(stems), func(report pki.Report) bool { return report.Status == "OK" })
	if len(reports) == 0 {
		return
	}
	err := api.Create(ctx, "/api/v1/namespaces/default/events", kube.Object{
		"metadata": kube.Object{"generateName": n.Name + "-"}, "involvedObject": kube.Object{"kind": "Node", "name": n.Name},
		"type": "Warning", "reason": "CertificateExpirationWarning",
		"message": "Node certificates require attention - restart rke2 on this node to trigger automatic rotation: " + config.Join(reports),
	})
	if err != nil {
		logrus.Warnf("Failed to report expiring certificates: %v", err)
	}
}
