package kube

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

type Node struct {
	Name  string
	Ready bool
	// Reason says why the Node is not Ready.
	Reason   string
	Cordoned bool
	// Deleted says that only its finalizers hold it.
	Deleted bool
	// CordonedFor names drover's operation, and is empty for someone else's cordon.
	CordonedFor string
	// Maintenance says that it was drained on request, and may be switched off.
	Maintenance bool
	Version     rke2.Version
	Addresses   []string
	Labels      map[string]string
	Taints      []spec.Taint
	// OwnTaints are the key:effect pairs that drover applied, and so may remove.
	OwnTaints []string
	// OwnLabels are the keys that drover has noted as its own. WrittenLabels are those whose value it wrote, by the API server's account.
	OwnLabels, WrittenLabels []string
	// Args is the configuration that RKE2 last started with, or nil.
	Args rke2.Config
}

func (c *Client) Nodes(ctx context.Context) (map[string]Node, error) {
	list, err := c.typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the Nodes: %w", err)
	}
	nodes := make(map[string]Node, len(list.Items))
	for i := range list.Items {
		nodes[list.Items[i].Name] = summarize(&list.Items[i])
	}
	return nodes, nil
}

func (c *Client) Node(ctx context.Context, name string) (Node, error) {
	object, err := c.typed.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return Node{}, fmt.Errorf("get the Node: %w", err)
	}
	return summarize(object), nil
}

// NodePasswords returns the names of the nodes that the cluster keeps a password for. It reads no Secret's data.
func (c *Client) NodePasswords(ctx context.Context) (map[string]bool, error) {
	list, err := c.secrets(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list the node passwords: %w", err)
	}
	names := map[string]bool{}
	for _, secret := range list.Items {
		if name, found := strings.CutSuffix(secret.Name, rke2.NodePasswordSuffix); found {
			names[name] = true
		}
	}
	return names, nil
}

func summarize(object *corev1.Node) Node {
	node := Node{
		Name: object.Name, Reason: "its kubelet has not reported yet", Cordoned: object.Spec.Unschedulable, Labels: object.Labels,
		Maintenance: object.Spec.Unschedulable && object.Annotations[cordonAnnotation] == ForMaintenance,
		CordonedFor: cordonedFor(object), Deleted: object.DeletionTimestamp != nil,
		OwnTaints: strings.Fields(object.Annotations[ownTaintsAnnotation]),
		OwnLabels: strings.Fields(object.Annotations[ownLabelsAnnotation]), WrittenLabels: writtenLabels(object),
		Args: rke2.ParseNodeArgs(object.Annotations[rke2.NodeArgsAnnotation]),
	}
	node.Version, _ = rke2.ParseVersion(object.Status.NodeInfo.KubeletVersion) // zero until the kubelet reports
	for _, address := range object.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			node.Addresses = append(node.Addresses, address.Address)
		}
	}
	for _, taint := range object.Spec.Taints {
		node.Taints = append(node.Taints, specTaint(taint))
	}
	for _, condition := range object.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			if node.Ready, node.Reason = condition.Status == corev1.ConditionTrue, condition.Message; node.Ready {
				node.Reason = ""
			}
		}
	}
	return node
}

func specTaint(taint corev1.Taint) spec.Taint {
	return spec.Taint{Key: taint.Key, Value: taint.Value, Effect: string(taint.Effect)}
}

// Heartbeat returns when a node's kubelet last renewed its lease.
func (c *Client) Heartbeat(ctx context.Context, name string) (time.Time, error) {
	lease, err := c.typed.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, name, metav1.GetOptions{})
	if err != nil || lease.Spec.RenewTime == nil {
		return time.Time{}, err
	}
	return lease.Spec.RenewTime.Time, nil
}

// Datastore tells one cluster's data from another's, even under one CA.
type Datastore struct {
	UID     string
	Created time.Time
}

// Datastore reads the Namespace kube-system, which is as old as the data.
func (c *Client) Datastore(ctx context.Context) (Datastore, error) {
	system, err := c.typed.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return Datastore{}, fmt.Errorf("get the Namespace kube-system: %w", err)
	}
	return Datastore{string(system.UID), system.CreationTimestamp.Time}, nil
}

// Rejected reports whether the API refused a request for what it holds, so that trying again is of no use.
func Rejected(err error) bool { return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) }
