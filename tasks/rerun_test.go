package tasks

import (
	"testing"

	"github.com/drover-rke2/drover/tasks/converge"
	"github.com/drover-rke2/drover/tasks/node"
	"github.com/drover-rke2/drover/tasks/plan"
	"github.com/drover-rke2/drover/tasks/upgrade"
)

func TestADownloadOfTheInstalledReleaseIsSweptAway(t *testing.T) {
	w := liveWorld(t, "s1", "a1")
	w.host("s1").Install.Staged = []string{"v1.99.0+rke2r1"} // it waits for an upgrade
	w.host("a1").Install.Staged = []string{w.Version.String()}
	w.expect(converge.Plan, "sweep:a1")
	w.expect(upgrade.Request{}.Plan, "sweep:a1")
	w.expect(node.Add, "sweep:a1\nnote: already in the cluster: s1 and a1")
}

func TestTheKubeconfigStaysWithItsServer(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3")
	s := w.View()
	var err error
	if w.Local.Kubeconfig, err = s.ExportThrough(s.Servers[1]).Render([]byte(adminKubeconfig)); err != nil {
		t.Fatal(err)
	}
	w.expect(converge.Plan, "")
	w.cut("s2")
	p, err := converge.Plan(w.Input)
	if err != nil || len(p.Tasks) != 1 || p.Tasks[0].Kind != plan.KindKubeconfig {
		t.Errorf("with its server down: %v\n%s", err, outline(p))
	}
}
