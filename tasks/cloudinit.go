package tasks

import (
	"context"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/spec"
)

// WaitForCloudInit plans a wait on each host that was asked.
func WaitForCloudInit(cluster *spec.Cluster, state *observe.State) *Plan {
	s := newSurvey(cluster, state)
	plan := &Plan{ClusterID: s.id(), Version: LiveVersion(cluster, state)}
	for _, n := range s.nodes {
		switch n.standing {
		case unasked:
		case unreachable:
			plan.Held = append(plan.Held, n.unreachableHold())
		default:
			plan.add(Task{Kind: KindAwait, Host: n.Host, Title: "wait for cloud-init", Reasons: []string{"it may still be changing the host"}, action: awaitCloudInit(n.Host)})
		}
	}
	return plan
}

// awaitCloudInit names a host. cloud-init exits with 2 when it finished with warnings.
type awaitCloudInit string

func (host awaitCloudInit) run(ctx context.Context, env *Env, _ reporter) error {
	_, err := env.run(ctx, string(host), env.WaitTimeout, `! command -v cloud-init >/dev/null || cloud-init status --wait >&2 || [ $? = 2 ]`)
	return err
}
