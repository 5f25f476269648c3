package lab

import (
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/drover-rke2/drover/e2e/internal/cache"
	"github.com/drover-rke2/drover/e2e/internal/catalog"
)

const helmVersion = "3.19.0"

// Helm returns the path of helm: the one on PATH, or else conda-forge's.
func Helm() (string, error) {
	if path, err := exec.LookPath("helm"); err == nil {
		return path, nil
	}
	dir, err := cache.Dir("helm", helmVersion+"-"+runtime.GOARCH, func(dir string) error {
		return installFromCondaForge(dir, []string{"helm"}, "kubernetes-helm="+helmVersion)
	})
	if err != nil {
		return "", fmt.Errorf("helm is not on PATH, and micromamba cannot install it: %w", err)
	}
	return filepath.Join(dir, "helm"), nil
}

// APIServer returns the path of the newest kube-apiserver that the lab runs.
func APIServer(progress io.Writer) (string, error) {
	dir, err := kubernetesBinaries(catalog.Stable().Kubernetes, progress)
	return filepath.Join(dir, "kube-apiserver"), err
}
