package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"

	"github.com/sourcegraph/conc"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
)

type reader func(ctx context.Context, path string, query url.Values) ([]byte, error)

// each reads a list page by page, from the first of the paths that is served.
func each[T any](read reader, query url.Values, take func(*T), paths ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		paged := url.Values{"limit": {pageSize}}
		maps.Copy(paged, query)
		for len(paths) > 0 {
			body, err := read(ctx, paths[0], paged)
			if err != nil {
				return err
			}
			if body == nil {
				paths = paths[1:]
				continue
			}
			var page struct {
				Metadata struct{ Continue string }
				Items    []*T
			}
			if err := json.Unmarshal(body, &page); err != nil {
				return fmt.Errorf("read %s: %w", paths[0], err)
			}
			for _, item := range page.Items {
				take(item)
			}
			if page.Metadata.Continue == "" {
				break
			}
			paged.Set("continue", page.Metadata.Continue)
		}
		return nil
	}
}

func into[T any](list *[]*T) func(*T) { return func(item *T) { *list = append(*list, item) } }

// intoAs keeps what project makes of each item.
func intoAs[T, P any](list *[]*P, project func(*T) *P) func(*T) {
	return func(item *T) { *list = append(*list, project(item)) }
}

// readObjects drops what it cannot read whole, since a missing list would pass for missing objects.
// An operator's lists fail by themselves, as when its conversion webhook is down, and then cost only its own rules.
func (g *gatherer) readObjects(ctx context.Context) {
	o, listed := &Objects{}, false
	var all conc.WaitGroup
	all.Go(func() { listed = g.listCore(ctx, o) })
	all.Go(func() { g.listWebhooks(ctx, o) })
	all.Go(func() { g.listCertManager(ctx, o) })
	all.Go(func() { g.listExternalSecrets(ctx, o) })
	if g.depth == ForBundle {
		secrets := each(g.api.Read, url.Values{"fieldSelector": {"type!=helm.sh/release.v1"}}, g.Scrubber.learnSecret, "/api/v1/secrets")
		all.Go(func() { g.SecretsLearnt = g.try(ctx, secrets) })
	}
	all.Wait()
	if listed && g.tryAll(ctx, g.targetReads(o)) && g.tryAll(ctx, append(g.podReads(o), g.accessReads(o)...)) {
		g.Objects = o
	}
}

func (g *gatherer) listCore(ctx context.Context, o *Objects) bool {
	read := g.api.Read
	var daemonSets, statefulSets []*Workload
	var missingKeys []*Event
	listed := g.tryAll(ctx, reads{
		each(read, nil, intoAs(&o.Workloads, fromDeployment), "/apis/apps/v1/deployments"),
		each(read, nil, intoAs(&daemonSets, fromDaemonSet), "/apis/apps/v1/daemonsets"),
		each(read, nil, intoAs(&statefulSets, fromStatefulSet), "/apis/apps/v1/statefulsets"),
		each(read, url.Values{"labelSelector": {"helmcharts.helm.cattle.io/chart"}}, intoAs(&o.Jobs, fromJob), "/apis/batch/v1/jobs"),
		each(read, url.Values{"fieldSelector": {"type=Warning"}}, intoAs(&o.Events, fromEvent), "/api/v1/events"),
		each(read, url.Values{"fieldSelector": {"type=Normal,reason=" + missingKeyReason}}, intoAs(&missingKeys, fromEvent), "/api/v1/events"),
		each(read, nil, into(&o.Addons), "/apis/k3s.cattle.io/v1/addons"),
		each(read, nil, into(&o.Charts), "/apis/helm.cattle.io/v1/helmcharts"),
		each(read, nil, intoAs(&o.Ingresses, fromIngress), "/apis/networking.k8s.io/v1/ingresses"),
		each(read, nil, intoAs(&o.IngressClasses, fromIngressClass), "/apis/networking.k8s.io/v1/ingressclasses"),
		each(read, nil, into(&o.Services), "/api/v1/services"),
		each(g.api.ReadNames, nil, into(&o.Secrets), "/api/v1/secrets"),
	})
	o.Workloads, o.Events = slices.Concat(o.Workloads, daemonSets, statefulSets), append(o.Events, missingKeys...)
	return listed
}

func (g *gatherer) listCertManager(ctx context.Context, o *Objects) {
	var certificates []*Certificate
	var issuers, clusterIssuers []*Issuer
	if g.tryAll(ctx, reads{
		each(g.api.Read, nil, into(&certificates), "/apis/cert-manager.io/v1/certificates"),
		each(g.api.Read, nil, into(&issuers), "/apis/cert-manager.io/v1/issuers"),
		each(g.api.Read, nil, into(&clusterIssuers), "/apis/cert-manager.io/v1/clusterissuers"),
		each(g.api.Read, nil, into(&o.Challenges), "/apis/acme.cert-manager.io/v1/challenges"),
	}) {
		o.Certificates, o.Issuers = certificates, slices.Concat(issuers, clusterIssuers)
	}
}

