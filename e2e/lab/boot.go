package lab

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/drover-rke2/drover/e2e/internal/catalog"
)

// superviseScript runs its arguments again when systemd-nspawn reports that the node asked for a reboot.
const superviseScript = `while "$@"; [ $? = 133 ]; do :; done`

// Boot turns this process, which Start put into new mount and network namespaces, into the node.
func (l *Lab) Boot(node Node) error {
	if err := l.plugIn(node); err != nil {
		return err
	}
	if err := errors.Join(l.joinV1(node.Name), l.mountNode(node)); err != nil {
		return err
	}
	argv := []string{
		"sh", "-c", superviseScript, node.Name,
		"systemd-nspawn", "--quiet", "--directory=root", "--machine=" + node.Name, "--register=no", "--keep-unit",
		"--console=read-only", "--network-namespace-path=/proc/self/ns/net",
		"--capability=CAP_NET_ADMIN", // root may set routes, in the node's own namespace
		"--resolv-conf=off", "--timezone=off", "--link-journal=no", "--settings=no",
		"--bind-ro=/run/images:" + catalog.ImageStore,
	}
	if l.Assets.Real != nil {
		argv = append(argv, "--capability=CAP_IPC_LOCK", "--system-call-filter=@keyring bpf", "--setenv=LAB_CONTAINERS=1")
	}
	if len(l.V1) > 0 {
		argv = append(argv, "--setenv=LAB_CGROUP_V1=1")
	}
	return syscall.Exec("/bin/sh", append(argv, "/usr/lib/lab/init"), append(os.Environ(), "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1"))
}

type mount struct {
	source, target, kind string
	flags                uintptr
	options              string
}

// overlay lays a folder of the node's disk over the same of the layer and the base tree.
// A volatile overlay ignores fsync, which is safe while the kernel lives, and wants a new work folder.
func overlay(dir string) mount {
	options := fmt.Sprintf("lowerdir=/run/layer%[1]s:/run/base%[1]s,upperdir=%[2]s/disk%[1]s,workdir=%[2]s/work,index=off,volatile",
		dir, volume)
	return mount{source: "overlay", target: "root" + dir, kind: "overlay", options: options}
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
	if err := errors.Join(os.RemoveAll(volume+"/work"), os.Mkdir(volume+"/work", 0o700)); err != nil {
		return err
	}
	mounts := []mount{
		// Mounting cgroup2 afresh would change the options of the machine's own hierarchy.
		{source: cgroups, target: cgroupRoot, flags: unix.MS_BIND},
		{source: "tmpfs", target: "/run", kind: "tmpfs", options: "mode=755"},
		{source: l.Assets.Layer, target: "/run/layer", flags: unix.MS_BIND},
		{source: l.Assets.Base, target: "/run/base", flags: unix.MS_BIND},
	}
	if l.Assets.Real == nil {
		mounts = append(mounts, overlay(""))
	} else {
		mounts = append(mounts, mount{source: volume + "/disk", target: "root", flags: unix.MS_BIND}, overlay("/usr"))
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
