package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// A node's files are in the folder "disk" of its volume. That is a plain folder, or in a lab with OwnDisks the mount point
// of a sparse image, which only the node's mount namespace has.
const (
	volume    = "volume"
	image     = "volume.img"
	imageSize = "32G"
	// bootPID names the process whose working folder leads into that namespace.
	bootPID = "boot.pid"
)

// makeImage moves a node's blank volume into a file system of its own.
func (l *Lab) makeImage(node Node) error {
	blank, file := l.path("nodes", node.Name, volume), l.path("nodes", node.Name, image)
	if err := os.RemoveAll(file); err != nil {
		return err
	}
	// Without blocks reserved for root, the disk is full for all at once.
	if err := run("mkfs.ext4", "-q", "-m", "0", "-N", "262144", "-O", "^has_journal,^resize_inode", "-E", "nodiscard", "-d",
		blank, file, imageSize); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(blank, "disk"))
}

// mountImage runs in the node's folder and mount namespace. The loop device goes with the namespace.
func mountImage() error {
	if err := os.WriteFile(bootPID, []byte(strconv.Itoa(os.Getpid())), 0o644); err != nil {
		return err
	}
	return run("mount", "-n", "-o", "loop,nobarrier,noinit_itable", image, volume)
}

// ballast is the file that takes up a node's free space. The node cannot see it.
func (l *Lab) ballast(node Node) (string, error) {
	if !l.OwnDisks {
		return "", errors.New("these nodes share the machine's disk: boot them with `lab up --own-disks`")
	}
	if err := l.requireRunning(node); err != nil {
		return "", err
	}
	pid, err := os.ReadFile(l.path("nodes", node.Name, bootPID))
	if err != nil {
		return "", err
	}
	folder := filepath.Join("/proc", string(pid), "cwd")
	var outer, inner unix.Stat_t
	if errors.Join(unix.Stat(folder, &outer), unix.Stat(filepath.Join(folder, volume), &inner)) != nil || outer.Dev == inner.Dev {
		return "", fmt.Errorf("the disk of %s is not mounted", node.Name)
	}
	return filepath.Join(folder, volume, "ballast"), nil
}

// Fill takes all of a node's free space but for leave bytes, until Free.
// It only allocates blocks and writes none, so the image stays sparse.
func (l *Lab) Fill(node Node, leave int64) error {
	path, err := l.ballast(node)
	if err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// Data that is not written yet holds more space than it will need.
	if err := unix.Syncfs(int(file.Fd())); err != nil {
		return err
	}
	const block = 4096
	var size int64
	for piece := int64(1 << 30); piece >= block; {
		switch err := unix.Fallocate(int(file.Fd()), 0, size, piece); {
		case err == nil:
			size += piece
		case errors.Is(err, unix.ENOSPC):
			piece /= 2
		case !errors.Is(err, unix.EINTR):
			return fmt.Errorf("fill the disk of %s: %w", node.Name, err)
		}
	}
	if leave == 0 {
		return nil
	}
	return file.Truncate(max(0, size-leave))
}

// Free undoes Fill.
func (l *Lab) Free(node Node) error {
	path, err := l.ballast(node)
	if err == nil {
		err = os.Remove(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
