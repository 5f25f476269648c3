package contract

import (
	"strconv"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/spec"
)

func (t *translator) readOperations() {
	r := t.shared
	retry := func(times, delay string) spec.Retry {
		return spec.Retry{Times: r.count(times), Delay: r.seconds(delay)}
	}
	attempt := func(prefix string) spec.DrainAttempt {
		return spec.DrainAttempt{
			// As for kubectl, a negative period leaves each pod its own.
			GracePeriod: time.Duration(r.number(prefix+"_grace_period")) * time.Second, Timeout: r.duration(prefix + "_timeout"),
			Retry:     retry(prefix+"_retries", prefix+"_retry_delay_seconds"),
			OwnPeriod: !r.given(prefix + "_grace_period"), Patient: !r.given(prefix + "_timeout"),
		}
	}
	pause := func(prefix string) spec.Pause {
		return spec.Pause{Prompt: r.On(prefix + "_confirm"), Wait: r.seconds(prefix + "_pause_seconds")}
	}
	operations := spec.Operations{
		Drain: spec.Drain{Enabled: r.On("drain_nodes"), PodSelector: r.Text("drain_pod_selector"), Evict: attempt("drain")},
		Upgrade: spec.Upgrade{
			InPlace:                   r.On("upgrade_cluster_setup"),
			Serial:                    r.readSerial(),
			BeforeCordon:              pause("upgrade_node"),
			BeforeUncordon:            pause("upgrade_node_post_upgrade"),
			AlwaysCordon:              r.On("upgrade_node_always_cordon"),
			FailIfDrainFails:          r.On("upgrade_node_fail_if_drain_fails"),
			UncordonAfterDrainFailure: r.On("upgrade_node_uncordon_after_drain_failure"),
			CiliumTimeout:             r.duration("upgrade_post_cilium_wait_timeout"),
		},
		Removal: spec.Removal{
			Pattern:     r.Text("node"),
			ResetHosts:  r.On("reset_nodes"),
			Ungraceful:  r.On("allow_ungraceful_removal"),
			DeleteNode:  retry("delete_node_retries", "delete_node_delay_seconds"),
			EtcdRetries: r.count("etcd_retries"),
		},
		Preflight: spec.Preflight{
			WarnOnly:          r.On("ignore_assert_errors"),
			AnyDistribution:   r.On("allow_unsupported_distribution_setup"),
			PingAccessAddress: r.On("ping_access_ip"),
			ServerMemoryMB:    r.count("minimal_master_memory_mb"),
			AgentMemoryMB:     r.count("minimal_node_memory_mb"),
		},
		EtcdSnapshot: r.localPath("etcd_snapshot"),
		BrokenHosts:  appendNew(appendNew(nil, t.source.Hosts(groupBrokenEtcd)...), t.source.Hosts(groupBrokenControlPlane)...),
		StopOnError:  r.On("any_errors_fatal"),
	}
	if r.On("drain_fallback_enabled") {
		operations.Drain.Fallback = new(attempt("drain_fallback"))
	}
	for _, name := range []string{"skip_confirmation", "reset_confirmation"} {
		if r.On(name) {
			operations.TriesToSkipGate = name
		}
	}
	t.cluster.Operations = operations
}

func (r *reader) readSerial() []spec.Batch {
	var batches []spec.Batch
	for _, word := range r.Words("serial") {
		digits, percent := strings.CutSuffix(word, "%")
		size, err := strconv.Atoi(digits)
		if err != nil || size < 1 || percent && size > 100 {
			r.refuse("serial", "%q is neither a count of nodes nor a percentage such as 20%%", word)
			continue
		}
		batches = append(batches, spec.Batch{Size: size, Percent: percent})
	}
	if batches == nil {
		return []spec.Batch{{Size: 1}}
	}
	return batches
}
