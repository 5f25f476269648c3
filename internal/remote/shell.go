package remote

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/shell"
)

// keptStderr is how much of the end of a script's standard error is kept.
const keptStderr = 16 << 10

var (
	// errShellStale is a shell that ended before it began the script.
	errShellStale = errors.New("the root shell has ended")
	// errShellCut is a shell that ended in the middle of the script.
	errShellCut = errors.New("the root shell ended in the middle of a command")
)

// rootShell is a root shell that reads commands from its channel. It serves one script at a time.
type rootShell struct {
	*channel
	output *bufio.Reader
	// tag is a word in the command line of the shell and its subshells, by which to find them on the host.
	tag string
	// mark delimits answers. Unlike tag it is in no command line, so a script that lists processes cannot print it.
	mark string
	// unsent goes ahead of the first command, to save a packet.
	unsent string
}

// run evaluates a script with nothing on its standard input. After any error but an *ExitError the shell is spent.
func (s *rootShell) run(ctx context.Context, script string, stdout io.Writer) error {
	defer context.AfterFunc(ctx, s.close)()
	if err := s.begin("drover_run " + shell.Quote(script) + " </dev/null"); err != nil {
		return err
	}
	return s.finish(stdout)
}

// begin sends a command line that calls drover_run, and waits until the shell has read it all.
func (s *rootShell) begin(command string) error {
	text := s.unsent + command + "\n"
	s.unsent = ""
	// A write can block on a dead link. Its failure shows as the end of the output.
	go func() { _, _ = io.WriteString(s.input, text) }()
	if err := s.copyToMark(io.Discard); err != nil {
		return errShellStale
	}
	return nil
}

// finish passes on the script's output and returns its result.
func (s *rootShell) finish(stdout io.Writer) error {
	if err := s.copyToMark(stdout); err != nil {
		return err
	}
	status, err := s.output.ReadString(' ')
	if err != nil {
		return errShellCut
	}
	code, err := strconv.Atoi(strings.TrimSpace(status))
	if err != nil {
		return errShellCut
	}
	stderr := &tail{limit: keptStderr}
	if err := s.copyToMark(stderr); err != nil {
		return err
	}
	if code != 0 {
		return &ExitError{Code: code, Stderr: stderr.String()}
	}
	return nil
}

// copyToMark copies output up to the next mark, holding back only bytes that may be the start of one.
func (s *rootShell) copyToMark(w io.Writer) error {
	mark := []byte(s.mark)
	for held := 0; ; {
		if _, err := s.output.Peek(held + 1); err != nil {
			return errShellCut
		}
		seen, _ := s.output.Peek(s.output.Buffered())
		data, _, found := bytes.Cut(seen, mark)
		if !found {
			for held = min(len(seen), len(mark)-1); !bytes.HasSuffix(seen, mark[:held]); {
				held--
			}
			data = seen[:len(seen)-held]
		}
		if len(data) > 0 {
			if _, err := w.Write(data); err != nil {
				return err
			}
		}
		_, _ = s.output.Discard(len(data))
		if found {
			_, _ = s.output.Discard(len(mark))
			return nil
		}
	}
}

// killScript ends this shell and all that it started, from another shell. A script outlives a lost link, and must
// not run beside its own repetition. The brackets keep grep from finding itself.
func (s *rootShell) killScript() string {
	return "(" + script("kill", shell.Vars{"pattern": "[" + s.tag[:1] + "]" + s.tag[1:]}) + ") 2>/dev/null\n"
}