func (g *gatherer) listExternalSecrets(ctx context.Context, o *Objects) {
	paths := func(resource string) []string {
		return []string{"/apis/external-secrets.io/v1/" + resource, "/apis/external-secrets.io/v1beta1/" + resource}
	}
	var secrets []*ExternalSecret
	var stores, clusterStores []*Store
	if g.tryAll(ctx, reads{
		each(g.api.Read, nil, into(&secrets), paths("externalsecrets")...),
		each(g.api.Read, nil, intoAs(&stores, fromStore), paths("secretstores")...),
		each(g.api.Read, nil, intoAs(&clusterStores, fromStore), paths("clustersecretstores")...),
	}) {
		o.ExternalSecrets, o.Stores = secrets, slices.Concat(stores, clusterStores)
	}
}

// targetReads counts the keys of each ExternalSecret's Secret. The values go to the scrubber alone.
func (g *gatherer) targetReads(o *Objects) (all reads) {
	targets := map[*Secret]bool{}
	for _, es := range o.ExternalSecrets {
		if target := o.secret(es.target()); target != nil && !targets[target] {
			targets[target] = true
			all = append(all, func(ctx context.Context) error {
				body, err := g.api.Read(ctx, path.Join("/api/v1/namespaces", target.Namespace, "secrets", target.Name.Name), nil)
				var whole corev1.Secret
				if body != nil {
					err = json.Unmarshal(body, &whole)
				}
				g.Scrubber.learnSecret(&whole)
				values := slices.Collect(maps.Values(whole.Data))
				target.Keys, target.Filled = len(values), len(pick.Where(values, func(value []byte) bool { return len(value) > 0 }))
				return err
			})
		}
	}
	return all
}

// podReads reads the Pods of the add-ons and Helm jobs that are not done, and of the External Secrets controller.
func (g *gatherer) podReads(o *Objects) (all reads) {
	read := func(namespace, selector string, pods *[]*Pod, alwaysLog bool) {
		all = append(all, func(ctx context.Context) error {
			err := each(g.api.Read, url.Values{"labelSelector": {selector}}, intoAs(pods, fromPod),
				path.Join("/api/v1/namespaces", namespace, "pods"))(ctx)
			// The first few Pods' logs are enough, as they mostly say the same.
			logged := pick.Where(*pods, func(p *Pod) bool { return p.Node != "" && (alwaysLog || p.Failing) })
			for _, pod := range logged[:min(len(logged), 3)] {
				pod.Log = g.podLog(ctx, pod)
			}
			return err
		})
	}
	secretsAmiss := slices.ContainsFunc(o.ExternalSecrets, func(es *ExternalSecret) bool { return o.symptom(es) != "" })
	for _, w := range o.Workloads {
		alwaysLog := w.Controller != nil && (secretsAmiss || g.depth == ForBundle)
		if alwaysLog || (w.Ready < w.Wanted && (w.isCNI() || w.isDNS() || w.Controller != nil || o.isAddon(w))) {
			read(w.Namespace, w.Selector, &w.Pods, alwaysLog)
		}
	}
	for _, job := range o.Jobs {
		if !job.Complete {
			read(job.Namespace, batchv1.ControllerUidLabel+"="+job.UID, &job.Pods, false)
		}
	}
	return all
}

// podLog falls back on the node's own files, since the API server's way to a kubelet is often what is broken.
// A Pod that never started has no log, so a failure is no gap.
func (g *gatherer) podLog(ctx context.Context, pod *Pod) []string {
	viaAPI, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	log, _ := g.api.Read(viaAPI, path.Join("/api/v1/namespaces", pod.Namespace, "pods", pod.Name.Name, "log"),
		url.Values{"container": {pod.Container}, "tailLines": {strconv.Itoa(g.depth.logLines())}})
	if shell := g.shells[g.hostOfNode(pod.Node)]; len(log) == 0 && shell != nil {
		log, _ = shell.Run(ctx, podLogScript(pod, g.depth.logLines()))
	}
	return rke2.ContainerLines(string(log))
}

// accessReads reads what may stand between the controller and the ExternalSecrets that are amiss.
func (g *gatherer) accessReads(o *Objects) (all reads) {
	namespaces := map[string][]*Workload{}
	for _, es := range o.ExternalSecrets {
		if o.symptom(es) != "" {
			namespaces[es.Namespace] = o.controllersOf(es)
		}
	}
	if len(namespaces) == 0 {
		return nil
	}
	for namespace, controllers := range namespaces {
		all = append(all, func(ctx context.Context) error {
			for _, w := range controllers {
				if may, err := g.api.MayCreateSecrets(ctx, w.Namespace, w.Account, namespace); may || err != nil {
					return err
				}
			}
			if len(controllers) > 0 {
				g.mu.Lock()
				defer g.mu.Unlock()
				o.CannotCreateIn = append(o.CannotCreateIn, namespace)
			}
			return nil
		})
	}
	return append(all,
		each(g.api.ReadNames, nil, intoAs(&o.Accounts, fromAccount), "/api/v1/serviceaccounts"),
		each(g.api.Read, nil, o.takePolicy, "/apis/networking.k8s.io/v1/networkpolicies"))
}
