package tasks

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/action"
	"github.com/drover-rke2/drover/internal/cluster"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/upgrade"
)

var nextVersion = rke2.Version{Major: 1, Minor: 35, Patch: 1, Revision: 1}

// upgradingWorld is a converged cluster whose inventory asks for the next minor version.
func upgradingWorld(t tester, hosts ...string) *world {
	w := liveWorld(t, hosts...)
	w.Version, w.Cluster.Release.Version, w.Cluster.Operations.Drain.Enabled = nextVersion, nextVersion, true
	return w
}

func (w *world) upgraded(hosts ...string) {
	for _, host := range hosts {
		w.host(host).Install.Version = nextVersion
		w.editNode(host, func(object *kube.Node) { object.Version = nextVersion })
	}
}

func cordonFor(operation string) func(*kube.Node) {
	return func(object *kube.Node) { object.Cordoned, object.CordonedFor = true, operation }
}

func TestUpgradeStagesEverywhereThenGoesInTurn(t *testing.T) {
	w := upgradingWorld(t, "c1", "e1", "a1")
	w.add("a2")
	w.expect(upgrade.Request{}.Plan, `
		download:e1
		download:c1
		download:a1
		check <- download:a1 download:c1 download:e1
		snapshot:e1 <- check
		keep-charts <- snapshot:e1
		drain:e1 <- keep-charts
		check:e1 <- drain:e1
		configure:e1 <- check:e1
		install:e1 <- configure:e1
		restart:e1 <- install:e1
		settle:e1 <- restart:e1
		uncordon:e1 <- settle:e1
		drain:c1 <- uncordon:e1
		check:c1 <- drain:c1
		configure:c1 <- check:c1
		install:c1 <- configure:c1
		restart:c1 <- install:c1
		settle:c1 <- restart:c1
		uncordon:c1 <- settle:c1
		drain:a1 <- uncordon:c1 uncordon:e1
		configure:a1 <- drain:a1
		install:a1 <- configure:a1
		restart:a1 <- install:a1
		settle:a1 <- restart:a1
		uncordon:a1 <- settle:a1
		healthy <- uncordon:a1 uncordon:c1 uncordon:e1
		note: not in the cluster, and so left as they are: a2
		note: etcd has 1 member, so it can lose quorum during a server's restart, and the API with it; workloads keep running`)
}

func TestAOneNodeClusterIsNotDrained(t *testing.T) {
	w := upgradingWorld(t, "s1")
	w.Cluster.Operations.Upgrade.BeforeCordon, w.Cluster.Operations.Upgrade.BeforeUncordon = spec.Pause{
		Prompt: true,
	}, spec.Pause{Wait: time.Minute}
	plan := w.expect(upgrade.Request{}.Plan, `
		download:s1
		check <- download:s1
		snapshot:s1 <- check
		keep-charts <- snapshot:s1
		pause:s1 <- keep-charts
		configure:s1 <- pause:s1
		install:s1 <- configure:s1
		restart:s1 <- install:s1
		settle:s1 <- restart:s1
		linger:s1 <- settle:s1
		healthy <- linger:s1
		note: etcd has 1 member, so it can lose quorum during a server's restart, and the API with it; workloads keep running`)
	if !plan.Prompts {
		t.Error("the plan does not say that it needs a terminal")
	}
}

