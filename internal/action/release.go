package action

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"time"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/release"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

// Download has a host fetch and verify a release file.
type Download struct {
	Host    string
	Tarball install.Artifact
	Source  spec.Release
	Proxy   spec.Proxy
}

func (d Download) Run(ctx context.Context, env *Env, report Reporter) error {
	ctx, cancel := context.WithTimeout(ctx, slowScriptTimeout)
	defer cancel()
	err := env.Hosts[d.Host].Stream(ctx, install.DownloadScript(d.Tarball, d.Source.ArtifactURL, d.Proxy, d.Source.Retry), func(line string) {
		done, total := install.ParseProgress(line)
		report(engine.Progress{Done: done, Total: total})
	})
	if err != nil {
		return fmt.Errorf("%s: %w", rke2.ArtifactURL(d.Source.ArtifactURL, d.Tarball.Version, d.Tarball.Name), err)
	}
	return nil
}

// slowestPush, in bytes a second, stretches a push's deadline with the size of its file.
const slowestPush = 50_000

// Push sends release files from the operator's machine, except those that the host has.
type Push struct {
	Host  string
	Files []install.Artifact
	// Local holds the files' paths. One that it lacks is first downloaded from Source.
	Local  map[string]string
	Source spec.Release
}

func (p Push) Run(ctx context.Context, env *Env, report Reporter) error {
	for _, file := range p.Files {
		if err := p.send(ctx, env, file, report); err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	return nil
}

func (p Push) send(ctx context.Context, env *Env, file install.Artifact, report Reporter) error {
	if has, err := env.run(ctx, p.Host, slowScriptTimeout, install.HasScript(file)); err != nil || has != "" {
		return err
	}
	path, inDir := p.Local[file.Name]
	if !inDir {
		var err error
		if path, err = env.releases.Path(ctx, p.Source, file, release.Reporting(report)); err != nil {
			return err
		}
	}
	content, err := os.Open(path)
	if err != nil {
		return err
	}
	defer content.Close()
	info, err := content.Stat()
	if err != nil {
		return err
	}
	if err := upload(ctx, env.Hosts[p.Host], file.Unchecked(), content, info.Size(), report); err != nil {
		return err
	}
	return env.do(ctx, p.Host, slowScriptTimeout, install.AcceptScript(file))
}

// upload writes a large file of mode 0600.
func upload(ctx context.Context, host Host, path string, content io.ReadSeeker, size int64, report Reporter) error {
	ctx, cancel := context.WithTimeout(ctx, slowScriptTimeout+time.Duration(size/slowestPush)*time.Second)
	defer cancel()
	progress := release.Reporting(report)
	watched := release.Watch(content, func(int) {
		if done, err := content.Seek(0, io.SeekCurrent); err == nil {
			progress(done, size)
		}
	})
	// Seeking lets the upload begin again after a dropped link.
	source := struct {
		io.Reader
		io.Seeker
	}{watched, content}
	return host.Upload(ctx, path, 0o600, source, size)
}

type StageRPMs struct {
	Host string
	RPMs *install.RPMs
}

func (s StageRPMs) Run(ctx context.Context, env *Env, _ Reporter) error {
	return env.do(ctx, s.Host, slowScriptTimeout, s.RPMs.StageScript())
}

type RemoveDownload struct{ Host, Version string }

func (r RemoveDownload) Run(ctx context.Context, env *Env, _ Reporter) error {
	return env.do(ctx, r.Host, ScriptTimeout, shell.Args(path.Join(record.StageDir, r.Version))+`rm -rf -- "$@"`)
}

// InstallRelease puts staged image archives in place, and installs the RPMs or the tarball if either is set.
type InstallRelease struct {
	Host, Prefix string
	Data         rke2.DataDir
	Archives     []install.Artifact
	Stale        []string
	Tarball      install.Artifact
	RPMs         *install.RPMs
}

func (i InstallRelease) Run(ctx context.Context, env *Env, _ Reporter) error {
	var text string
	if len(i.Archives) > 0 {
		text = install.PlaceScript(i.Archives, i.Stale)
	}
	if i.RPMs != nil {
		text += "set -e\n" + install.FapolicydScript(i.Data, rke2.RPMPrefix) + i.RPMs.InstallScript()
	} else if i.Tarball.Name != "" {
		text += "set -e\n" + install.FapolicydScript(i.Data, i.Prefix) + install.TarballScript(i.Tarball, i.Prefix)
	}
	return env.do(ctx, i.Host, slowScriptTimeout, install.Detached("install", text))
}
