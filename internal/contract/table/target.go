package table

import "slices"

// Sink is a place that takes settings by key.
type Sink string

// The sinks. An argument list is named by its key in config.yaml, and a chart by its own name.
const (
	Config  Sink = "config.yaml"
	Kubelet Sink = "kubelet drop-in"
	KubeVIP Sink = "kube-vip environment"

	APIServerArgs         Sink = "kube-apiserver-arg"
	ControllerManagerArgs Sink = "kube-controller-manager-arg"
	SchedulerArgs         Sink = "kube-scheduler-arg"
	KubeProxyArgs         Sink = "kube-proxy-arg"
	KubeletArgs           Sink = "kubelet-arg"
	EtcdArgs              Sink = "etcd-arg"

	CalicoChart        Sink = "rke2-calico"
	CanalChart         Sink = "rke2-canal"
	CiliumChart        Sink = "rke2-cilium"
	FlannelChart       Sink = "rke2-flannel"
	MultusChart        Sink = "rke2-multus"
	CoreDNSChart       Sink = "rke2-coredns"
	IngressChart       Sink = "rke2-ingress-nginx"
	MetricsServerChart Sink = "rke2-metrics-server"
	VSphereCPIChart    Sink = "rancher-vsphere-cpi"
	VSphereCSIChart    Sink = "rancher-vsphere-csi"
)

var ArgumentSinks = []Sink{APIServerArgs, ControllerManagerArgs, SchedulerArgs, KubeProxyArgs, KubeletArgs, EtcdArgs}

// ChartSinks are the packaged charts that take values.
var ChartSinks = []Sink{
	CalicoChart, CanalChart, CiliumChart, FlannelChart, MultusChart,
	CoreDNSChart, IngressChart, MetricsServerChart, VSphereCPIChart, VSphereCSIChart,
}

// IsTree reports whether dots in a key of the sink separate levels.
func (s Sink) IsTree() bool {
	return s == Kubelet || slices.Contains(ChartSinks, s) || slices.Contains(catalogueSinks, s)
}

// Target is one key of a sink. In a chart or the kubelet drop-in, dots separate the levels.
type Target struct {
	Sink Sink
	Key  string
}

func (t Target) String() string { return string(t.Sink) + ": " + t.Key }

func (s Sink) target(key string) Target { return Target{s, key} }

var (
	config     = Config.target
	kubelet    = Kubelet.target
	vip        = KubeVIP.target
	api        = APIServerArgs.target
	manager    = ControllerManagerArgs.target
	scheduler  = SchedulerArgs.target
	proxy      = KubeProxyArgs.target
	kubeletArg = KubeletArgs.target
	etcd       = EtcdArgs.target
	calico     = CalicoChart.target
	cilium     = CiliumChart.target
	flannel    = FlannelChart.target
	coredns    = CoreDNSChart.target
	ingress    = IngressChart.target
	metrics    = MetricsServerChart.target
)

func felix(key string) Target { return calico("felixConfiguration." + key) }
