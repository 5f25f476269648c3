package tasks

import (
	"context"
	"fmt"
	"time"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/kube"
	"github.com/drover-rke2/drover/internal/release"
	"github.com/drover-rke2/drover/internal/remote"
)

const (
	// scriptTimeout bounds a script that only writes files and talks to systemd.
	scriptTimeout = 5 * time.Minute
	// slowScriptTimeout bounds one that downloads or installs.
	slowScriptTimeout = time.Hour
)

// Env is what tasks act through.
type Env struct {
	Hosts map[string]*remote.Host
	API   *kube.Client
	// WaitTimeout bounds each wait for a unit or for the cluster's health.
	WaitTimeout time.Duration
	// Warn tells the operator of something that does not fail its task.
	Warn func(message string)
	// Confirm asks the operator. It is nil without a terminal.
	Confirm func(ctx context.Context, question string) (bool, error)

	releases release.Cache
}

type reporter func(engine.Progress)

func (r reporter) say(message string) { r(engine.Progress{Message: message}) }

// run runs a script on a host, with a deadline.
func (e *Env) run(ctx context.Context, host string, timeout time.Duration, script string) (string, error) {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	output, err := e.Hosts[host].Run(limited, script)
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		return "", fmt.Errorf("the host did not finish within %s", timeout)
	}
	return string(output), err
}
