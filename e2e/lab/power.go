package lab

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/drover-rke2/drover/e2e/registry"
)

// Running reports whether a node is powered on.
func (l *Lab) Running(node Node) bool { return populated(l.group(node.Name)) }

func (l *Lab) requireRunning(node Node) error {
	if !l.Running(node) {
		return fmt.Errorf("%s is powered off: run `lab start %[1]s`", node.Name)
	}
	return nil
}

// Stop cuts a node's power. The link goes first, so that its peers see no connection being closed.
func (l *Lab) Stop(node Node) error {
	return errors.Join(l.unplug(node), l.destroy(node.Name))
}

// Start powers a node on and waits for its sshd.
func (l *Lab) Start(node Node) error {
	if l.Running(node) {
		return nil
	}
	if err := l.Stop(node); err != nil {
		return err
	}
	log := l.path("nodes", node.Name, "console.log")
	if err := l.spawn(node.Name, log, syscall.CLONE_NEWNET|syscall.CLONE_NEWNS, "boot", node.Name); err != nil {
		return err
	}
	return l.awaitPort(node.Name, node.Address+":22", log)
}

// Wipe boots a node from a blank disk. It keeps its name, address and host key, and gets a new machine id.
func (l *Lab) Wipe(node Node) error {
	if err := l.Stop(node); err != nil {
		return err
	}
	disk := l.path("nodes", node.Name, volume, "disk")
	if err := os.RemoveAll(disk); err != nil {
		return err
	}
	hosts := "127.0.0.1 localhost\n::1 localhost\n127.0.1.1 " + node.Name + "\n"
	if l.Assets.Real != nil {
		hosts += gateway + " " + strings.Join(registry.Names, " ") + "\n"
		if err := l.formatReal(disk); err != nil {
			return err
		}
	}
	hostKey, err := os.ReadFile(l.hostKey(node))
	if err != nil {
		return err
	}
	login, err := os.ReadFile(l.PrivateKey() + ".pub")
	if err != nil {
		return err
	}
	machineID := make([]byte, 16)
	rand.Read(machineID)
	home := filepath.Join("home", User)
	for name, file := range map[string]struct {
		content string
		mode    fs.FileMode
	}{
		"etc/hostname":                 {node.Name + "\n", 0o644},
		"etc/hosts":                    {hosts, 0o644},
		"etc/machine-id":               {fmt.Sprintf("%x\n", machineID), 0o444},
		"etc/ssh/ssh_host_ed25519_key": {string(hostKey), 0o600},
		"root/.ssh/authorized_keys":    {string(login), 0o600},
		home + "/.ssh/authorized_keys": {string(login), 0o600},
		"swap.img":                     {"", 0o600},
	} {
		if err := writeFile(filepath.Join(disk, name), []byte(file.content), file.mode); err != nil {
			return err
		}
	}
	if err := run("chown", "-R", userID+":"+userID, filepath.Join(disk, home)); err != nil {
		return err
	}
	if l.OwnDisks {
		if err := l.makeImage(node); err != nil {
			return err
		}
	}
	return l.Start(node)
}
