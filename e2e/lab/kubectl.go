package lab

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/drover-rke2/drover/e2e/internal/catalog"
)

// Kubectl replaces this process with kubectl, logged in as admin on the first node whose API server answers.
func (l *Lab) Kubectl(args []string) error {
	for _, node := range l.Nodes {
		kubeconfig, err := l.adminKubeconfig(node)
		if err != nil {
			continue
		}
		// Renamed into place, since several kubectls may start at once.
		file, err := os.CreateTemp(l.Dir, "kubeconfig")
		if err != nil {
			return err
		}
		_, err = file.Write(kubeconfig)
		path := l.path("nodes", node.Name, "kubeconfig")
		if err := errors.Join(err, file.Close(), os.Rename(file.Name(), path)); err != nil {
			return err
		}
		kubectl := filepath.Join(l.Assets.Images[catalog.Stable().Kubernetes], "kubectl")
		return l.Exec(append([]string{kubectl}, args...),
			[]string{"KUBECONFIG=" + path, "HOME=" + l.Dir, "PATH=" + os.Getenv("PATH"), "TERM=" + os.Getenv("TERM")})
	}
	return errors.New("no node runs an API server: converge the lab first")
}

func (l *Lab) adminKubeconfig(node Node) ([]byte, error) {
	api, err := l.Dial(node.Address+":6443", 500*time.Millisecond)
	if err != nil {
		return nil, err
	}
	api.Close()
	client, err := l.Connect(node)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	session, err := client.NewSession()
	if err != nil {
		return nil, err
	}
	kubeconfig, err := session.Output("cat /etc/rancher/rke2/rke2.yaml")
	return bytes.ReplaceAll(kubeconfig, []byte("//127.0.0.1:"), []byte("//"+node.Address+":")), err
}
