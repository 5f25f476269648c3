package pods

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/drover-rke2/drover/e2e/standin/disk"
	"github.com/drover-rke2/drover/e2e/standin/poll"
)

// reconcileInterval is 20 s in RKE2. This is long enough for etcd to find its quorum in between.
const reconcileInterval = 5 * time.Second

// sandbox is a file that stands for containerd's record of a pod. It outlives a container that was killed, or lost its power.
func (r *Runtime) sandbox(name string) string { return r.data.Agent("containerd/sandboxes", name) }

// Reconcile starts RKE2's check that a pod has just one sandbox, and that of its manifest. The channel is closed at its end.
// RKE2 keeps whichever sandbox containerd lists first, so beside a dead one it may remove the one that runs. Here it always does.
func (r *Runtime) Reconcile(ctx context.Context, name string) <-chan struct{} {
	dead, done := name == Etcd && disk.Exists(r.sandbox(name)) && !Running(name), make(chan struct{})
	logrus.Info("Waiting for cri connection: rpc error: code = Unavailable")
	runs := func() bool {
		for r.Current(name) != nil {
			if !poll.Sleep(ctx, 25*time.Millisecond) {
				return false
			}
		}
		return true
	}
	go func() {
		defer close(done)
		if dead && runs() {
			logrus.Infof("Pod for %s not synced (pod sandbox has changed), retrying", name)
			if poll.Sleep(ctx, reconcileInterval) {
				logrus.Infof("Pod for %s not synced (waiting for termination of old pod sandbox), retrying", name)
				find(name).stop()
			}
		}
		if runs() {
			logrus.Infof("Pod for %s is synced", name)
		}
	}()
	return done
}
