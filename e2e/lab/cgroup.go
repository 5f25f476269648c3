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

// cgroupMount finds the machine's cgroup2 hierarchy, which hybrid systems keep in a subfolder.
func cgroupMount() (string, error) {
	for _, dir := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		var stat unix.Statfs_t
		if unix.Statfs(dir, &stat) == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC {
			return dir, nil
		}
	}
	return "", errors.New("cgroup2 is not mounted under /sys/fs/cgroup")
}

func ownCgroup() (string, error) {
	mount, err := cgroupMount()
	if err != nil {
		return "", err
	}
	groups, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(groups)) {
		if group, ok := strings.CutPrefix(strings.TrimSpace(line), "0::"); ok {
			return filepath.Join(mount, group), nil
		}
	}
	return "", errors.New("this process is in no cgroup2 group")
}

func (l *Lab) group(name string) string { return filepath.Join(l.Cgroup, name) }

func populated(group string) bool {
	events, _ := os.ReadFile(filepath.Join(group, "cgroup.events"))
	return strings.Contains(string(events), "populated 1")
}

// destroyCgroup kills all processes in and below a group at once, as a power cut would, and removes the groups.
func destroyCgroup(group string) error {
	if _, err := os.Stat(group); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.WriteFile(filepath.Join(group, "cgroup.kill"), []byte("1"), 0); err != nil {
		return fmt.Errorf("%w (cgroup.kill needs Linux 5.14)", err)
	}
	deadline := time.Now().Add(time.Minute)
	for {
		err := removeCgroups(group)
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func removeCgroups(group string) error {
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
