package lab

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// cgroupMount finds the machine's cgroup2 hierarchy, which hybrid systems keep in a subfolder.
func cgroupMount() (string, error) {
	for _, dir := range []string{cgroupRoot, cgroupRoot + "/unified"} {
		var stat unix.Statfs_t
		if unix.Statfs(dir, &stat) == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC {
			return dir, nil
		}
	}
	return "", errors.New("cgroup2 is not mounted under " + cgroupRoot)
}

// cgroupsFor places a lab of that name on this machine.
func cgroupsFor(name string, withControllers bool) (Cgroups, error) {
	mount, err := cgroupMount()
	if err != nil {
		return Cgroups{}, err
	}
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return Cgroups{}, err
	}
	return planCgroups(cgroupRoot, mount, string(membership), name, withControllers)
}

func (l *Lab) group(name string) string { return filepath.Join(l.Unified, name) }

func populated(group string) bool {
	events, _ := os.ReadFile(filepath.Join(group, "cgroup.events"))
	return strings.Contains(string(events), "populated 1")
}

// destroy kills all processes of a node at once, as a power cut would, and removes its groups. Without a name it is for the whole lab.
func (c Cgroups) destroy(node string) error {
	unified := filepath.Join(c.Unified, node)
	if exists(unified) {
		if err := os.WriteFile(filepath.Join(unified, "cgroup.kill"), []byte("1"), 0); err != nil {
			return fmt.Errorf("%w (cgroup.kill needs Linux 5.14)", err)
		}
	}
	deadline := time.Now().Add(time.Minute)
	for {
		err := removeCgroups(unified)
		for _, group := range c.V1 {
			err = errors.Join(err, removeCgroups(filepath.Join(group, node)))
		}
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func removeCgroups(group string) error {
	// runc freezes a container while it changes its limits, and v1's freezer holds back even SIGKILL.
	if freezer := filepath.Join(group, "freezer.state"); exists(freezer) {
		_ = os.WriteFile(freezer, []byte("THAWED"), 0) // if it fails, so does the removal
	}
	entries, _ := os.ReadDir(group)
	for _, entry := range entries {
		if entry.IsDir() {
			if err := removeCgroups(filepath.Join(group, entry.Name())); err != nil {
				return err
			}
		}
	}
	if err := os.Remove(group); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// leave moves this process out of the lab: to the caller's group or, if that has gone, the nearest above it that takes processes.
func (c Cgroups) leave() (err error) {
	for group := c.Caller; strings.HasPrefix(group, cgroupRoot); group = filepath.Dir(group) {
		if err = enter(group); err == nil {
			break
		}
	}
	return err
}
