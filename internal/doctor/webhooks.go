package doctor

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

// Webhook is an admission webhook that fails closed, and is called through a Service.
type Webhook struct {
	// Kind and Configuration name the object that holds it.
	Kind, Configuration, Name string
	Created                   time.Time
	Service                   Name
	Resources                 []string
	// Served says that its Service has a ready endpoint.
	Served bool
}

// webhookConfiguration is what the validating and the mutating kind share.
type webhookConfiguration struct {
	Metadata metav1.ObjectMeta
	Webhooks []struct {
		Name, FailurePolicy string
		ClientConfig        struct{ Service *Name }
		Rules               []struct{ Resources []string }
	}
}

func (g *gatherer) listWebhooks(ctx context.Context, o *Objects) {
	list := func(kind string, hooks *[]*Webhook) func(context.Context) error {
		return each(g.api.Read, nil, func(c *webhookConfiguration) {
			for _, h := range c.Webhooks {
				if h.FailurePolicy == "Ignore" || h.ClientConfig.Service == nil || len(h.Rules) == 0 {
					continue
				}
				hook := &Webhook{
					Kind: kind, Configuration: c.Metadata.Name, Name: h.Name, Created: c.Metadata.CreationTimestamp.Time, Service: *h.ClientConfig.Service,
				}
				for _, rule := range h.Rules {
					hook.Resources = pick.Add(hook.Resources, rule.Resources...)
				}
				*hooks = append(*hooks, hook)
			}
		}, "/apis/admissionregistration.k8s.io/v1/"+strings.ToLower(kind)+"s")
	}
	var validating, mutating []*Webhook
	if !g.tryAll(ctx, reads{list("ValidatingWebhookConfiguration", &validating), list("MutatingWebhookConfiguration", &mutating)}) {
		return
	}
	hooks := slices.Concat(validating, mutating)
	var names []string
	for _, hook := range hooks {
		names = pick.Add(names, hook.Service.Name)
	}
	query := url.Values{"labelSelector": {discoveryv1.LabelServiceName + " in (" + strings.Join(names, ",") + ")"}}
	if len(hooks) > 0 && g.try(ctx, each(g.api.Read, query, func(slice *discoveryv1.EndpointSlice) {
		ready := slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) })
		for _, hook := range hooks {
			hook.Served = hook.Served || ready && hook.Service == Name{slice.Namespace, slice.Labels[discoveryv1.LabelServiceName]}
		}
	}, "/apis/discovery.k8s.io/v1/endpointslices")) {
		o.Webhooks = hooks
	}
}

func (e *exam) checkWebhooks() {
	for _, hook := range e.Objects.Webhooks {
		subject, state := hook.Kind+" "+hook.Configuration, "has no ready endpoint"
		switch service := pick.First(e.Objects.Services, func(s *Service) bool { return s.Name == hook.Service }); {
		case service == nil:
			state = "does not exist"
		case hook.Served || service.Spec.Type == "ExternalName":
			continue
		case e.young(hook.Created) && slices.ContainsFunc(e.Objects.Workloads, func(w *Workload) bool {
			return w.Namespace == hook.Service.Namespace && e.young(w.Created) && w.Ready < w.Wanted
		}):
			e.note("the webhook %s is new, and its Pods are not ready yet", hook.Name)
			continue
		}
		f := e.add(Finding{
			Code: WebhookDown, Subject: subject, Cause: "a webhook that fails closed has nothing to answer it, so the API refuses what it covers",
			Remedy: "Bring its Pods back. If they are gone for good, or the webhook blocks those very Pods, save and delete the configuration.",
			Next:   kubectl("", "get", strings.ToLower(hook.Kind), hook.Configuration, "-o", "yaml"),
		})
		if len(f.Evidence) < mostEvidence {
			f.Evidence = append(f.Evidence,
				fmt.Sprintf("%s, for %s: the Service %s %s", hook.Name, words.List(hook.Resources), hook.Service, state))
		}
	}
}
