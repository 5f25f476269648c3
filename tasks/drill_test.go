package tasks

import (
	"slices"
	"testing"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/restore"
)

func drilling(in plan.Input) (*plan.Plan, error) {
	_, p, err := restore.PlanDrill(in, outageTime)
	return p, err
}

func TestDrillNeedsAClusterThatWasBootstrappedForIt(t *testing.T) {
	w := outageWorld(t, "s1", "a1")
	w.Cluster.Disposable = true
	w.expectRefusal(drilling, "setting it later is not enough")
	w.host("s1").Record.Disposable = true
	w.expect(drilling, `
		mark-before !drill:69590970
		snapshot:s1 <- mark-before
		mark-after <- snapshot:s1 !drill:69590970`)
	w.kill("a1")
	w.expectRefusal(drilling, "healthy cluster")
	for _, host := range w.State.Hosts {
		host.System.DiskFree = 1 << 20
	}
	w.expectRefusal(drilling, "only 1 MiB is free for /var/lib/rancher/rke2")
	w.Cluster.Disposable = false
	w.expectRefusal(drilling, "no longer says")
}

func TestCopyIsInert(t *testing.T) {
	w := blankWorld(t, "s1", "a1")
	w.clearDisks()
	w.configure("etcd-s3-bucket", "production")
	made := restore.Copy{Host: "s1", Source: someSnapshot(), Now: outageTime}
	copying := func(in plan.Input) (*plan.Plan, error) { return planOf(made.Plan(in)) }
	p := w.expect(copying, `
		download:s1 !drill:blank
		begin:s1 <- download:s1
		upload:s1 <- begin:s1
		install:s1 <- upload:s1
		configure:s1 <- install:s1
		reset:s1 <- configure:s1
		start:s1 <- reset:s1`)
	config, _ := rke2.ParseConfig([]byte(written(t, p, "configure:s1", rke2.ConfigPath)))
	if slices.ContainsFunc(restore.InertSwitches, func(key string) bool { return !config.Bool(key) }) || config.Text("etcd-s3-bucket") != "" ||
		config.Text("node-name") == "s1" {
		t.Errorf("the copy gets %v", config)
	}
	made.Source.Nodes[0].Addresses = []string{w.node("s1").IPs[0].String()}
	w.host("s1").Membership = observe.Membership{Snapshots: true}
	w.expectRefusal(copying, "s1 is not blank", "the address of the snapshot's node s1")
}

func TestFenceTakesOnlyAddressesAndNames(t *testing.T) {
	ranges, names := action.SplitTargets([]string{
		"10.1.2.3", "10.42.0.7/16", "fd00::1", "127.0.0.1", "0.0.0.0/0", "api.example.com", "-x", "a; reboot", "*.example.com",
	})
	if len(ranges) != 3 || ranges[1].String() != "10.42.0.0/16" || !slices.Equal(names, []string{"api.example.com"}) {
		t.Errorf("%v and %q", ranges, names)
	}
}
