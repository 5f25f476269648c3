package lab

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// systemdGroup is where systemd-nspawn and systemd put a node's PID 1.
const systemdGroup = "payload/init.scope"

// Freeze stops every process of a node. The kernel still keeps its connections and accepts new ones, and nothing answers them.
func (l *Lab) Freeze(node Node) error { return l.setFrozen(node, "", "1") }

// Jam stops only a node's systemd, so sshd and RKE2 answer while systemctl blocks.
func (l *Lab) Jam(node Node) error { return l.setFrozen(node, systemdGroup, "1") }

// Thaw undoes Freeze and Jam.
func (l *Lab) Thaw(node Node) error {
	return errors.Join(l.setFrozen(node, "", "0"), l.setFrozen(node, systemdGroup, "0"))
}

func (l *Lab) setFrozen(node Node, child, state string) error {
	if err := l.requireRunning(node); err != nil {
		return err
	}
	group := filepath.Join(l.group(node.Name), child)
	if err := os.WriteFile(filepath.Join(group, "cgroup.freeze"), []byte(state), 0); err != nil {
		return err
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if events, err := os.ReadFile(filepath.Join(group, "cgroup.events")); err != nil || strings.Contains(string(events), "frozen "+state) {
			return err
		}
	}
	return fmt.Errorf("%s did not reach the state \"frozen %s\"", group, state)
}
