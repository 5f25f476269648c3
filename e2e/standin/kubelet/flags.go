package kubelet

import (
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	cliflag "k8s.io/component-base/cli/flag"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	kubeletapis "k8s.io/kubelet/pkg/apis"
)

// The real kubelet's flags that change nothing here. Any other unknown flag is fatal, as it is there.
const (
	ignoredSwitches = `anonymous-auth authentication-token-webhook cgroups-per-qos contention-profiling cpu-cfs-quota
enable-controller-attach-detach enable-debugging-handlers enable-server exit-on-lock-contention
experimental-allocatable-ignore-eviction fail-cgroupv1 kernel-memcg-notification local-storage-capacity-isolation
make-iptables-util-chains register-schedulable rotate-certificates rotate-server-certificates runonce seccomp-default
serialize-image-pulls`
	ignoredFlags = `allowed-unsafe-sysctls authentication-token-webhook-cache-ttl authorization-mode
authorization-webhook-cache-authorized-ttl authorization-webhook-cache-unauthorized-ttl bootstrap-kubeconfig cert-dir
cgroup-driver cgroup-root cloud-config cluster-dns cluster-domain container-log-max-files container-log-max-size
container-runtime-endpoint containerd cpu-cfs-quota-period cpu-manager-policy-options cpu-manager-reconcile-period
event-burst event-qps eviction-max-pod-grace-period eviction-minimum-reclaim eviction-pressure-transition-period
experimental-mounter-path feature-gates file-check-frequency hairpin-mode housekeeping-interval http-check-frequency
image-credential-provider-bin-dir image-credential-provider-config image-service-endpoint kube-api-burst
kube-api-content-type kube-api-qps kubelet-cgroups lock-file log-flush-frequency logging-format manifest-url
manifest-url-header max-open-files maximum-dead-containers maximum-dead-containers-per-container memory-manager-policy
minimum-container-ttl-duration minimum-image-ttl-duration node-status-max-images node-status-update-frequency
oom-score-adj pod-cidr pod-infra-container-image pod-max-pids pods-per-core qos-reserved read-only-port registry-burst
registry-qps reserved-memory resolv-conf root-dir runtime-cgroups runtime-request-timeout
streaming-connection-idle-timeout sync-frequency system-cgroups tls-cipher-suites tls-min-version
topology-manager-policy topology-manager-policy-options topology-manager-scope v vmodule volume-plugin-dir
volume-stats-agg-period`
)

// settings are the command line and the configuration files together.
type settings struct {
	config kubeletconfig.KubeletConfiguration

	kubeconfig, configFile, configDir string
	name, cloudProvider               string
	addresses                         []string
	labels                            map[string]string
}

// loadSettings reads the arguments twice: to find the files, and then to override them.
func loadSettings(args []string) (*settings, error) {
	located := &settings{config: defaultConfig()}
	if err := located.parse(args); err != nil {
		return nil, err
	}
	config, err := loadConfig(located.configFile, located.configDir)
	if err != nil {
		return nil, fmt.Errorf("failed to merge kubelet configs: %w", err)
	}
	s := &settings{config: config}
	if err := s.parse(args); err != nil {
		return nil, err
	}
	if err := s.validateFlags(); err != nil {
		return nil, fmt.Errorf("failed to validate kubelet flags: %w", err)
	}
	if err := validateConfig(&s.config); err != nil {
		return nil, fmt.Errorf("failed to validate kubelet configuration, error: %w", err)
	}
	return s, nil
}

