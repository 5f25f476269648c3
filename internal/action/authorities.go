package action

import (
	"context"
	"path"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/ca"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
)

// PlaceCAs gives the server that bootstraps a cluster its CAs, unless it has a server CA.
type PlaceCAs struct {
	Host   string
	Data   rke2.DataDir
	Issuer *ca.Issuer
}

func (p PlaceCAs) Run(ctx context.Context, env *Env, _ Reporter) error {
	files, err := p.Issuer.NewCluster(time.Now())
	if err != nil {
		return err
	}
	return env.do(ctx, p.Host, ScriptTimeout, defineWriteFiles(p.Data.TLS(), files)+script("place-cas", shell.Vars{"tls": p.Data.TLS()}))
}

// defineWriteFiles writes the server CA last, so that it stands for all.
func defineWriteFiles(folder string, files ca.Files) string {
	var writes strings.Builder
	for _, name := range ca.Names() {
		if content, given := files[name]; given {
			writes.WriteString(remote.WriteFileScript(path.Join(folder, name), 0o600, content))
		}
	}
	return define("write_files", writes.String())
}
