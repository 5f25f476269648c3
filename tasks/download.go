package tasks

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/release"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/spec"
)

// download has a host fetch and verify a release file.
type download struct {
	host, url, script string
}

func (d download) run(ctx context.Context, env *Env, report reporter) error {
	ctx, cancel := context.WithTimeout(ctx, slowScriptTimeout)
	defer cancel()
	err := env.Hosts[d.host].Stream(ctx, d.script, func(line string) {
		done, total := install.ParseProgress(line)
		report(engine.Progress{Done: done, Total: total})
	})
	if err != nil {
		return fmt.Errorf("%s: %w", d.url, err)
	}
	return nil
}

// slowestPush, in bytes a second, stretches a push's deadline with the size of its file.
const slowestPush = 50_000

// push sends release files from the operator's machine, except those that the host has.
type push struct {
	host  string
	files []install.Artifact
	// local holds the files' paths. One that it lacks is first downloaded from source.
	local  map[string]string
	source spec.Release
}

func (p push) run(ctx context.Context, env *Env, report reporter) error {
	for _, file := range p.files {
		if err := p.send(ctx, env, file, report); err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
	}
	return nil
}

func (p push) send(ctx context.Context, env *Env, file install.Artifact, report reporter) error {
	if has, err := env.run(ctx, p.host, slowScriptTimeout, install.HasScript(file)); err != nil || has != "" {
		return err
	}
	path, inDir := p.local[file.Name]
	if !inDir {
		var err error
		if path, err = env.releases.Path(ctx, p.source, file, release.Reporting(report)); err != nil {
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
	if err := upload(ctx, env.Hosts[p.host], file.Unchecked(), content, info.Size(), report); err != nil {
		return err
	}
	_, err = env.run(ctx, p.host, slowScriptTimeout, install.AcceptScript(file))
	return err
}

// upload writes a large file of mode 0600.
func upload(ctx context.Context, host *remote.Host, path string, content io.ReadSeeker, size int64, report reporter) error {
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
