package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/localfile"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/inventory/secrecy"
)

// tokenPath holds a generated token. Format 1 is the token and a newline, like Kubespray's credentials.
func tokenPath(local spec.Local) string { return filepath.Join(local.CredentialsDir, "rke2_token") }

// kubeconfigPath is where converge exports the admin kubeconfig.
func kubeconfigPath(local spec.Local) string { return filepath.Join(local.ArtifactsDir, "admin.conf") }

func kubectlPath(local spec.Local) string { return filepath.Join(local.ArtifactsDir, "kubectl") }

// ReadLocal looks at the operator's machine, and makes up a token if none is stored there.
func ReadLocal(local spec.Local) (Local, error) {
	var found Local
	stored, err := os.ReadFile(tokenPath(local))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Local{}, err
	}
	token := strings.TrimSpace(string(stored))
	if secrecy.IsSOPS(token) {
		return Local{}, fmt.Errorf("%s is %w", tokenPath(local), secrecy.ErrSOPS)
	}
	found.FreshToken = rke2.NewToken()
	found.Token, found.TokenStored = cmp.Or(token, found.FreshToken), token != ""
	if found.OldTokens, err = snapshot.ReadTokens(oldTokensPath(local)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Local{}, err
	}
	if found.Kubeconfig, err = os.ReadFile(kubeconfigPath(local)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Local{}, err
	}
	_, err = os.Stat(kubectlPath(local))
	found.HasKubectl = err == nil
	return found, nil
}

// KubeconfigExport says what an exported kubeconfig points at: the shared endpoint, else the first control plane
// host that is or will be in the cluster.
func KubeconfigExport(cluster *spec.Cluster, state *observe.State) kube.Export {
	return newSurvey(cluster, state).kubeconfigExport()
}

func (s *survey) kubeconfigExport() kube.Export {
	return s.exportThrough(pick.First(s.servers,
		func(n *node) bool { return n.Role.ControlPlane && n.standing == member },
		func(n *node) bool { return n.Role.ControlPlane && n.standing == newcomer },
		func(n *node) bool { return n.Role.ControlPlane }))
}

// exportThrough points at that server, unless there is a shared endpoint.
func (s *survey) exportThrough(n *node) kube.Export {
	export := kube.Export{ClusterName: s.cluster.Name, Endpoint: s.cluster.Endpoint.API}
	if export.Endpoint != "" {
		return export
	}
	address := n.AccessAddress.String()
	if s.cluster.Local.KubeconfigUsesSSHAddress || !n.AccessAddress.IsValid() {
		address = cmp.Or(n.Access.Address, n.Host)
	}
	export.Endpoint = net.JoinHostPort(address, strconv.Itoa(rke2.APIPort))
	return export
}

// saveToken stores a new cluster's token before any host learns it.
type saveToken struct {
	path, token string
}

func (s saveToken) run(context.Context, *Env, reporter) error {
	return localfile.Write(s.path, 0o600, []byte(s.token+"\n"))
}

type exportKubeconfig struct {
	host, path string
	export     kube.Export
}

func (e exportKubeconfig) run(ctx context.Context, env *Env, _ reporter) error {
	ctx, cancel := context.WithTimeout(ctx, scriptTimeout)
	defer cancel()
	source, err := kube.ReadKubeconfig(ctx, env.Hosts[e.host])
	if err != nil {
		return fmt.Errorf("%s: %w", e.host, err)
	}
	content, err := e.export.Render(source)
	if err != nil {
		return fmt.Errorf("%s: %w", e.host, err)
	}
	if earlier, err := os.ReadFile(e.path); err == nil && len(earlier) > 0 && !kube.IsExport(earlier, content) {
		if err := (setKubeconfigAside{e.path}).run(ctx, env, nil); err != nil {
			return err
		}
	}
	return localfile.Write(e.path, 0o600, content)
}

// setKubeconfigAside keeps one that is not this cluster's. Left in its place, it would speak against the cluster.
type setKubeconfigAside struct{ path string }

func (s setKubeconfigAside) run(_ context.Context, env *Env, _ reporter) error {
	aside := s.path + ".before-" + time.Now().UTC().Format("20060102T150405")
	env.Warn("the earlier " + s.path + " is not this cluster's, and is kept as " + aside)
	return os.Rename(s.path, aside)
}

// fetchFile copies a host's file to the operator's machine.
type fetchFile struct {
	host, from, to string
	mode           fs.FileMode
}

func (f fetchFile) run(ctx context.Context, env *Env, _ reporter) error {
	ctx, cancel := context.WithTimeout(ctx, slowScriptTimeout)
	defer cancel()
	return localfile.Stream(f.to, f.mode, func(w io.Writer) error { return env.Hosts[f.host].Download(ctx, f.from, w) })
}
