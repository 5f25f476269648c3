package tasks

import (
	"context"
	"fmt"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/install"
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
