package action

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/kube"
)

// fakeAPI logs each call as its name and arguments. One without an answer succeeds with the zero value.
type fakeAPI struct{ *answers }

func ask[T any](f fakeAPI, words ...any) (value T, err error) {
	call := strings.TrimSpace(fmt.Sprintln(words...))
	f.w.note(call)
	_, answer := f.find(call)
	if err, failed := answer.(error); failed || answer == nil {
		return value, err
	}
	return answer.(T), nil
}

func (f fakeAPI) do(words ...any) error {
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

func (f fakeAPI) Ready(_ context.Context, host string) error {
	return f.do("Ready", host)
}

func (f fakeAPI) Datastore(_ context.Context) (kube.Datastore, error) {
	return ask[kube.Datastore](f, "Datastore")
}

func (f fakeAPI) Decrypts(_ context.Context, host, node string) error {
	return f.do("Decrypts", host, node)
}

func (f fakeAPI) ReadAllSecrets(_ context.Context) error {
	return f.do("ReadAllSecrets")
}

func (f fakeAPI) Nodes(_ context.Context) (map[string]kube.Node, error) {
	return ask[map[string]kube.Node](f, "Nodes")
}

func (f fakeAPI) Node(_ context.Context, name string) (kube.Node, error) {
	return ask[kube.Node](f, "Node", name)
}

func (f fakeAPI) Heartbeat(_ context.Context, name string) (time.Time, error) {
	return ask[time.Time](f, "Heartbeat", name)
}

func (f fakeAPI) SystemPodsReady(_ context.Context, node, selector string) error {
	return f.do("SystemPodsReady", node, selector)
}

func (f fakeAPI) ApplyMarks(_ context.Context, name string, _ kube.Marks) error {
	return f.do("ApplyMarks", name)
}

func (f fakeAPI) Cordon(_ context.Context, name, operation string) error {
	return f.do("Cordon", name, operation)
}

func (f fakeAPI) Uncordon(_ context.Context, name, operation string) error {
	return f.do("Uncordon", name, operation)
}

func (f fakeAPI) Drain(_ context.Context, d kube.Drain, _ func(string)) error {
	return f.do("Drain", d.Node, map[bool]string{false: "evict", true: "delete"}[d.Delete], d.GracePeriod)
}

func (f fakeAPI) LeftoverVolumes(_ context.Context, node string) ([]string, error) {
	return ask[[]string](f, "LeftoverVolumes", node)
}

func (f fakeAPI) AskMemberRemoval(_ context.Context, node, member string) error {
	return f.do("AskMemberRemoval", node, member)
}

func (f fakeAPI) ReleaseLeadership(_ context.Context, hostname string) error {
	return f.do("ReleaseLeadership", hostname)
}

func (f fakeAPI) DeleteNode(_ context.Context, name string) error {
	return f.do("DeleteNode", name)
}

func (f fakeAPI) ForgetNode(_ context.Context, name string) error {
	return f.do("ForgetNode", name)
}

func (f fakeAPI) DeletePassword(_ context.Context, node string) error {
	return f.do("DeletePassword", node)
}

func (f fakeAPI) DeletePasswordFromBefore(_ context.Context, node string, since time.Time) error {
	return f.do("DeletePasswordFromBefore", node, since.Unix())
}

func (f fakeAPI) Ledger(_ context.Context) (addon.Ledger, error) {
	return ask[addon.Ledger](f, "Ledger")
}

func (f fakeAPI) Enter(_ context.Context, name string, entry *addon.Entry) error {
	return f.do("Enter", name, entryText(entry))
}

func (f fakeAPI) ReadAddons(_ context.Context, _ addon.Ledger, _ ...addon.Delivery) (*addon.State, error) {
	return ask[*addon.State](f, "ReadAddons")
}

func (f fakeAPI) ManifestProblem(_ context.Context, file, _ string) error {
	return f.do("ManifestProblem", file)
}

func (f fakeAPI) Get(_ context.Context, ref addon.Ref) (addon.Object, error) {
	return ask[addon.Object](f, "Get", ref)
}

func (f fakeAPI) Apply(_ context.Context, wanted, _, _ addon.Object, _ bool) (addon.Object, error) {
	return ask[addon.Object](f, "Apply", wanted.Ref())
}

func (f fakeAPI) Delete(_ context.Context, ref addon.Ref, _ string) error {
	return f.do("Delete", ref)
}

func (f fakeAPI) Disown(_ context.Context, live addon.Object) error {
	return f.do("Disown", live.Ref())
}

func (f fakeAPI) Abandon(_ context.Context, chart addon.Object) error {
	return f.do("Abandon", chart.Ref())
}

func (f fakeAPI) HelmJob(_ context.Context, namespace, name string) (kube.HelmJob, error) {
	return ask[kube.HelmJob](f, "HelmJob", namespace, name)
}

func (f fakeAPI) WithLog(_ context.Context, _ kube.HelmJob, problem error) error {
	return problem
}

func (f fakeAPI) Release(_ context.Context, chart addon.Object) (kube.Release, error) {
	return ask[kube.Release](f, "ReadRelease", chart.Ref())
}

func (f fakeAPI) ReopenRelease(_ context.Context, chart addon.Object) error {
	return f.do("ReopenRelease", chart.Ref())
}

func (f fakeAPI) ReleaseWorkloads(_ context.Context, chart addon.Object) ([]addon.Object, error) {
	return ask[[]addon.Object](f, "ReleaseWorkloads", chart.Ref())
}

func (f fakeAPI) PutMarker(_ context.Context, name string) error {
	return f.do("PutMarker", name)
}

func (f fakeAPI) HasMarker(_ context.Context, name string) (bool, error) {
	return ask[bool](f, "HasMarker", name)
}

func (f fakeAPI) DeleteMarkers(_ context.Context) error {
	return f.do("DeleteMarkers")
}

func (f fakeAPI) CountAt(_ context.Context, resource schema.GroupVersionResource, revision int64) (int, error) {
	return ask[int](f, "CountAt", resource.Resource, revision)
}

func (f fakeAPI) System(context.Context) (*kube.System, error) {
	system, err := ask[kube.System](f, "System")
	return &system, err
}

func (f fakeAPI) ChartBehind(_ context.Context, chart, _ addon.Object) error {
	return f.do("ChartBehind", chart.Ref().Name)
}

func (f fakeAPI) Trouble(_ context.Context, w kube.Workload) error { return f.do("Trouble", w.Name) }

func (f fakeAPI) StartProbes(_ context.Context, run kube.ProbeRun) (string, error) {
	return ask[string](f, "StartProbes", run.Nodes)
}

func (f fakeAPI) Probes(context.Context, kube.ProbeRun) (map[string]kube.Probe, error) {
	return ask[map[string]kube.Probe](f, "ReadProbes")
}

func (f fakeAPI) Instruct(_ context.Context, pod, _ string) error { return f.do("Instruct", pod) }

func (f fakeAPI) DeleteProbes(context.Context) error { return f.do("DeleteProbes") }

func (f fakeAPI) ProbeImage(context.Context) (string, error) { return ask[string](f, "ProbeImage") }

func (f fakeAPI) IngressAddresses(_ context.Context, w kube.Workload) (map[string]string, error) {
	return ask[map[string]string](f, "IngressAddresses", w.Name)
}
