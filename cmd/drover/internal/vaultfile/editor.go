package vaultfile

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/localfile"
	"github.com/drover-rke2/drover/internal/shlex"
)

// Edit lets the user change a draft, and saves it in the file, which is made if its Content is nil. After any error the file is as it was.
// again is told why an edit was not saved, and says whether to go back to the editor with it.
func Edit(ctx context.Context, f File, draft *Draft, again func(cause error) bool) (changed bool, err error) {
	dir, remove, err := privateDir()
	if err != nil {
		return false, err
	}
	defer remove()
	// The name tells the editor the syntax, and the user the file.
	path := filepath.Join(dir, filepath.Base(f.Path))
	if err := os.WriteFile(path, draft.Text, 0o600); err != nil {
		return false, err
	}
	for {
		edited, err := runEditor(ctx, path)
		if err != nil || bytes.Equal(edited, draft.Text) {
			return false, err
		}
		sealed, err := draft.Seal(edited)
		if err != nil {
			err = exit.Refusef("%s: not saved: %w", f.Path, err)
		} else if err = save(ctx, f, sealed); errors.Is(err, localfile.ErrChanged) {
			if err = rescue(f, sealed); errors.Is(err, localfile.ErrChanged) {
				return false, err
			}
		}
		if err == nil || ctx.Err() != nil || !again(err) {
			return err == nil, err
		}
	}
}

func save(ctx context.Context, f File, content []byte) error {
	if f.Content != nil {
		return localfile.ReplaceAll(ctx, []localfile.Change{{Path: f.Path, Old: f.Content, New: content}})
	}
	if _, err := os.Stat(f.Path); err == nil {
		return localfile.ErrChanged
	}
	return localfile.Write(f.Path, 0o600, content)
}

// rescue keeps an edit that would undo someone else's, under a name that no inventory reads.
func rescue(f File, sealed []byte) error {
	path := f.Path + ".edited-" + strings.ToLower(rand.Text()[:6]) + "~"
	if err := localfile.Write(path, 0o600, sealed); err != nil {
		return fmt.Errorf("%s was changed meanwhile, and the edit cannot be kept beside it: %w", f.Path, err)
	}
	return exit.Refusef("%s: not saved: %w\nYour version is in %s, encrypted. Compare the two with 'drover vault view'.",
		f.Path, localfile.ErrChanged, path)
}

// privateDir makes a folder for clear text and the editor's swap files. A shell of its own session waits for this process to end,
// and removes the folder even after kill -9.
func privateDir() (dir string, remove func(), err error) {
	if dir, err = os.MkdirTemp("", "drover-vault-"); err != nil {
		return "", nil, err
	}
	janitor := exec.Command("/bin/sh", "-c", `trap '' HUP INT TERM; read -r _; command -p rm -rf -- "$1"`, "sh", dir)
	janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	alive, err := janitor.StdinPipe()
	if err == nil {
		err = janitor.Start()
	}
	if err != nil {
		return "", nil, errors.Join(err, os.Remove(dir))
	}
	return dir, func() {
		alive.Close()
		_, _ = janitor.Wait(), os.RemoveAll(dir) // either is enough
	}, nil
}

func runEditor(ctx context.Context, path string) ([]byte, error) {
	editor := cmp.Or(os.Getenv("ANSIBLE_EDITOR"), os.Getenv("EDITOR"), os.Getenv("VISUAL"), "vi")
	words, err := shlex.Split(editor)
	if err != nil || len(words) == 0 {
		return nil, exit.Refusef("the editor %q is not a command\nSet EDITOR.", editor)
	}
	cmd := exec.CommandContext(ctx, words[0], append(words[1:], path)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	// The editor gets the time to put the terminal back.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 2*time.Second
	if err := cmd.Start(); err != nil {
		return nil, exit.Refusef("the editor does not start: %w\nSet EDITOR.", err)
	}
	if err := cmp.Or(cmd.Wait(), ctx.Err()); err != nil {
		return nil, fmt.Errorf("the editor failed: %w\nNo file was changed.", err)
	}
	return os.ReadFile(path)
}
