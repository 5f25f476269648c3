package snapshot

import (
	"encoding/json"
	"net"
	"net/url"
	"slices"
	"strings"

	"go.etcd.io/bbolt"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/drover-rke2/drover/internal/rke2"
)

// each gives visit the objects below those prefixes: typed, or as JSON where client-go lacks the type.
// An object that the API server stored encrypted is passed over.
func (s *Snapshot) each(visit func(object any), prefixes ...string) {
	_ = s.db.View(func(tx *bbolt.Tx) error { // fails only once the snapshot is closed
		history := tx.Bucket([]byte("key"))
		for _, prefix := range prefixes {
			for _, key := range s.Keys(APIKeys + prefix) {
				at := s.live[key]
				value := field(history.Get(at[:]), valueField)
				if object, _, err := scheme.Codecs.UniversalDeserializer().Decode(value, nil, nil); err == nil {
					visit(object)
				} else if json.Valid(value) {
					visit(json.RawMessage(value))
				}
			}
		}
		return nil
	})
}

// ServerArgs returns what a server of the snapshot's cluster last started with, or nil.
func (s *Snapshot) ServerArgs() (args rke2.Config) {
	s.each(func(object any) {
		if node, ok := object.(*corev1.Node); ok && args == nil && describeNode(node.Name, node).Server {
			args = rke2.ParseNodeArgs(node.Annotations[rke2.NodeArgsAnnotation])
		}
	}, "minions/")
	return args
}

// Surroundings lists, sorted, the addresses, ranges and host names that the snapshot would lead a copy of its cluster to:
// nodes, members, shared endpoints, S3, pods, the Services' endpoints and webhooks.
func (s *Snapshot) Surroundings() []string {
	var found []string
	for _, member := range s.Members {
		found = append(found, member.PeerURLs...)
	}
	s.each(func(object any) { found = append(found, targetsOf(object)...) },
		"minions/", "services/", "endpointslices/", "validatingwebhookconfigurations/", "mutatingwebhookconfigurations/",
		"apiextensions.k8s.io/customresourcedefinitions/")
	for i, target := range found {
		if address, err := url.Parse(target); err == nil && strings.Contains(target, "://") {
			found[i] = address.Hostname()
		} else if host, _, err := net.SplitHostPort(target); err == nil {
			found[i] = host
		}
	}
	slices.Sort(found)
	return slices.DeleteFunc(slices.Compact(found), func(target string) bool { return target == "" })
}

func targetsOf(object any) (targets []string) {
	webhook := func(config admissionv1.WebhookClientConfig) {
		if config.URL != nil {
			targets = append(targets, *config.URL)
		}
	}
	switch object := object.(type) {
	case *corev1.Node:
		targets = slices.Concat(describeNode(object.Name, object).Addresses, object.Spec.PodCIDRs)
		args := rke2.ParseNodeArgs(object.Annotations[rke2.NodeArgsAnnotation])
		for _, key := range []string{
			"server", "tls-san", "node-ip", "node-external-ip", "advertise-address", "etcd-s3-endpoint", "cluster-cidr", "service-cidr",
		} {
			targets = append(targets, args.Words(key)...)
		}
	case *corev1.Service:
		targets = append([]string{object.Spec.ExternalName}, object.Spec.ExternalIPs...)
		for _, ingress := range object.Status.LoadBalancer.Ingress {
			targets = append(targets, ingress.IP, ingress.Hostname)
		}
	case *corev1.Endpoints: //nolint:staticcheck // clusters still hold them
		for _, subset := range object.Subsets {
			for _, address := range slices.Concat(subset.Addresses, subset.NotReadyAddresses) {
				targets = append(targets, address.IP)
			}
		}
	case *discoveryv1.EndpointSlice:
		for _, endpoint := range object.Endpoints {
			targets = append(targets, endpoint.Addresses...)
		}
	case *admissionv1.ValidatingWebhookConfiguration:
		for _, hook := range object.Webhooks {
			webhook(hook.ClientConfig)
		}
	case *admissionv1.MutatingWebhookConfiguration:
		for _, hook := range object.Webhooks {
			webhook(hook.ClientConfig)
		}
	case json.RawMessage:
		// A definition is stored as v1beta1, whose layout differs from v1's.
		var definition struct {
			Spec struct {
				Conversion struct {
					WebhookClientConfig admissionv1.WebhookClientConfig
					Webhook             struct {
						ClientConfig admissionv1.WebhookClientConfig
					}
				}
			}
		}
		if json.Unmarshal(object, &definition) == nil {
			webhook(definition.Spec.Conversion.WebhookClientConfig)
			webhook(definition.Spec.Conversion.Webhook.ClientConfig)
		}
	}
	return targets
}
