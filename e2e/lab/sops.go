package lab

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/drover-rke2/drover/e2e/internal/cache"
)

const (
	sopsVersion = "3.13.1"
	ageVersion  = "1.3.1"
)

// SOPS returns the paths of sops and age-keygen: those on PATH, or else conda-forge's.
func SOPS() (sops, ageKeygen string, err error) {
	if sops, err = exec.LookPath("sops"); err == nil {
		if ageKeygen, err = exec.LookPath("age-keygen"); err == nil {
			return sops, ageKeygen, nil
		}
	}
	dir, err := cache.Dir("sops", sopsVersion+"-"+ageVersion+"-"+runtime.GOARCH, func(dir string) error {
		return installFromCondaForge(dir, []string{"sops", "age-keygen"}, "go-sops="+sopsVersion, "age="+ageVersion)
	})
	if err != nil {
		return "", "", fmt.Errorf("sops and age-keygen are not on PATH, and micromamba cannot install them: %w", err)
	}
	return filepath.Join(dir, "sops"), filepath.Join(dir, "age-keygen"), nil
}
