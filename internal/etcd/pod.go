package etcd

import (
	"context"
	"errors"
)

// outdatedPodScript prints a line for each etcd of RKE2's whose pod is not that of its manifest. RKE2 makes the pod's
// UID a hash of the manifest and the files it names, and the kubelet puts the UID into the name of the pod's cgroup.
const outdatedPodScript = `for found in $(grep -lsz '^--config-file=.*/server/db/etcd/config$' /proc/[0-9]*/cmdline); do
	data=$(sed -nz 's|^--config-file=\(.*\)/server/db/etcd/config$|\1|p' "$found" | tr -d '\0')
	pod=$(grep -soE 'pod[0-9a-f]{32}' "${found%/cmdline}/cgroup" | head -n 1)
	[ -z "$pod" ] || grep -qsF "${pod#pod}" "$data/agent/pod-manifests/etcd.yaml" || echo outdated
done`

// CheckPodCurrent fails while an etcd from before a change of release, arguments or certificates still runs on the host.
func CheckPodCurrent(ctx context.Context, host Host) error {
	ctx, cancel := context.WithTimeout(ctx, 6*requestTimeout)
	defer cancel()
	output, err := host.Run(ctx, outdatedPodScript)
	if err == nil && len(output) > 0 {
		return errors.New("the old etcd pod has not been replaced yet")
	}
	return err
}
