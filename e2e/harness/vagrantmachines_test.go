package harness

import (
	"os/exec"
	"slices"
	"testing"
)

func TestTheVagrantfileIsValidAndWritesItsInventory(t *testing.T) {
	if _, err := exec.LookPath("vagrant"); err != nil {
		t.Skip(err)
	}
	t.Setenv("VAGRANT_HOME", t.TempDir())
	m := &vagrantMachines{dir: t.TempDir(), shape: Shape{Servers: 2, Agents: 1, Etcd: 1, Spare: 1}}
	if err := m.vagrant("validate", "--ignore-provider"); err != nil {
		t.Fatal(err)
	}
	want := []Host{{"server1", "192.168.57.11"}, {"server2", "192.168.57.12"}, {"agent1", "192.168.57.61"}, {"etcd1", "192.168.57.111"},
		{"spare1", "192.168.57.161"}}
	if err := m.readHosts(); err != nil || !slices.Equal(m.Hosts(), want) {
		t.Errorf("the hosts are %v: %v", m.Hosts(), err)
	}
}