func TestAgentsGoInTheBatchesOfSerial(t *testing.T) {
	w := upgradingWorld(t, "s1", "a1", "a2", "a3", "a4")
	w.upgraded("s1")
	w.Cluster.Operations.Upgrade.Serial = []spec.Batch{{Size: 1}, {Size: 50, Percent: true}}
	w.editNode("a2", cordonFor(""))
	w.editNode("a3", func(object *kube.Node) { object.Ready = false })
	w.cut("a4")
	p := w.expect(upgrade.Request{}.Plan, `
		download:a1
		download:a2
		download:a3
		check <- download:a1 download:a2 download:a3
		drain:a1 <- check
		configure:a1 <- drain:a1
		install:a1 <- configure:a1
		restart:a1 <- install:a1
		settle:a1 <- restart:a1
		uncordon:a1 <- settle:a1
		configure:a2 <- uncordon:a1
		install:a2 <- configure:a2
		restart:a2 <- install:a2
		settle:a2 <- restart:a2
		configure:a3 <- uncordon:a1
		install:a3 <- configure:a3
		restart:a3 <- install:a3
		settle:a3 <- restart:a3
		healthy <- settle:a2 settle:a3 uncordon:a1
		held a4: unreachable`)
	for _, task := range p.Tasks {
		if group := p.Groups[task.Group]; task.Host == "a2" && task.Kind != plan.KindDownload && (group.Limit != 2 || !group.StopOnFailure) {
			t.Errorf("%s is in the group %+v", task.ID(), group)
		}
	}
}

func TestARerunDoesWhatIsPending(t *testing.T) {
	w := upgradingWorld(t, "s1", "s2", "s3")
	w.upgraded("s1", "s2", "s3")
	w.expect(upgrade.Request{}.Plan, "")

	w.editNode("s3", cordonFor(cluster.ForUpgrade))
	w.editNode("s1", cordonFor(cluster.ForRemoval))
	w.expect(upgrade.Request{}.Plan, `
		check:s3
		await:s3 <- check:s3
		settle:s3 <- await:s3
		uncordon:s3 <- settle:s3
		healthy <- uncordon:s3`)

	// Installed, and not yet restarted.
	w.editNode("s3", func(object *kube.Node) { object.Version = liveVersion })
	w.expect(upgrade.Request{}.Plan, `
		check
		drain:s3 <- check
		check:s3 <- drain:s3
		restart:s3 <- check:s3
		settle:s3 <- restart:s3
		uncordon:s3 <- settle:s3
		healthy <- uncordon:s3`)
}

func TestAgentsWaitForAServerThatDiedInTheMiddle(t *testing.T) {
	w := upgradingWorld(t, "s1", "s2", "s3", "a1")
	w.upgraded("s1", "s2")
	w.kill("s3")
	w.expect(upgrade.Request{InPlace: true}.Plan, `
		download:s3
		download:a1
		check <- download:a1 download:s3
		snapshot:s1 <- check
		keep-charts <- snapshot:s1
		configure:s3 <- keep-charts
		install:s3 <- configure:s3
		start:s3 <- install:s3
		settle:s3 <- start:s3
		configure:a1 <- settle:s3
		install:a1 <- configure:a1
		restart:a1 <- install:a1
		settle:a1 <- restart:a1
		healthy <- settle:a1 settle:s3`)
}

func TestTheTagDownloadOnlyStages(t *testing.T) {
	w := upgradingWorld(t, "s1", "a1")
	w.Steps = func(step spec.Step) bool { return step == spec.StepDownload }
	w.expect(upgrade.Request{Images: map[rke2.Arch][]string{"amd64": {"docker.io/rancher/hardened-etcd:v2"}}}.Plan,
		"download:s1\ndownload:a1\npull:s1\npull:a1")
}

func TestANodePullsTheNewTagsOfWhatItUsesFromItsOwnRegistry(t *testing.T) {
	have := []string{"mirror.example:5000/rancher/hardened-etcd:v1", "mirror.example:5000/rancher/hardened-etcd:v0",
		"docker.io/rancher/mirrored-pause:3.6", "docker.io/library/nginx:1"}
	release := []string{
		"docker.io/rancher/hardened-etcd:v2", "docker.io/rancher/mirrored-pause:3.6", "docker.io/rancher/mirrored-cilium-cilium:v2",
	}
	if got := action.ImagesToPull(have, release); !slices.Equal(got, []string{"mirror.example:5000/rancher/hardened-etcd:v2"}) {
		t.Errorf("got %v", got)
	}
}

