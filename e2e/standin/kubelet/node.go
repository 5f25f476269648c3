package kubelet

import (
	"context"
	"fmt"
	"log"
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/drover-rke2/drover/e2e/internal/wake"
)

const (
	leaseSeconds   = 40
	leaseInterval  = leaseSeconds * time.Second / 4
	reportInterval = 5 * time.Minute
)

// register creates the Node. One that exists keeps its labels and taints, and one that is deleted later stays deleted.
func (k *kubelet) register(ctx context.Context) error {
	if !*k.config.RegisterNode {
		return nil
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: k.name,
			Labels: map[string]string{
				corev1.LabelHostname: k.name, corev1.LabelOSStable: k.info.OperatingSystem, corev1.LabelArchStable: k.info.Architecture,
				"beta.kubernetes.io/os": k.info.OperatingSystem, "beta.kubernetes.io/arch": k.info.Architecture,
			},
			Annotations: map[string]string{"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
		},
		Spec: corev1.NodeSpec{ProviderID: k.config.ProviderID, Taints: slices.Clone(k.config.RegisterWithTaints)},
	}
	maps.Copy(node.Labels, k.labels)
	if k.cloudProvider == "external" {
		node.Spec.Taints = append(node.Spec.Taints,
			corev1.Taint{Key: "node.cloudprovider.kubernetes.io/uninitialized", Value: "true", Effect: corev1.TaintEffectNoSchedule})
	}
	k.describe(&node.Status, networkReady(), metav1.Now())
	if _, err := k.core.Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("unable to register node with API server: %w", err)
	}
	log.Printf("Successfully registered node %s", k.name)
	return nil
}

func (k *kubelet) syncNode(ctx context.Context, node *corev1.Node) error {
	updated := node.DeepCopy()
	k.describe(&updated.Status, networkReady(), metav1.Now())
	if equality.Semantic.DeepEqual(node.Status, updated.Status) {
		return nil
	}
	_, err := k.core.Nodes().UpdateStatus(ctx, updated, metav1.UpdateOptions{})
	return err
}

// describe sets the kubelet's part of a Node's status, and leaves other writers' conditions alone.
func (k *kubelet) describe(status *corev1.NodeStatus, networkReady bool, now metav1.Time) {
	status.NodeInfo, status.Capacity, status.Allocatable = k.info, k.capacity, k.allocatable
	status.DaemonEndpoints.KubeletEndpoint.Port = k.config.Port
	if k.cloudProvider == "" || len(status.Addresses) == 0 {
		status.Addresses = nil
		for _, address := range k.addresses {
			status.Addresses = append(status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: address})
		}
		status.Addresses = append(status.Addresses, corev1.NodeAddress{Type: corev1.NodeHostName, Address: k.name})
	}
	ready := corev1.NodeCondition{
		Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", Message: "kubelet is posting ready status",
	}
	if !networkReady {
		ready.Status, ready.Reason = corev1.ConditionFalse, "KubeletNotReady"
		ready.Message = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady message:cni plugin not initialized"
	}
	for _, want := range []corev1.NodeCondition{
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory",
			Message: "kubelet has sufficient memory available"},
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure",
			Message: "kubelet has no disk pressure"},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID",
			Message: "kubelet has sufficient PID available"},
		ready,
	} {
		want.LastHeartbeatTime, want.LastTransitionTime = now, now
		switch at := slices.IndexFunc(status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == want.Type }); {
		case at < 0:
			status.Conditions = append(status.Conditions, want)
		case status.Conditions[at].Status != want.Status:
			status.Conditions[at] = want
		case now.Sub(status.Conditions[at].LastHeartbeatTime.Time) >= reportInterval:
			status.Conditions[at].LastHeartbeatTime = now
		}
	}
}

func (k *kubelet) renewLease(ctx context.Context) {
	var lease *coordinationv1.Lease
	renew := timed(func(ctx context.Context) (err error) {
		lease, err = k.renewed(ctx, lease)
		return err
	})
	for pause := time.Duration(0); wake.Sleep(ctx, pause); {
		pause = leaseInterval
		if err := renew(ctx); err != nil {
			log.Printf("Failed to update lease: %v", err)
			lease, pause = nil, hostInterval
			if apierrors.ReasonForError(err) == metav1.StatusReasonUnknown {
				k.connections.CloseAll() // the server at their other end may have lost power
			}
		}
	}
}

func (k *kubelet) renewed(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	spec := coordinationv1.LeaseSpec{
		HolderIdentity: &k.name, LeaseDurationSeconds: new(int32(leaseSeconds)), RenewTime: new(metav1.NowMicro()),
	}
	var err error
	if lease == nil {
		lease, err = k.leases.Get(ctx, k.name, metav1.GetOptions{})
	}
	if err == nil {
		lease.Spec = spec
		return k.leases.Update(ctx, lease, metav1.UpdateOptions{})
	} else if !apierrors.IsNotFound(err) {
		return nil, err
	}
	node, err := k.core.Nodes().Get(ctx, k.name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	meta := metav1.ObjectMeta{Name: k.name, OwnerReferences: ownedBy(node)}
	return k.leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: meta, Spec: spec}, metav1.CreateOptions{})
}

func ownedBy(node *corev1.Node) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID, Controller: new(true)}}
}
