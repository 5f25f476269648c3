package action

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

// SiteChange writes a file of the site's, or takes it away and puts back the original.
type SiteChange struct {
	File spec.SiteFile
	// SameContent spares the upload.
	Remove, SameContent bool
}

// WriteSiteFiles keeps each file that it is the first to replace. OnTrial also keeps what RollBackSite goes back to.
type WriteSiteFiles struct {
	Host    string
	Changes []SiteChange
	OnTrial bool
}

func stagedPath(dest string) string {
	return path.Join(path.Dir(dest), ".drover-new-"+record.SiteFileID(dest))
}

// siteScript takes no file for a verb that concerns them all.
func siteScript(verb string, file spec.SiteFile) string {
	return "(" + script("site-files", shell.Vars{
		"verb": verb, "site_dir": record.SiteFilesDir, "previous_dir": record.SitePreviousDir,
		"dest": file.Dest, "id": record.SiteFileID(file.Dest), "staged": stagedPath(file.Dest), "flags": observe.FlagsOf(file),
		"sum": file.SHA256, "owner": file.Owner + ":" + file.Group, "mode": fmt.Sprintf("%05o", file.Mode),
	}) + ")\n"
}

func (w WriteSiteFiles) Run(ctx context.Context, env *Env, report Reporter) error {
	for _, change := range w.Changes {
		report.Say(change.File.Dest)
		if err := w.apply(ctx, env, change); err != nil {
			return fmt.Errorf("%s: %w", change.File.Dest, err)
		}
	}
	return nil
}

func (w WriteSiteFiles) apply(ctx context.Context, env *Env, change SiteChange) error {
	file, text := change.File, "set -e\n"
	if w.OnTrial {
		text += siteScript("checkpoint", file)
	}
	if change.Remove {
		return env.do(ctx, w.Host, slowScriptTimeout, text+siteScript("remove", file))
	}
	if !change.SameContent {
		var content io.Reader = bytes.NewReader(file.Content)
		if file.Source != "" {
			source, err := os.Open(file.Source)
			if err != nil {
				return err
			}
			defer source.Close()
			content = source
		}
		if err := env.Hosts[w.Host].Upload(ctx, stagedPath(file.Dest), 0o600, content, file.Size); err != nil {
			return err
		}
	}
	return env.do(ctx, w.Host, slowScriptTimeout, text+siteScript("write", file))
}

// RollBackSite and EndSiteTrial name a host.
type (
	RollBackSite string
	EndSiteTrial string
)

func (host RollBackSite) Run(ctx context.Context, env *Env, _ Reporter) error {
	return env.do(ctx, string(host), slowScriptTimeout, siteScript("roll-back", spec.SiteFile{}))
}

func (host EndSiteTrial) Run(ctx context.Context, env *Env, _ Reporter) error {
	return env.do(ctx, string(host), ScriptTimeout, siteScript("end-trial", spec.SiteFile{}))
}
