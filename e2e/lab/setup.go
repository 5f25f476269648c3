package lab

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/drover-rke2/drover/e2e/internal/cache"
	"github.com/drover-rke2/drover/e2e/internal/catalog"
	"github.com/drover-rke2/drover/e2e/release"
)

// Assets are the cached folders that a lab is made of.
type Assets struct {
	// Base is the operating system, and Layer the lab's files on top of it.
	Base  string `json:"base"`
	Layer string `json:"layer"`
	// Images are the folders of the image store, by name.
	Images   map[string]string `json:"images"`
	Releases string            `json:"releases"`
	// Real is nil where the releases are the stand-in's.
	Real *Real `json:"real,omitempty"`
}

// tools maps the programs that the lab runs to their Debian and Ubuntu packages.
var tools = map[string]string{
	"ip":             "iproute2",
	"mkfs.ext4":      "e2fsprogs",
	"mmdebstrap":     "mmdebstrap",
	"ssh":            "openssh-client",
	"systemd-nspawn": "systemd-container",
}

// Check says why this machine cannot run a lab, whatever is installed on it. Real RKE2 asks more of it.
func Check(realRKE2 bool) error {
	if os.Geteuid() != 0 {
		return errors.New("the lab needs root, for namespaces and mounts")
	}
	if _, err := exec.LookPath("apt-get"); err != nil {
		return errors.New("the lab needs Debian or Ubuntu, since it builds its nodes with apt")
	}
	cgroups, err := cgroupsFor("lab", realRKE2)
	if err != nil {
		return fmt.Errorf("the lab cannot use this machine's cgroups: %w", err)
	}
	group := filepath.Dir(cgroups.Unified)
	if err := unix.Access(group, unix.W_OK); err != nil {
		return fmt.Errorf("the lab needs to create cgroups under %s: %w", group, err)
	}
	if err := onSpareThread(func() error { return unix.Unshare(unix.CLONE_NEWNET | unix.CLONE_NEWNS) }); err != nil {
		return fmt.Errorf("the lab needs network and mount namespaces, which an unprivileged container forbids: %w", err)
	}
	return nil
}

// Setup installs and builds whatever a lab needs and the cache lacks, saying so first.
func Setup(shape Shape, progress io.Writer) (assets Assets, err error) {
	if err := Check(shape.RKE2 != ""); err != nil {
		return assets, err
	}
	if shape.RKE2 != "" {
		if assets.Releases, err = filepath.Abs(shape.RKE2); err != nil {
			return assets, err
		}
		if assets.Real, err = setupReal(assets.Releases, progress); err != nil {
			return assets, err
		}
	}
	if err := installTools(progress); err != nil {
		return assets, err
	}
	if assets.Base, err = baseTree(shape, progress); err != nil {
		return assets, err
	}
	if assets.Layer, err = nodeLayer(); err != nil {
		return assets, err
	}
	assets.Images = map[string]string{}
	for _, served := range catalog.All {
		if assets.Images[served.Kubernetes], err = kubernetesBinaries(served.Kubernetes, progress); err != nil {
			return assets, err
		}
	}
	if assets.Images[catalog.RuntimeImage], err = runtimeImage(); err != nil || assets.Real != nil {
		return assets, err
	}
	assets.Releases, err = release.Build(filepath.Join(assets.Images[catalog.RuntimeImage], "rke2"))
	return assets, err
}

func installTools(progress io.Writer) error {
	var missing []string
	for _, tool := range slices.Sorted(maps.Keys(tools)) {
		if _, err := exec.LookPath(tool); err != nil {
			missing = append(missing, tools[tool])
		}
	}
	if len(missing) == 0 {
		return nil
	}
	fmt.Fprintln(progress, "lab: installing with apt-get:", strings.Join(missing, " "))
	updateErr := aptUpdate()
	install := []string{
		"DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-y", "--no-install-recommends", "-o", "DPkg::Lock::Timeout=300",
	}
	if err := run("env", append(install, missing...)...); err != nil {
		return errors.Join(updateErr, err)
	}
	return nil
}

// aptUpdate's error matters only if a later step fails too: an unrelated source may be out of reach.
func aptUpdate() error { return run("apt-get", "update", "-o", "Acquire::Retries=1") }

// runtimeImage copies the programs built beside this one, so that a rebuild does not reach into running labs.
func runtimeImage() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	built := os.DirFS(filepath.Join(filepath.Dir(self), "lab.d"))
	key, err := cache.TreeKey(built)
	if err != nil {
		return "", fmt.Errorf("lab.d is missing beside %s: run `make lab`: %w", self, err)
	}
	return cache.Dir("runtime", key, func(dir string) error { return os.CopyFS(dir, built) })
}
