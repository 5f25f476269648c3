package action

import (
	"context"
	"io"
	"io/fs"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/etcd"
	"github.com/drover-rke2/drover/internal/kube"
)

// Host is what actions use of a *remote.Host.
type Host interface {
	etcd.Host
	Stream(ctx context.Context, script string, line func(string)) error
	Upload(ctx context.Context, path string, mode fs.FileMode, r io.Reader, size int64) error
	Download(ctx context.Context, path string, w io.Writer) error
}

// API is what actions use of a *kube.Client.
type API interface {
	serverAPI
	nodeAPI
	removalAPI
	addonAPI
	systemAPI
	probeAPI
	drillAPI
}

type systemAPI interface {
	System(ctx context.Context) (*kube.System, error)
	ChartBehind(ctx context.Context, chart, config addon.Object) error
	Trouble(ctx context.Context, w kube.Workload) error
}

type probeAPI interface {
	StartProbes(ctx context.Context, run kube.ProbeRun) (service string, err error)
	Probes(ctx context.Context, run kube.ProbeRun) (map[string]kube.Probe, error)
	Instruct(ctx context.Context, pod, instructions string) error
	DeleteProbes(ctx context.Context) error
	ProbeImage(ctx context.Context) (string, error)
	IngressAddresses(ctx context.Context, w kube.Workload) (map[string]string, error)
}

type serverAPI interface {
	Ready(ctx context.Context, host string) error
	Datastore(ctx context.Context) (kube.Datastore, error)
	Decrypts(ctx context.Context, host, node string) error
	ReplaceSupervisorCertificate(ctx context.Context, reissue kube.Reissue) error
	ReadAllSecrets(ctx context.Context) error
	KeepCharts(ctx context.Context) (replaced map[string]string, err error)
}

type nodeAPI interface {
	Nodes(ctx context.Context) (map[string]kube.Node, error)
	Node(ctx context.Context, name string) (kube.Node, error)
	Heartbeat(ctx context.Context, name string) (time.Time, error)
	SystemPodsReady(ctx context.Context, node, selector string) error
	ApplyMarks(ctx context.Context, name string, marks kube.Marks) error
	Cordon(ctx context.Context, name, operation string) error
	Uncordon(ctx context.Context, name, operation string) error
	Drain(ctx context.Context, d kube.Drain, say func(string)) error
	LeftoverVolumes(ctx context.Context, node string) ([]string, error)
}

type removalAPI interface {
	AskMemberRemoval(ctx context.Context, node, member string) error
	ReleaseLeadership(ctx context.Context, hostname string) error
	DeleteNode(ctx context.Context, name string) error
	ForgetNode(ctx context.Context, name string) error
	DeletePassword(ctx context.Context, node string) error
	DeletePasswordFromBefore(ctx context.Context, node string, since time.Time) error
}

type addonAPI interface {
	Ledger(ctx context.Context) (addon.Ledger, error)
	Enter(ctx context.Context, name string, entry *addon.Entry) error
	ReadAddons(ctx context.Context, ledger addon.Ledger, deliveries ...addon.Delivery) (*addon.State, error)
	ManifestProblem(ctx context.Context, file, checksum string) error
	Get(ctx context.Context, ref addon.Ref) (addon.Object, error)
	Apply(ctx context.Context, wanted, previous, live addon.Object, dryRun bool) (addon.Object, error)
	Delete(ctx context.Context, ref addon.Ref, version string) error
	Disown(ctx context.Context, live addon.Object) error
	Abandon(ctx context.Context, chart addon.Object) error
	HelmJob(ctx context.Context, namespace, name string) (kube.HelmJob, error)
	WithLog(ctx context.Context, job kube.HelmJob, problem error) error
	Release(ctx context.Context, chart addon.Object) (kube.Release, error)
	ReopenRelease(ctx context.Context, chart addon.Object) error
	ReleaseWorkloads(ctx context.Context, chart addon.Object) ([]addon.Object, error)
}

type drillAPI interface {
	PutMarker(ctx context.Context, name string) error
	HasMarker(ctx context.Context, name string) (bool, error)
	DeleteMarkers(ctx context.Context) error
	CountAt(ctx context.Context, resource schema.GroupVersionResource, revision int64) (int, error)
}
