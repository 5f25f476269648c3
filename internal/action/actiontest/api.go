package actiontest

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/kube"
)

// API logs each call as its name and arguments. One without an answer succeeds with the zero value.
type API struct{ *answers }

func ask[T any](f API, words ...any) (value T, err error) {
	call := strings.TrimSpace(fmt.Sprintln(words...))
	f.log.Note(call)
	_, answer := f.find(call)
	if err, failed := answer.(error); failed || answer == nil {
		return value, err
	}
	return answer.(T), nil
}

func (f API) do(words ...any) error {
	_, err := ask[any](f, words...)
	return err
}

func entryText(entry *addon.Entry) string {
	switch {
	case entry == nil:
		return "gone"
	case entry.Checksum == "":
		return fmt.Sprint("pending ", entry.Objects)
	}
	return fmt.Sprint("done ", entry.Objects)
}

func (f API) Ready(_ context.Context, host string) error {
	return f.do("Ready", host)
}

func (f API) Datastore(_ context.Context) (kube.Datastore, error) {
	return ask[kube.Datastore](f, "Datastore")
}

func (f API) Decrypts(_ context.Context, host, node string) error {
	return f.do("Decrypts", host, node)
}

func (f API) ReadAllSecrets(_ context.Context) error {
	return f.do("ReadAllSecrets")
}

func (f API) ReplaceSupervisorCertificate(_ context.Context, _ kube.Reissue) error {
	return f.do("ReplaceSupervisorCertificate")
}

func (f API) KeepCharts(_ context.Context) (map[string]string, error) {
	return ask[map[string]string](f, "KeepCharts")
}

func (f API) Nodes(_ context.Context) (map[string]kube.Node, error) {
	return ask[map[string]kube.Node](f, "Nodes")
}

func (f API) Node(_ context.Context, name string) (kube.Node, error) {
	return ask[kube.Node](f, "Node", name)
}

func (f API) Heartbeat(_ context.Context, name string) (time.Time, error) {
	return ask[time.Time](f, "Heartbeat", name)
}

func (f API) SystemPodsReady(_ context.Context, node, selector string) error {
	return f.do("SystemPodsReady", node, selector)
}

func (f API) ApplyMarks(_ context.Context, name string, _ kube.Marks) error {
	return f.do("ApplyMarks", name)
}

func (f API) Cordon(_ context.Context, name, operation string) error {
	return f.do("Cordon", name, operation)
}

func (f API) Uncordon(_ context.Context, name, operation string) error {
	return f.do("Uncordon", name, operation)
}

func (f API) Drain(_ context.Context, d kube.Drain, _ func(string)) error {
	return f.do("Drain", d.Node, map[bool]string{false: "evict", true: "delete"}[d.Delete], d.GracePeriod)
}

func (f API) LeftoverVolumes(_ context.Context, node string) ([]string, error) {
	return ask[[]string](f, "LeftoverVolumes", node)
}

func (f API) AskMemberRemoval(_ context.Context, node, member string) error {
	return f.do("AskMemberRemoval", node, member)
}

func (f API) ReleaseLeadership(_ context.Context, hostname string) error {
	return f.do("ReleaseLeadership", hostname)
}

func (f API) DeleteNode(_ context.Context, name string) error {
	return f.do("DeleteNode", name)
}

func (f API) ForgetNode(_ context.Context, name string) error {
	return f.do("ForgetNode", name)
}

func (f API) DeletePassword(_ context.Context, node string) error {
	return f.do("DeletePassword", node)
}

func (f API) DeletePasswordFromBefore(_ context.Context, node string, since time.Time) error {
	return f.do("DeletePasswordFromBefore", node, since.Unix())
}

func (f API) Ledger(_ context.Context) (addon.Ledger, error) {
	return ask[addon.Ledger](f, "Ledger")
}

func (f API) Enter(_ context.Context, name string, entry *addon.Entry) error {
	return f.do("Enter", name, entryText(entry))
}

func (f API) ReadAddons(_ context.Context, _ addon.Ledger, _ ...addon.Delivery) (*addon.State, error) {
	return ask[*addon.State](f, "ReadAddons")
}

func (f API) ManifestProblem(_ context.Context, file, _ string) error {
	return f.do("ManifestProblem", file)
}

func (f API) Get(_ context.Context, ref addon.Ref) (addon.Object, error) {
	return ask[addon.Object](f, "Get", ref)
}

func (f API) Apply(_ context.Context, wanted, _, _ addon.Object, _ bool) (addon.Object, error) {
	return ask[addon.Object](f, "Apply", wanted.Ref())
}

func (f API) Delete(_ context.Context, ref addon.Ref, _ string) error {
	return f.do("Delete", ref)
}

func (f API) Disown(_ context.Context, live addon.Object) error {
	return f.do("Disown", live.Ref())
}

func (f API) Abandon(_ context.Context, chart addon.Object) error {
	return f.do("Abandon", chart.Ref())
}

func (f API) HelmJob(_ context.Context, namespace, name string) (kube.HelmJob, error) {
	return ask[kube.HelmJob](f, "HelmJob", namespace, name)
}

func (f API) WithLog(_ context.Context, _ kube.HelmJob, problem error) error {
	return problem
}

func (f API) Release(_ context.Context, chart addon.Object) (kube.Release, error) {
	return ask[kube.Release](f, "ReadRelease", chart.Ref())
}

func (f API) ReopenRelease(_ context.Context, chart addon.Object) error {
	return f.do("ReopenRelease", chart.Ref())
}

func (f API) ReleaseWorkloads(_ context.Context, chart addon.Object) ([]addon.Object, error) {
	return ask[[]addon.Object](f, "ReleaseWorkloads", chart.Ref())
}

func (f API) PutMarker(_ context.Context, name string) error {
	return f.do("PutMarker", name)
}

func (f API) HasMarker(_ context.Context, name string) (bool, error) {
	return ask[bool](f, "HasMarker", name)
}

func (f API) DeleteMarkers(_ context.Context) error {
	return f.do("DeleteMarkers")
}

func (f API) CountAt(_ context.Context, resource schema.GroupVersionResource, revision int64) (int, error) {
	return ask[int](f, "CountAt", resource.Resource, revision)
}

func (f API) System(context.Context) (*kube.System, error) {
	system, err := ask[kube.System](f, "System")
	return &system, err
}

func (f API) ChartBehind(_ context.Context, chart, _ addon.Object) error {
	return f.do("ChartBehind", chart.Ref().Name)
}

func (f API) Trouble(_ context.Context, w kube.Workload) error { return f.do("Trouble", w.Name) }

func (f API) StartProbes(_ context.Context, run kube.ProbeRun) (string, error) {
	return ask[string](f, "StartProbes", run.Nodes)
}

func (f API) Probes(context.Context, kube.ProbeRun) (map[string]kube.Probe, error) {
	return ask[map[string]kube.Probe](f, "ReadProbes")
}

func (f API) Instruct(_ context.Context, pod, _ string) error { return f.do("Instruct", pod) }

func (f API) DeleteProbes(context.Context) error { return f.do("DeleteProbes") }

func (f API) ProbeImage(context.Context) (string, error) { return ask[string](f, "ProbeImage") }

func (f API) IngressAddresses(_ context.Context, w kube.Workload) (map[string]string, error) {
	return ask[map[string]string](f, "IngressAddresses", w.Name)
}
