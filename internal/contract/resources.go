package contract

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// amounts holds quantities by the name of their resource.
type amounts = map[string]string

// chartResources holds what the packaged charts request and limit by themselves, by chart and key.
var chartResources = map[string]struct{ requests, limits amounts }{
	"rke2-canal calico.resources":                         {requests: amounts{"cpu": "250m"}},
	"rke2-cilium cni.resources":                           {cpuMemory("100m", "10Mi"), cpuMemory("1", "1Gi")},
	"rke2-cilium encryption.ztunnel.resources":            {requests: cpuMemory("200m", "512Mi")},
	"rke2-cilium nodeinit.resources":                      {requests: cpuMemory("100m", "100Mi")},
	"rke2-coredns resources":                              {cpuMemory("100m", "128Mi"), cpuMemory("100m", "128Mi")},
	"rke2-coredns autoscaler.resources":                   {cpuMemory("25m", "16Mi"), cpuMemory("100m", "64Mi")},
	"rke2-coredns nodelocal.resources":                    {requests: cpuMemory("25m", "5Mi")},
	"rke2-flannel flannel.resources":                      {requests: cpuMemory("100m", "50Mi")},
	"rke2-ingress-nginx controller.resources":             {requests: cpuMemory("100m", "90Mi")},
	"rke2-metrics-server resources":                       {requests: cpuMemory("100m", "200Mi")},
	"rke2-metrics-server addonResizer.resources":          {cpuMemory("40m", "25Mi"), cpuMemory("40m", "25Mi")},
	"rke2-multus pod.resources.multus":                    {cpuMemory("250m", "128Mi"), cpuMemory("2", "1Gi")},
	"rke2-multus pod.resources.dynamicNetworksController": {requests: cpuMemory("100m", "50Mi")},
}

func cpuMemory(cpu, memory string) amounts { return amounts{"cpu": cpu, "memory": memory} }

// above reports whether both are quantities, and the request exceeds the limit. Kubernetes rejects such a pod.
func above(request, limit string) bool {
	asked, requestErr := resource.ParseQuantity(request)
	most, limitErr := resource.ParseQuantity(limit)
	return requestErr == nil && limitErr == nil && asked.Cmp(most) > 0
}

// fitResources returns a copy of a chart's values at key in which the chart's own request or limit gives way to the user's.
// Where the user gives both, it reports the request's key.
func fitResources(chart, key string, data any, refuse func(key, reason string)) any {
	below := func(name string) string { return strings.TrimPrefix(key+"."+name, ".") }
	switch data := data.(type) {
	case []tree:
		items := make([]any, len(data))
		for i, item := range data {
			items[i] = item
		}
		return fitResources(chart, key, items, refuse)
	case []any:
		items := slices.Clone(data)
		for i, item := range data {
			items[i] = fitResources(chart, below(strconv.Itoa(i)), item, refuse)
		}
		return items
	case tree:
		fitted := maps.Clone(data)
		for _, name := range slices.Sorted(maps.Keys(data)) {
			fitted[name] = fitResources(chart, below(name), data[name], refuse)
		}
		own := chartResources[chart+" "+key]
		for _, kind := range []string{"cpu", "memory", "ephemeral-storage"} {
			request, requestGiven := amountIn(data, "requests", kind, own.requests)
			limit, limitGiven := amountIn(data, "limits", kind, own.limits)
			switch {
			case !above(request, limit):
			case requestGiven && limitGiven:
				refuse(below("requests."+kind), "the request of "+request+" is above its limit of "+limit)
			case requestGiven:
				fitted = merged(fitted, tree{"limits": tree{kind: request}})
			default:
				fitted = merged(fitted, tree{"requests": tree{kind: limit}})
			}
		}
		return fitted
	}
	return data
}

// amountIn follows Helm, where a null takes the chart's own value away.
func amountIn(resources tree, side, kind string, own amounts) (amount string, given bool) {
	level, named := resources[side]
	fields, _ := level.(tree)
	if value, has := fields[kind]; has || named && level == nil {
		return flagText(value), true
	}
	return own[kind], false
}

const fitAdvice = "Lower the request, or raise the limit."

// fitStaticPods does the same for RKE2's static pods, which the kubelet would never start. They have no limits of their own.
func (r *reader) fitStaticPods(node *spec.Node) {
	const requestsKey, limitsKey = "control-plane-resource-requests", "control-plane-resource-limits"
	refuse := func(key, reason, instead string) {
		r.t.findings.add(Finding{
			Severity: Refusal, Origin: r.t.rawOrigin(key, []string{r.host}), Hosts: []string{r.host}, Reason: key + ": " + reason, Instead: instead,
		})
	}
	read := func(key string) amounts {
		found := amounts{}
		for _, item := range node.Config.Words(key) {
			name, amount, _ := strings.Cut(item, "=")
			if _, err := resource.ParseQuantity(amount); err != nil {
				refuse(key, strconv.Quote(item)+" gives no quantity", "Write it as in kube-apiserver-memory=2Gi.")
			}
			found[name] = amount
		}
		return found
	}
	requests, limits := read(requestsKey), read(limitsKey)
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		if request, given := requests[name]; above(request, limits[name]) {
			refuse(requestsKey, name+"="+request+" is above its limit of "+limits[name], fitAdvice)
		} else if !given && above(rke2.StaticPodRequests[name], limits[name]) {
			node.Config[requestsKey] = append(slices.Clip(node.Config.List(requestsKey)), name+"="+limits[name])
		}
	}
}
