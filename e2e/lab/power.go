package lab

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/drover-rke2/drover/e2e/internal/catalog"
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
	return errors.Join(l.unplug(node), destroyCgroup(l.group(node.Name)))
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
		"etc/hosts":                    {"127.0.0.1 localhost\n::1 localhost\n127.0.1.1 " + node.Name + "\n", 0o644},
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

// superviseScript runs its arguments again when systemd-nspawn reports that the node asked for a reboot.
const superviseScript = `while "$@"; [ $? = 133 ]; do :; done`

// Boot turns this process, which Start put into new mount and network namespaces, into the node.
func (l *Lab) Boot(node Node) error {
	if err := l.plugIn(node); err != nil {
		return err
	}
	if err := l.mountNode(node); err != nil {
		return err
	}
	argv := []string{
		"sh", "-c", superviseScript, node.Name,
		"systemd-nspawn", "--quiet", "--directory=root", "--machine=" + node.Name, "--register=no", "--keep-unit",
		"--console=read-only", "--network-namespace-path=/proc/self/ns/net",
		"--capability=CAP_NET_ADMIN", // root may set routes, in the node's own namespace
		"--resolv-conf=off", "--timezone=off", "--link-journal=no", "--settings=no",
		"--bind-ro=/run/images:" + catalog.ImageStore,
		"/usr/lib/lab/init",
	}
	return syscall.Exec("/bin/sh", argv, append(os.Environ(), "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1"))
}

// mountNode assembles the node's root in ./root, and what systemd-nspawn expects of a machine that runs systemd.
func (l *Lab) mountNode(node Node) error {
	cgroups, err := cgroupMount()
	if err != nil {
		return err
	}
	if err := os.Chdir(l.path("nodes", node.Name)); err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make the mounts private: %w", err)
	}
	if l.OwnDisks {
		if err := mountImage(); err != nil {
			return err
		}
	}
	// A volatile overlay ignores fsync, which is safe while the kernel lives, and wants a new work folder.
	if err := os.RemoveAll(volume + "/work"); err != nil {
		return err
	}
	if err := os.Mkdir(volume+"/work", 0o700); err != nil {
		return err
	}
	type mount struct {
		source, target, kind string
		flags                uintptr
		options              string
	}
	mounts := []mount{
		// Mounting cgroup2 afresh would change the options of the machine's own hierarchy.
		{source: cgroups, target: "/sys/fs/cgroup", flags: unix.MS_BIND},
		{source: "tmpfs", target: "/run", kind: "tmpfs", options: "mode=755"},
		{source: l.Assets.Layer, target: "/run/layer", flags: unix.MS_BIND},
		{source: l.Assets.Base, target: "/run/base", flags: unix.MS_BIND},
		{source: "overlay", target: "root", kind: "overlay", options: "lowerdir=/run/layer:/run/base,upperdir=" + volume + "/disk,workdir=" + volume + "/work,index=off,volatile"},
	}
	for name, dir := range l.Assets.Images {
		mounts = append(mounts,
			mount{source: dir, target: "/run/images/" + name, flags: unix.MS_BIND},
			mount{target: "/run/images/" + name, flags: unix.MS_BIND | unix.MS_REMOUNT | unix.MS_RDONLY})
	}
	for _, m := range mounts {
		if err := os.MkdirAll(m.target, 0o755); err != nil {
			return err
		}
		if err := unix.Mount(m.source, m.target, m.kind, m.flags, m.options); err != nil {
			return fmt.Errorf("mount %s on %s: %w", m.source, m.target, err)
		}
	}
	return nil
}
