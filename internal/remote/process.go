package remote

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/drover-rke2/drover/internal/shell"
)

// Process is a script that runs as root on a channel of its own. It is not started again when the link drops.
type Process struct {
	// Stdin reaches the script, which also sees the end of its input when the process is closed or drover dies.
	// It is meant for short messages.
	Stdin io.WriteCloser
	// Stdout must be read to its end if the script prints anything, or Wait will not return.
	Stdout io.Reader

	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// stdinDecoder undoes stdinEncoder. A raw terminal has no way to signal the end of input, so an empty line does.
const stdinDecoder = `while read -r chunk && [ -n "$chunk" ]; do printf "$chunk"; done`

// Start starts a script. Cancelling ctx closes the process.
func (h *Host) Start(ctx context.Context, script string) (*Process, error) {
	if err := h.check(ctx, script); err != nil {
		return nil, err
	}
	var sh *rootShell
	err := h.repeat(ctx, func() (err error) {
		sh, err = h.beginAlone(ctx, stdinDecoder+" | drover_run "+shell.Quote(script))
		return err
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	process := &Process{Stdin: stdinEncoder{sh.input}, Stdout: reader, cancel: cancel, done: make(chan struct{})}
	context.AfterFunc(ctx, func() {
		sh.close()
		writer.Close()
	})
	go func() {
		defer close(process.done)
		defer cancel()
		// The script is left to notice the end of its input, so it does not join the orphans.
		if process.err = sh.finish(writer); !scriptEnded(process.err) {
			process.err = h.causeOf(ctx, sh, process.err)
		}
	}()
	return process, nil
}

// beginAlone gives a command that reads input a shell of its own. The shell exits after it, so that input which
// the command leaves unread is never taken for commands.
func (h *Host) beginAlone(ctx context.Context, command string) (*rootShell, error) {
	sh, err := h.takeShell(ctx)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, sh.close)()
	if err := sh.begin(command + "; exit"); err != nil {
		return nil, h.abandon(ctx, sh, err)
	}
	return sh, nil
}

// Wait returns nil, an *ExitError, ErrUnreachable if the link was lost, or context.Canceled after Close.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Close ends the script's input and stops listening to it, without waiting.
func (p *Process) Close() error {
	p.cancel()
	return nil
}

// stdinEncoder sends bytes as lines of octal escapes.
type stdinEncoder struct{ shell io.Writer }

func (e stdinEncoder) Write(p []byte) (int, error) {
	var lines []byte
	for chunk := range slices.Chunk(p, 512) {
		for _, b := range chunk {
			lines = fmt.Appendf(lines, `\%03o`, b)
		}
		lines = append(lines, '\n')
	}
	if _, err := e.shell.Write(lines); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (e stdinEncoder) Close() error {
	_, err := io.WriteString(e.shell, "\n")
	return err
}
