package bench

import (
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
    rke2_version: v1.34.3+rke2r3
    rke2_install_bash_url: file:///root/install.sh
  roles: [rke2]
`

// compareWithRole has the Ansible role build the same cluster in a lab of its own, and then find nothing to do.
func compareWithRole(b *testing.B, drover runs) {
	if *rolePath == "" {
		note("the Ansible role", "not measured: give ROLE and INSTALLER")
		return
	}
	ansible, err := exec.LookPath("ansible-playbook")
	must(b, err)
	installer, err := os.ReadFile(*installerPath)
	must(b, err)
	shape := six
	shape.Python = true
	s := newSite(b, shape)
	for _, host := range s.Hosts() {
		s.WriteFile(host, "/root/install.sh", string(installer))
	}
	must(b, os.Mkdir(filepath.Join(s.Home, "roles"), 0o755))
	must(b, os.Symlink(*rolePath, filepath.Join(s.Home, "roles", "rke2")))
	must(b, os.WriteFile(filepath.Join(s.Home, "groups.yml"), []byte(roleGroups), 0o644))
	must(b, os.WriteFile(filepath.Join(s.Home, "play.yml"), []byte(rolePlay), 0o644))
	// Each run logs in anew, as drover's does. A socket's path must be short.
	play := func() run {
		sockets, err := os.MkdirTemp("", "bench-")
		must(b, err)
		defer os.RemoveAll(sockets)
		return s.run([]string{"ANSIBLE_PIPELINING=1", "ANSIBLE_SSH_CONTROL_PATH_DIR=" + sockets},
			ansible, "--forks", "50", "-i", s.Inventory(), "-i", "groups.yml", "play.yml")
	}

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
