package operate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sourcegraph/conc/iter"

	"github.com/drover-rke2/drover/cmd/drover/internal/ui"
	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/spec"
)

// mostOutput bounds what is kept of one host's output.
const mostOutput = 1 << 20

// cappedBuffer drops what comes beyond mostOutput, so the command is not held up.
type cappedBuffer struct {
	kept    bytes.Buffer
	dropped int
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	n, _ := b.kept.Write(p[:min(len(p), mostOutput-b.kept.Len())]) // it cannot fail
	b.dropped += len(p) - n
	return len(p), nil
}

// Exec runs the operator's command on the hosts within the limit, so many at once, or all for 0. It reads nothing else of them.
func (s *Session) Exec(ctx context.Context, command string, atOnce int, mask func(string) string) (ui.Executions, error) {
	nodes := s.Chosen()
	hosts, failures, err := s.Connect(ctx, nodes)
	if err != nil {
		return ui.Executions{}, err
	}
	runner := iter.Mapper[*spec.Node, ui.Execution]{MaxGoroutines: cmp.Or(atOnce, len(nodes))}
	return ui.Executions{Hosts: runner.Map(nodes, func(n **spec.Node) ui.Execution {
		one, err := ui.Execution{Host: (*n).Host}, failures[(*n).Host]
		var output cappedBuffer
		if err == nil {
			err = hosts[one.Host].RunOnce(ctx, "exec </dev/null 2>&1\n"+command, &output)
		}
		if one.Output = mask(output.kept.String()); output.dropped > 0 {
			one.Output += fmt.Sprintf("\n(%d more bytes are left out)\n", output.dropped)
		}
		if ended, exited := errors.AsType[*remote.ExitError](err); exited {
			one.ExitCode = &ended.Code
		} else if err == nil {
			one.ExitCode = new(0)
		} else {
			one.Error = s.Masker.Mask(strings.TrimPrefix(err.Error(), one.Host+": "))
		}
		return one
	})}, nil
}

// Host connects to the one host of that name, and reads nothing of it.
func (s *Session) Host(ctx context.Context, name string) (*remote.Host, error) {
	if err := s.Choose([]string{name}); err != nil {
		return nil, err
	}
	hosts, failures, err := s.Connect(ctx, s.Chosen())
	return hosts[name], cmp.Or(err, failures[name])
}

// Logs hands over each line of a component's log on a host.
func (s *Session) Logs(ctx context.Context, name string, request observe.LogRequest, line func(string)) error {
	if err := s.Choose([]string{name}); err != nil {
		return err
	}
	// The probe finds the data folder in use, and the tokens to mask.
	if err := s.Reach(ctx, s.Chosen()); err != nil {
		return err
	}
	n := s.View().Named(name)
	if !n.Reached() {
		return n.Live.Err
	}
	request.Unit, request.Data = n.Role.Unit(), n.DataDirInUse()
	if err := request.Read(ctx, s.Hosts[name], line); err != nil && (ctx.Err() == nil || !request.Follow) {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