func TestUpgradesThatAreRefused(t *testing.T) {
	for name, c := range map[string]struct {
		stage func(*world)
		want  string
	}{
		"a downgrade": {
			func(w *world) { w.Version = rke2.Version{Major: 1, Minor: 34, Patch: 3, Revision: 2} }, "s1, s2, s3 and a1: v1.34.3+rke2r2 is older",
		},
		"a skipped minor": {func(w *world) { w.Version.Minor++ }, "Upgrade to the newest v1.35, then to v1.36.1+rke2r1"},
		"a lagging kubelet": {
			func(w *world) { w.editNode("a1", func(object *kube.Node) { object.Version.Minor = 31 }) }, "more than 3 minor versions behind",
		},
		"an agent alone":      {func(w *world) { w.limit("s1", "a1") }, "a1 would go ahead of s2 and s3"},
		"a silent server":     {func(w *world) { w.cut("s3") }, "an upgrade needs every server"},
		"a wiped server":      {func(w *world) { w.wipe("s3") }, "drover node replace s3"},
		"an unhealthy etcd":   {func(w *world) { w.host("s2").Etcd = observe.Health{Running: true} }, "s2 is not healthy"},
		"a stopped server":    {func(w *world) { w.kill("s2") }, "s2 is not healthy"},
		"a change of CNI too": {func(w *world) { w.configure("cni", "cilium") }, "from calico to cilium"},
	} {
		t.Run(name, func(t *testing.T) {
			w := upgradingWorld(t, "s1", "s2", "s3", "a1")
			c.stage(w)
			w.expectRefusal(upgrade.Request{}.Plan, c.want)
		})
	}
}

func taskNamed(t *testing.T, p *plan.Plan, id string) plan.Task {
	t.Helper()
	i := slices.IndexFunc(p.Tasks, func(task plan.Task) bool { return task.ID() == id })
	if i < 0 {
		t.Fatalf("no %s in:\n%s", id, outline(p))
	}
	return p.Tasks[i]
}

// The packages' own scripts restart the unit, so their install is the start of the outage.
func TestRPMsAreInstalledOnlyOnceTheNodeIsDrainedAndItsRestartIsNoted(t *testing.T) {
	w := upgradingWorld(t, "s1", "a1")
	for _, n := range w.Cluster.Nodes {
		host := w.host(n.Host)
		host.Facts.OSID, host.Facts.OSVersion = "rhel", "9.4"
		host.Install.Prefix, host.Install.Manager, host.Install.Packages = rke2.RPMPrefix, "yum", []string{n.Role.Unit()}
	}
	plan := w.expect(upgrade.Request{}.Plan, `
		download:s1
		download:a1
		check <- download:a1 download:s1
		snapshot:s1 <- check
		keep-charts <- snapshot:s1
		drain:s1 <- keep-charts
		configure:s1 <- drain:s1
		install:s1 <- configure:s1
		restart:s1 <- install:s1
		settle:s1 <- restart:s1
		uncordon:s1 <- settle:s1
		drain:a1 <- uncordon:s1
		configure:a1 <- drain:a1
		install:a1 <- configure:a1
		restart:a1 <- install:a1
		settle:a1 <- restart:a1
		uncordon:a1 <- settle:a1
		healthy <- uncordon:a1 uncordon:s1
		note: etcd has 1 member, so it can lose quorum during a server's restart, and the API with it; workloads keep running`)
	for text, want := range map[string]string{
		taskNamed(t, plan, "download:a1").Action.(action.StageRPMs).RPMs.StageScript():       "rke2-agent-1.35.1~rke2r1",
		taskNamed(t, plan, "install:a1").Action.(action.InstallRelease).RPMs.InstallScript(): "rke2-common-1.35.1~rke2r1",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("a script lacks %q:\n%s", want, text)
		}
	}
	if pending := taskNamed(t, plan, "configure:a1").Action.(action.WriteRecorded).During.RestartPending; len(pending) == 0 {
		t.Error("the record does not note the restart")
	}
}
