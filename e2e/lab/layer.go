package lab

import (
	"bytes"
	"embed"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/drover-rke2/drover/e2e/internal/cache"
)

//go:embed node
var nodeFiles embed.FS

// maskedUnits would touch the shared kernel, or spend CPU on nothing.
var maskedUnits = []string{
	"apt-daily.timer", "apt-daily-upgrade.timer", "console-getty.service", "dev-hugepages.mount", "dpkg-db-backup.timer",
	"e2scrub_all.timer", "e2scrub_reap.service", "fstrim.timer", "getty-static.service", "getty@.service",
	"proc-sys-fs-binfmt_misc.automount", "proc-sys-fs-binfmt_misc.mount", "systemd-binfmt.service", "systemd-logind.service",
}

// nodeLayer builds the files that the lab lays over the base tree.
func nodeLayer() (string, error) {
	files, err := fs.Sub(nodeFiles, "node")
	if err != nil {
		return "", err
	}
	key, err := cache.TreeKey(files)
	if err != nil {
		return "", err
	}
	return cache.Dir("layer", cache.Key(append(slices.Clone(maskedUnits), key)...), func(dir string) error {
		if err := copyNodeFiles(files, dir); err != nil {
			return err
		}
		links := map[string]string{"usr/sbin/lsmod": "../bin/lsmod"}
		for _, unit := range maskedUnits {
			links["usr/lib/systemd/system/"+unit] = "/dev/null"
		}
		for name, target := range links {
			if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
				return err
			}
		}
		return writeProcSys(filepath.Join(dir, "usr/lib/lab"))
	})
}

func copyNodeFiles(files fs.FS, dir string) error {
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		mode := fs.FileMode(0o644)
		if bytes.HasPrefix(content, []byte("#!")) {
			mode = 0o755
		}
		return writeFile(filepath.Join(dir, name), content, mode)
	})
}

// writeProcSys writes what a node's /proc/sys holds at boot: this kernel's keys, with a fresh host's values for those that matter.
func writeProcSys(labDir string) error {
	tree := filepath.Join(labDir, "proc-sys")
	skipped := []string{"net/bridge", "net/netfilter", "fs/binfmt_misc", "vm/stat_refresh"}
	copyKey := func(name string, entry fs.DirEntry, _ error) error {
		switch {
		case slices.Contains(skipped, name) && entry.IsDir():
			return fs.SkipDir
		case slices.Contains(skipped, name) || entry.IsDir():
			return nil
		}
		value, _ := os.ReadFile("/proc/sys/" + name) // some keys can only be written
		for _, name := range []string{name, strings.Replace(name, "/conf/default/", "/conf/eth0/", 1)} {
			if err := writeFile(filepath.Join(tree, name), value, 0o644); err != nil {
				return err
			}
		}
		return nil
	}
	err := onSpareThread(func() error {
		// An empty network has none of the machine's interfaces.
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		return fs.WalkDir(os.DirFS("/proc/sys"), ".", copyKey)
	})
	if err != nil {
		return err
	}
	defaults, err := os.ReadFile(filepath.Join(labDir, "sysctl-defaults"))
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(defaults)) {
		key, value, _ := strings.Cut(line, "=")
		if err := writeFile(filepath.Join(tree, strings.ReplaceAll(key, ".", "/")), []byte(value), 0o644); err != nil {
			return err
		}
	}
	return nil
}
