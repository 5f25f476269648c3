package actiontest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"regexp"
	"strings"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/shell/shelltest"
)

// Host runs on a temporary folder each script for which it has no answer.
type Host struct {
	*shelltest.Host
	answers
	name, LastScript string
}

func (w *World[E, R]) NewHost(name string) *Host {
	return &Host{Host: shelltest.New(w.T), answers: answers{log: &w.log}, name: name}
}

func (h *Host) Mode(path string) string {
	info, err := os.Stat(h.Root + path)
	if err != nil {
		panic(err)
	}
	return fmt.Sprintf("%o", info.Mode().Perm())
}

var (
	detached    = regexp.MustCompile(`\Astep=.*\nstep_text='((?:[^']|'\\'')*)'\nstep_unit='(.*)'\n`)
	fileContent = regexp.MustCompile(`\(content='(?:[^']|'\\'')*'\n`)
	contentPath = regexp.MustCompile(`([ '>=])(/var/lib/|/proc/|/usr/local/)`)
)

// Run takes a script out of install.Detached, and points the files that it writes at the folder too, since some are scripts.
func (h *Host) Run(ctx context.Context, script string) ([]byte, error) {
	if match := detached.FindStringSubmatch(script); match != nil {
		h.log.Note(h.name + " " + match[2])
		script = strings.ReplaceAll(match[1], `'\''`, "'")
	}
	h.LastScript = script
	if text, answer := h.find(script); text != "" {
		h.log.Note(h.name + " " + text)
		if err, failed := answer.(error); failed {
			return nil, err
		}
		return []byte(answer.(string)), nil
	}
	h.log.Note(h.name + " script")
	return h.Host.Run(ctx, fileContent.ReplaceAllStringFunc(script, func(content string) string {
		return contentPath.ReplaceAllString(content, "${1}"+h.Root+"${2}")
	}))
}

// Dial makes package etcd ask through Run.
func (h *Host) Dial(context.Context, string, string) (net.Conn, error) {
	return nil, remote.ErrForwardingDenied
}

func (h *Host) Stream(ctx context.Context, script string, line func(string)) error {
	output, err := h.Run(ctx, script)
	for text := range strings.Lines(string(output)) {
		line(text)
	}
	return err
}

func (h *Host) Upload(_ context.Context, path string, _ fs.FileMode, r io.Reader, size int64) error {
	h.log.Note(h.name + " upload")
	content, err := io.ReadAll(io.LimitReader(r, size))
	h.Write(path, string(content))
	return err
}

func (h *Host) Download(_ context.Context, path string, w io.Writer) error {
	content, err := os.ReadFile(h.Root + strings.TrimPrefix(path, h.Root))
	if err == nil {
		_, err = io.Copy(w, bytes.NewReader(content))
	}
	return err
}
