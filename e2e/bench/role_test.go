package bench

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/drover-rke2/drover/e2e/harness"
)

const roleGroups = `k8s_cluster:
  children:
    masters: {children: {kube_control_plane: {}}}
    workers: {children: {kube_node: {}}}
`

const rolePlay = `- hosts: k8s_cluster
  become: true
  environment:
    INSTALL_RKE2_ARTIFACT_URL: "{{ rke2_artifact_url }}"
  vars:
    rke2_install_bash_url: file:///root/install.sh
  roles: [rke2]
`

// roleSite is a lab for the Ansible role.
type roleSite struct {
	site
	ansible string
}

// newRoleSite is nil if the role has not been given.
func newRoleSite(b *testing.B, shape harness.Shape) *roleSite {
	if *rolePath == "" {
		note("the Ansible role", "not measured: give ROLE and INSTALLER")
		return nil
	}
	ansible, err := exec.LookPath("ansible-playbook")
	must(b, err)
	installer, err := os.ReadFile(*installerPath)
	must(b, err)
	shape.Python = true
	s := newSite(b, shape)
	for _, host := range s.Hosts() {
		s.WriteFile(host, "/root/install.sh", string(installer))
	}
	must(b, os.Mkdir(filepath.Join(s.Home, "roles"), 0o755))
	must(b, os.Symlink(*rolePath, filepath.Join(s.Home, "roles", "rke2")))
	must(b, os.WriteFile(filepath.Join(s.Home, "groups.yml"), []byte(roleGroups), 0o644))
	must(b, os.WriteFile(filepath.Join(s.Home, "play.yml"), []byte(rolePlay), 0o644))
	return &roleSite{s, ansible}
}

func (s roleSite) play(vars harness.Vars) run {
	extra, err := json.Marshal(vars)
	must(s.b, err)
	// Each run logs in anew, as drover's does. A socket's path must be short.
	sockets, err := os.MkdirTemp("", "bench-")
	must(s.b, err)
	defer os.RemoveAll(sockets)
	return s.run([]string{"ANSIBLE_PIPELINING=1", "ANSIBLE_SSH_CONTROL_PATH_DIR=" + sockets},
		s.ansible, "--forks", "50", "-i", s.Inventory(), "-i", "groups.yml", "-e", string(extra), "play.yml")
}

// compareWithRole has the Ansible role build the same cluster in a lab of its own, and then find nothing to do.
func compareWithRole(b *testing.B, drover runs) {
	s := newRoleSite(b, six)
	if s == nil {
		return
	}
	play := func() run { return s.play(harness.Vars{"rke2_version": harness.Stable}) }
	fresh := play()
	s.AwaitReadyNodes(s.Hosts()...)
	note("fresh install, 3 + 3, the Ansible role", "%.3g s", fresh.seconds)
	time.Sleep(settling)
	before := s.Invocations()
	idle := repeat(longTurns, play)
	if restarted := harness.Changed(before, s.Invocations()); len(restarted) > 0 {
		b.Fatalf("the role had work: it restarted %v", restarted)
	}
	ratio := idle.median() / drover.median()
	hold("nothing to do, 6 hosts, the Ansible role", "100 × drover", ratio >= 100, "%.0f ×: %s", ratio, idle)
}