func (s *settings) parse(args []string) error {
	c := &s.config
	flags := pflag.NewFlagSet("kubelet", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SetNormalizeFunc(cliflag.WordSepNormalizeFunc)
	for _, name := range strings.Fields(ignoredSwitches) {
		flags.Bool(name, false, "")
	}
	for _, name := range strings.Fields(ignoredFlags) {
		flags.String(name, "", "")
	}
	for name, target := range map[string]*string{
		"kubeconfig": &s.kubeconfig, "config": &s.configFile, "config-dir": &s.configDir, "hostname-override": &s.name,
		"cloud-provider": &s.cloudProvider, "provider-id": &c.ProviderID, "pod-manifest-path": &c.StaticPodPath,
		"address": &c.Address, "healthz-bind-address": &c.HealthzBindAddress, "client-ca-file": &c.Authentication.X509.ClientCAFile,
		"tls-cert-file": &c.TLSCertFile, "tls-private-key-file": &c.TLSPrivateKeyFile,
		"cpu-manager-policy": &c.CPUManagerPolicy, "reserved-cpus": &c.ReservedSystemCPUs,
		"kube-reserved-cgroup": &c.KubeReservedCgroup, "system-reserved-cgroup": &c.SystemReservedCgroup,
	} {
		flags.StringVar(target, name, *target, "")
	}
	for name, target := range map[string]*int32{
		"max-pods": &c.MaxPods, "port": &c.Port, "healthz-port": c.HealthzPort,
		"image-gc-high-threshold": c.ImageGCHighThresholdPercent, "image-gc-low-threshold": c.ImageGCLowThresholdPercent,
	} {
		flags.Int32Var(target, name, *target, "")
	}
	for name, target := range map[string]*bool{
		"fail-swap-on": c.FailSwapOn, "protect-kernel-defaults": &c.ProtectKernelDefaults, "register-node": c.RegisterNode,
	} {
		flags.BoolVar(target, name, *target, "")
	}
	for name, value := range map[string]pflag.Value{
		"node-labels":                cliflag.NewMapStringString(&s.labels),
		"kube-reserved":              cliflag.NewMapStringString(&c.KubeReserved),
		"system-reserved":            cliflag.NewMapStringString(&c.SystemReserved),
		"eviction-hard":              cliflag.NewLangleSeparatedMapStringString(&c.EvictionHard),
		"eviction-soft":              cliflag.NewLangleSeparatedMapStringString(&c.EvictionSoft),
		"eviction-soft-grace-period": cliflag.NewMapStringString(&c.EvictionSoftGracePeriod),
	} {
		flags.Var(value, name, "")
	}
	flags.StringSliceVar(&s.addresses, "node-ip", nil, "")
	flags.StringSliceVar(&c.EnforceNodeAllocatable, "enforce-node-allocatable", c.EnforceNodeAllocatable, "")
	flags.Func("register-with-taints", "", func(list string) (err error) {
		c.RegisterWithTaints, err = parseTaints(list)
		return err
	})
	if err := flags.Parse(args); err != nil {
		return fmt.Errorf("failed to parse kubelet flag: %w", err)
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unknown command %s", flags.Arg(0))
	}
	return nil
}

func parseTaints(list string) ([]corev1.Taint, error) {
	var taints []corev1.Taint
	for spec := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		pair, effect, _ := strings.Cut(spec, ":")
		key, value, _ := strings.Cut(pair, "=")
		taint := corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
		effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
		if !slices.Contains(effects, taint.Effect) {
			return nil, fmt.Errorf("invalid taint effect: %s, unsupported taint effect", effect)
		}
		if problems := labelProblems(key, value); problems != "" {
			return nil, fmt.Errorf("invalid taint spec: %s, %s", spec, problems)
		}
		taints = append(taints, taint)
	}
	return taints, nil
}

func labelProblems(key, value string) string {
	return strings.Join(append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...), ", ")
}

func (s *settings) validateFlags() error {
	var reserved []string
	for _, key := range slices.Sorted(maps.Keys(s.labels)) {
		if problems := labelProblems(key, s.labels[key]); problems != "" {
			return fmt.Errorf("invalid node labels: '%s' - %s", key, problems)
		}
		domain, _, qualified := strings.Cut("."+key, "/")
		if qualified && (strings.HasSuffix(domain, ".kubernetes.io") || strings.HasSuffix(domain, ".k8s.io")) &&
			!kubeletapis.IsKubeletLabel(key) {
			reserved = append(reserved, key)
		}
	}
	if len(reserved) > 0 {
		return fmt.Errorf("unknown 'kubernetes.io' or 'k8s.io' labels specified with --node-labels: %v; "+
			"allowed are the prefixes %v and the labels %v",
			reserved, kubeletapis.KubeletLabelNamespaces(), kubeletapis.KubeletLabels())
	}
	for _, address := range s.addresses {
		if _, err := netip.ParseAddr(address); err != nil {
			return fmt.Errorf("bad --node-ip: %w", err)
		}
	}
	if s.cloudProvider != "" && s.cloudProvider != "external" {
		return fmt.Errorf("cloud provider %q was specified, but built-in cloud providers are disabled", s.cloudProvider)
	}
	return nil
}
