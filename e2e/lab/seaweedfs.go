package lab

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/drover-rke2/drover/e2e/internal/cache"
)

const seaweedVersion = "4.18"

// SeaweedFS returns the path of weed, a real S3 server: the one on PATH, or else conda-forge's.
func SeaweedFS() (string, error) {
	if path, err := exec.LookPath("weed"); err == nil {
		return path, nil
	}
	dir, err := cache.Dir("seaweedfs", seaweedVersion+"-"+runtime.GOARCH, func(dir string) error {
		return installFromCondaForge(dir, []string{"weed"}, "seaweedfs="+seaweedVersion)
	})
	if err != nil {
		return "", fmt.Errorf("SeaweedFS's weed is not on PATH, and micromamba cannot install it: %w", err)
	}
	return filepath.Join(dir, "weed"), nil
}
