package lab

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/drover-rke2/drover/e2e/internal/cache"
)

const officialDownloads = "https://dl.k8s.io/release"

var kubernetesPrograms = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"}

// kubernetesBinaries returns a folder with the control plane and kubectl of a version such as 1.34.3.
func kubernetesBinaries(version string, progress io.Writer) (string, error) {
	return cache.Dir("kubernetes", version+"-"+runtime.GOARCH, func(dir string) error {
		if _, err := exec.LookPath("micromamba"); err == nil {
			fmt.Fprintf(progress, "lab: installing Kubernetes %s from conda-forge into the cache (once)\n", version)
			return installFromCondaForge(dir, kubernetesPrograms, "kubernetes-server="+version, "kubernetes-client="+version)
		}
		fmt.Fprintf(progress, "lab: downloading Kubernetes %s from %s into the cache (once)\n", version, officialDownloads)
		return downloadKubernetes(officialDownloads, version, dir)
	})
}

// installFromCondaForge leaves just those of the packages' programs in dir.
func installFromCondaForge(dir string, programs []string, packages ...string) error {
	prefix := filepath.Join(dir, "conda")
	defer os.RemoveAll(prefix)
	err := run("micromamba",
		append([]string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}, packages...)...)
	if err != nil {
		return err
	}
	for _, program := range programs {
		if err := os.Rename(filepath.Join(prefix, "bin", program), filepath.Join(dir, program)); err != nil {
			return err
		}
	}
	return nil
}

func downloadKubernetes(site, version, dir string) error {
	for _, program := range kubernetesPrograms {
		url := fmt.Sprintf("%s/v%s/bin/linux/%s/%s", site, version, runtime.GOARCH, program)
		var published strings.Builder
		if err := download(url+".sha256", &published); err != nil {
			return err
		}
		file, err := os.OpenFile(filepath.Join(dir, program), os.O_WRONLY|os.O_CREATE, 0o755)
		if err != nil {
			return err
		}
		hash := sha256.New()
		if err := errors.Join(download(url, io.MultiWriter(file, hash)), file.Close()); err != nil {
			return err
		}
		want, _, _ := strings.Cut(strings.TrimSpace(published.String()), " ")
		if got := fmt.Sprintf("%x", hash.Sum(nil)); got != want {
			return fmt.Errorf("%s has SHA-256 %s, but %q is published", url, got, want)
		}
	}
	return nil
}

func download(url string, to io.Writer) error {
	response, err := (&http.Client{Timeout: 15 * time.Minute}).Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	_, err = io.Copy(to, response.Body)
	return err
}
