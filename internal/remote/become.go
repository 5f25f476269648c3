package remote

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/shell"
)

const (
	sudoPrompt = "drover-sudo-password:"
	// becomeTimeout is long because sudo waits for DNS on a host that cannot resolve its own name.
	becomeTimeout = 30 * time.Second
	// longestGreeting bounds what start-up files may print.
	longestGreeting = 1 << 20
)

// readyLine holds a process id, so that sudo cannot produce it by quoting the command that it refuses.
var readyLine = regexp.MustCompile(`drover-ready-\d+\r?\n$`)

var errNeedsTerminal = errors.New("sudo asks for a terminal")

// loginCommand is what the login shell runs. To mean the same in sh, csh and fish, it is one line of plain and
// single-quoted words, with no backslash, no exclamation mark and no quote within a quote.
func loginCommand(tag string, root, password, terminal bool) string {
	outer := `LC_ALL=C; export LC_ALL; exec "$@" 2>&1`
	// Under -c -s, dash goes on to read its input, which spares a start of the shell. Others would exit.
	flags, inner := "-c -s", `echo drover-ready-$$; [ /bin/sh -ef /bin/dash ] || exec /bin/sh -s `+tag
	if terminal {
		// A raw terminal passes every byte; under use_pty there is a second one behind sudo. The cats keep the
		// shell from turning interactive and programs from paging, and make a hang-up an ordinary end of input.
		const raw = `stty raw -echo -iexten; `
		flags, outer = "-c", raw+outer
		inner = raw + `echo drover-ready-$$; cat | { trap "" HUP; /bin/sh -s ` + tag + ` | cat; kill $$; }`
	}
	sudo := "sudo -H -n "
	switch {
	case root:
		sudo = ""
	case password:
		sudo = "sudo -H -S -p " + sudoPrompt + " "
	}
	return fmt.Sprintf("exec /bin/sh -c '%s' sh %s/bin/sh %s '%s'", outer, sudo, flags, inner)
}

// newShell opens a root shell. It asks for a terminal only where sudo insists, as a terminal is slower.
func (h *Host) newShell(ctx context.Context) (*rootShell, error) {
	if h.sendsPassword() {
		// One at a time, so that a password that has become wrong is sent only once.
		select {
		case h.sudoTurn <- struct{}{}:
			defer func() { <-h.sudoTurn }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if h.sudoRefusal != nil {
			return nil, h.sudoRefusal
		}
	}
	sh, err := h.become(ctx, h.needsTerminal.Load())
	if errors.Is(err, errNeedsTerminal) {
		h.fleet.trace(h.name, "sudo has requiretty; asking for a terminal")
		h.needsTerminal.Store(true)
		return h.become(ctx, true)
	}
	return sh, err
}

func (h *Host) sendsPassword() bool { return h.becomePassword != "" && !h.transport.isRoot() }

func (h *Host) become(ctx context.Context, terminal bool) (*rootShell, error) {
	limited, cancel := context.WithTimeout(ctx, max(becomeTimeout, h.fleet.options.Timeout))
	defer cancel()
	sh := &rootShell{tag: "drover-" + rand.Text(), mark: rand.Text()}
	sh.unsent = script("prelude", shell.Vars{"drover_mark": sh.mark})
	command := loginCommand(sh.tag, h.transport.isRoot(), h.sendsPassword(), terminal)
	var err error
	if sh.channel, err = h.transport.start(ctx, command, terminal); err != nil {
		return nil, err
	}
	sh.output = bufio.NewReaderSize(sh.stdout, 64<<10)
	stop := context.AfterFunc(limited, sh.close)
	said, err := h.awaitReady(sh)
	if stop() && err == nil {
		return sh, nil
	}
	sh.close()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, ErrBecome):
		return nil, err
	case sh.linkLost(ctx):
		return nil, linkLost(h.name)
	case limited.Err() != nil:
		return nil, failure(h.name, ErrBecome, "no root shell appeared in time (last output: %q)\n"+
			"Check that 'sudo true' returns at once there, and that no start-up file waits for input.", lastLines(said))
	}
	return nil, h.explainRefusal(cmp.Or(strings.TrimSpace(said), sh.stderr.String()), sh.stderr.String(), terminal)
}

// awaitReady skips what start-up files print and answers sudo's prompt. It sends nothing unasked, so a password
// cannot end up as a command. On failure it returns what it read.
func (h *Host) awaitReady(sh *rootShell) (string, error) {
	var said []byte
	answered := false
	for len(said) < longestGreeting {
		next, err := sh.output.ReadByte()
		if err != nil {
			return string(said), err
		}
		said = append(said, next)
		if next == '\n' && readyLine.Match(said[max(0, len(said)-40):]) {
			return "", nil
		}
		if !h.sendsPassword() || !bytes.HasSuffix(said, []byte(sudoPrompt)) {
			continue
		}
		switch {
		case answered:
			h.sudoRefusal = failure(h.name, ErrBecome, "sudo refused the password, which was not sent again\n"+
				"Correct ansible_become_password, or give the right one with -K or --become-password-file.")
			return "", h.sudoRefusal
		case strings.ContainsAny(h.becomePassword, "\r\n\x00"):
			return "", failure(h.name, ErrBecome, "the sudo password holds a line break, which sudo cannot read\nCorrect ansible_become_password.")
		}
		answered, said = true, said[:0]
		if _, err := io.WriteString(sh.input, h.becomePassword+"\n"); err != nil {
			return "", err
		}
	}
	return string(said), io.ErrShortBuffer
}

// explainRefusal reads the last words of sudo or sudo-rs, which LC_ALL=C has kept in English.
func (h *Host) explainRefusal(said, stderr string, terminal bool) error {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(said, phrase) })
	}
	refusal := func(cause, remedy string) error { return failure(h.name, ErrBecome, "%s\n%s", cause, remedy) }
	switch {
	case says("must have a tty") && !terminal:
		return errNeedsTerminal
	case says("must have a tty"):
		return refusal("sudo has requiretty, and sshd gives no terminal", "Allow PermitTTY, or turn requiretty off for this user.")
	case says("password is required", "authentication is required"):
		return refusal("sudo needs a password", "Give it with -K, --become-password-file or ansible_become_password.")
	case says("incorrect password attempt", "incorrect authentication attempt") && h.sendsPassword():
		h.sudoRefusal = refusal("sudo refused the password, which was not sent again", "Correct ansible_become_password, or use -K.")
		return h.sudoRefusal
	case says("sudo: not found"):
		return refusal("sudo is not installed", "Install it, or log in as root with -u root.")
	case says("sudoers", "not allowed to", "may not run", "afraid I can't do that"):
		return refusal(lastLines(said), "Let this user run /bin/sh through sudo, or choose another with -u or ansible_user.")
	}
	if said != stderr {
		said = stderr + "\n" + said
	}
	return refusal(fmt.Sprintf("the login ended without a shell (last output: %q)", lastLines(said)),
		"Check that 'ssh HOST sudo /bin/sh -c id' works for this user.")
}
