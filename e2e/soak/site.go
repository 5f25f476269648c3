package soak

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/drover-rke2/drover/e2e/harness"
)

const dataDir = "/var/lib/rancher/rke2"

// outOfBalancer is there from a node's before_restart hook until its after_ready. The judge takes it for a leftover.
const outOfBalancer = "/var/lib/rancher/drover-out-of-balancer"

var servers = []string{"server1", "server2", "server3"}

// workload gives a drain something to evict, under a budget.
const workload = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 4
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      containers: [{name: web, ` + harness.Workload + `}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: 0, selector: {matchLabels: {app: web}}}
`

// site is the lab that all trials share, bound to one of them.
type site struct {
	*harness.Cluster
	*condition
	t *testing.T
}

// condition is what the hosts will hold once the current command has done its work.
type condition struct {
	// release is empty if the hosts' state is unknown, as after a failure.
	release string
	// absent is the host that is out of the cluster, if any.
	absent      string
	maxPods     int
	hasWorkload bool
	// restored says that the last command was a restore, whose leader registers its node password only at its next start.
	restored bool
	// untouched is true until the first command.
	untouched bool
	// backup is the bundle that blank hosts are restored from, once there is one.
	backup *backup
}

func newSite(t *testing.T, ownDisks bool) *site {
	c := harness.Start(t, harness.Shape{Servers: len(servers), Agents: 1, OwnDisks: ownDisks})
	s := &site{c, &condition{maxPods: 111, untouched: true}, t}
	s.SetGroupVars("all", harness.Vars{"kubeconfig_localhost": true, "rke2_disposable": true, "kubelet_max_pods": s.maxPods,
		"node_labels": harness.Vars{"example.com/site": "soak"}, "rke2_hooks": []harness.Vars{
			{"name": "out", "at": "before_restart", "run": "touch " + outOfBalancer},
			{"name": "in", "at": "after_ready", "run": "rm -f " + outOfBalancer},
		}})
	s.SetHostVars("agent1", harness.Vars{
		"node_labels": harness.Vars{"node-role.kubernetes.io/worker": "true"}, "node_taints": []string{"example.com/spot=true:PreferNoSchedule"},
	})
	return s
}

func (s *site) with(t *testing.T) *site { return &site{s.With(t), s.condition, t} }

// blank wipes the hosts, and what drover has kept on the operator's machine.
func (s *site) blank() {
	if !s.untouched {
		s.Do(harness.Wipe, s.Hosts()...)
	}
	s.release, s.absent, s.untouched, s.hasWorkload = "", "", false, false
	for _, dir := range []string{"artifacts", "credentials"} {
		if err := os.RemoveAll(filepath.Join(s.Inventory(), dir)); err != nil {
			s.t.Fatal(err)
		}
	}
	s.SetGroupVars("all", harness.Vars{"rke2_version": harness.Older})
}

// whole leaves every host in a cluster of the old release, with the workload.
func (s *site) whole() {
	switch {
	case s.release != harness.Older:
		s.blank()
		s.DroverExits(0, "converge")
	case s.absent != "":
		s.DroverExits(0, "node", "add", s.absent)
	case s.restored:
		s.Sh(servers[0], "systemctl restart rke2-server")
	}
	s.release, s.absent = harness.Older, ""
	if !s.hasWorkload {
		s.Eventually("the workload is applied", func() error {
			_, err := s.TryKubectl(workload, "apply", "--validate=false", "-f", "-")
			return err
		})
		s.hasWorkload = true
	}
}
