package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"
)

// ErrInterrupted is Ctrl-C or Ctrl-D at a prompt.
var ErrInterrupted = errors.New("interrupted")

// OpenTerminal returns nil where there is no terminal.
func OpenTerminal() *Terminal {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return nil
	}
	tty.Close()
	return &Terminal{}
}

// Terminal is a Prompter that asks on /dev/tty, as ssh does, so that it works with input and output redirected.
type Terminal struct {
	mu sync.Mutex
	// interrupted spares the operator a Ctrl-C for each question that is waiting its turn.
	interrupted bool
}

// Secret reads a line without showing it.
func (t *Terminal) Secret(ctx context.Context, prompt string) (string, error) {
	return t.ask(ctx, func(line *term.Terminal) (string, error) { return line.ReadPassword(prompt) })
}

// Line reads a line. The prompt may have several.
func (t *Terminal) Line(ctx context.Context, prompt string) (string, error) {
	answer, err := t.ask(ctx, func(line *term.Terminal) (string, error) {
		last := strings.LastIndex(prompt, "\n") + 1
		fmt.Fprint(line, prompt[:last])
		line.SetPrompt(prompt[last:])
		return line.ReadLine()
	})
	return strings.TrimSpace(answer), err
}

func (t *Terminal) Confirm(ctx context.Context, question string) (bool, error) {
	answer, err := t.Line(ctx, question+" (yes/no) ")
	return strings.EqualFold(answer, "yes") || strings.EqualFold(answer, "y"), err
}

// ask reads in raw mode, where Ctrl-C is a key, so that the terminal is always put back as it was.
func (t *Terminal) ask(ctx context.Context, read func(*term.Terminal) (string, error)) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.interrupted {
		return "", ErrInterrupted
	}
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	defer tty.Close()
	fd := int(tty.Fd())
	before, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, before) }()
	line := term.NewTerminal(tty, "")
	if width, height, err := term.GetSize(fd); err == nil && width > 0 {
		_ = line.SetSize(width, height)
	}
	answer, err := await(ctx, func() (string, error) { return read(line) }, func(string) {})
	if errors.Is(err, io.EOF) || ctx.Err() != nil {
		t.interrupted = true
		fmt.Fprint(tty, "\r\n")
		return "", ErrInterrupted
	}
	return answer, err
}
