package tasks

import "testing"

func TestADownloadOfTheInstalledReleaseIsSweptAway(t *testing.T) {
	w := liveWorld(t, "s1", "a1")
	w.host("s1").Install.Staged = []string{"v1.99.0+rke2r1"} // it waits for an upgrade
	w.host("a1").Install.Staged = []string{w.Version.String()}
	w.expect(Converge, "sweep:a1")
	w.expect(Upgrade{}.Plan, "sweep:a1")
	w.expect(Add, "sweep:a1\nnote: already in the cluster: s1 and a1")
}

func TestTheKubeconfigStaysWithItsServer(t *testing.T) {
	w := liveWorld(t, "s1", "s2", "s3")
	s := newSurvey(w.Cluster, w.State)
	var err error
	if w.Local.Kubeconfig, err = s.exportThrough(s.servers[1]).Render([]byte(adminKubeconfig)); err != nil {
		t.Fatal(err)
	}
	w.expect(Converge, "")
	w.cut("s2")
	plan, err := Converge(w.Input)
	if err != nil || len(plan.Tasks) != 1 || plan.Tasks[0].Kind != KindKubeconfig {
		t.Errorf("with its server down: %v\n%s", err, outline(plan))
	}
}
