package action

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/localfile"
)

// SaveToken stores a new cluster's token before any host learns it.
type SaveToken struct {
	Path, Token string
}

func (s SaveToken) Run(context.Context, *Env, Reporter) error {
	return localfile.Write(s.Path, 0o600, []byte(s.Token+"\n"))
}

type ExportKubeconfig struct {
	Host, Path string
	Export     kube.Export
}

func (e ExportKubeconfig) Run(ctx context.Context, env *Env, _ Reporter) error {
	ctx, cancel := context.WithTimeout(ctx, ScriptTimeout)
	defer cancel()
	source, err := kube.ReadKubeconfig(ctx, env.Hosts[e.Host])
	if err != nil {
		return fmt.Errorf("%s: %w", e.Host, err)
	}
	content, err := e.Export.Render(source)
	if err != nil {
		return fmt.Errorf("%s: %w", e.Host, err)
	}
	if earlier, err := os.ReadFile(e.Path); err == nil && len(earlier) > 0 && !kube.IsExport(earlier, content) {
		if err := (SetKubeconfigAside{e.Path}).Run(ctx, env, nil); err != nil {
			return err
		}
	}
	return localfile.Write(e.Path, 0o600, content)
}

// SetKubeconfigAside keeps one that is not this cluster's. Left in its place, it would speak against the cluster.
type SetKubeconfigAside struct{ Path string }

func (s SetKubeconfigAside) Run(_ context.Context, env *Env, _ Reporter) error {
	aside := s.Path + ".before-" + time.Now().UTC().Format("20060102T150405")
	env.Warn("the earlier " + s.Path + " is not this cluster's, and is kept as " + aside)
	return os.Rename(s.Path, aside)
}

// FetchFile copies a host's file to the operator's machine.
type FetchFile struct {
	Host, From, To string
	Mode           fs.FileMode
}

func (f FetchFile) Run(ctx context.Context, env *Env, _ Reporter) error {
	ctx, cancel := context.WithTimeout(ctx, slowScriptTimeout)
	defer cancel()
	return localfile.Stream(f.To, f.Mode, func(w io.Writer) error { return env.Hosts[f.Host].Download(ctx, f.From, w) })
}
