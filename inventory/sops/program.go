package sops

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"
)

// timeout leaves time to type a passphrase, or to touch a hardware key.
const timeout = 5 * time.Minute

// The exit codes of sops that have a message of their own here.
const (
	exitBadMAC      = 24
	exitBadValue    = 25
	exitMACMismatch = 51
	exitNoKey       = 128
)

// Program runs sops, which finds its keys as it always does. The zero value takes sops from PATH. It is safe for concurrent use.
type Program struct {
	Path string
	// Env holds further environment variables, as NAME=value.
	Env []string

	// mu also keeps two runs from asking for a passphrase at once.
	mu       sync.Mutex
	outcomes map[string]outcome
}

type outcome struct {
	plain []byte
	err   error
}

// LockedError says that a file may be sound, but that this machine lacks the program or a key. Its first line can stand alone.
type LockedError struct {
	Recipients    []string
	cause, advice string
}

func (e *LockedError) Error() string {
	return fmt.Sprintf("encrypted with SOPS for %s, and %s\n%s", cmp.Or(strings.Join(e.Recipients, ", "), "no one"), e.cause, e.advice)
}

// Decrypt returns the file's clear text, which touches no disk. It runs sops once for the same content.
func (p *Program) Decrypt(f *File) ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := string(f.Format) + f.text
	o, known := p.outcomes[key]
	if !known {
		if p.outcomes == nil {
			p.outcomes = map[string]outcome{}
		}
		o.plain, o.err = p.run(f)
		p.outcomes[key] = o
	}
	return bytes.Clone(o.plain), o.err
}

var blankLines = regexp.MustCompile(`\n\s*\n`)

func (p *Program) run(f *File) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	program, format := cmp.Or(p.Path, "sops"), string(f.Format)
	// Every version knows --decrypt, while the command 'decrypt' came with 3.9.
	cmd := exec.CommandContext(ctx, program, "--decrypt", "--input-type", format, "--output-type", format, "/dev/stdin")
	var complaint strings.Builder
	cmd.Env, cmd.Stdin, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), p.Env...), strings.NewReader(f.text), &complaint, time.Second
	plain, err := cmd.Output()
	said := blankLines.ReplaceAllString(strings.TrimSpace(complaint.String()), "\n")
	switch code := cmd.ProcessState.ExitCode(); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // an agent that sops started may keep its output open
		return plain, nil
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return nil, &LockedError{f.Recipients, "the program " + program + " was not found", "Install SOPS, and put sops on PATH."}
	case ctx.Err() != nil:
		return nil, fmt.Errorf("encrypted with SOPS, and %s did not end within %v", program, timeout)
	case code == exitNoKey:
		return nil, &LockedError{f.Recipients, "no key at hand opens it",
			"Give sops one of these keys, as with SOPS_AGE_KEY_FILE for age. It says:\n" + said}
	case code == exitBadMAC, code == exitBadValue, code == exitMACMismatch:
		// Here sops would quote a value that was added in the clear.
		return nil, errors.New("encrypted with SOPS, and changed since without it, as by an editor or a merge\n" +
			"Restore the file, and make the change with 'sops edit'.")
	}
	return nil, fmt.Errorf("encrypted with SOPS, and %s failed: %w\n%s", program, err, said)
}
