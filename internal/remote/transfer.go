package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/drover-rke2/drover/internal/shell"
)

// Upload streams size bytes into a file that appears only when it is whole. If the link drops and r is an
// io.Seeker, the upload begins again.
func (h *Host) Upload(ctx context.Context, path string, mode fs.FileMode, r io.Reader, size int64) error {
	script := replaceFileScript(path, mode, "", fmt.Sprint(size))
	if err := h.check(ctx, script); err != nil {
		return err
	}
	var sent int64
	err := h.repeat(ctx, func() (err error) {
		if sent > 0 && !rewind(r, sent) {
			return failure(h.name, ErrUnreachable, "the link dropped while %s was sent\nRun the command again.", path)
		}
		sent, err = h.uploadOnce(ctx, script, r, size)
		return err
	})
	return h.nameTransfer("write", path, err)
}

func rewind(r io.Reader, by int64) bool {
	seeker, ok := r.(io.Seeker)
	if !ok {
		return false
	}
	_, err := seeker.Seek(-by, io.SeekCurrent)
	return err == nil
}

// uploadOnce returns how much it took from r.
func (h *Host) uploadOnce(ctx context.Context, script string, r io.Reader, size int64) (int64, error) {
	sh, err := h.beginAlone(ctx, "drover_run "+shell.Quote(h.pendingOrphans()+script))
	if err != nil {
		return 0, err
	}
	defer sh.close()
	defer context.AfterFunc(ctx, sh.close)()

	source := &meteredReader{reader: r}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		if _, err := io.CopyN(sh.input, source, size); err != nil && source.err != nil {
			sh.close()
		}
	}()
	err = sh.finish(io.Discard)
	sh.close()
	select {
	case <-copied:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	switch {
	case scriptEnded(err):
		return source.count, err
	case source.err != nil && source.count < size:
		return source.count, fmt.Errorf("%s: the data to upload ended after %d of %d bytes: %w", h.name, source.count, size, source.err)
	}
	return source.count, h.abandon(ctx, sh, err)
}

// Download streams a file into w. If the link drops it goes on where it stopped, unless the file has changed.
func (h *Host) Download(ctx context.Context, path string, w io.Writer) error {
	describe := "stat -L -c '%i %s %y' -- " + shell.Quote(path)
	description, err := h.Run(ctx, describe)
	if err != nil {
		return h.nameTransfer("read", path, err)
	}
	sink := &meteredWriter{writer: w}
	err = h.repeat(ctx, func() error {
		script := fmt.Sprintf("tail -c +%d -- %s", sink.count+1, shell.Quote(path))
		if sink.count > 0 {
			script = fmt.Sprintf(`[ "$(%s)" = %s ] || { echo 'it changed while the link was down' >&2; exit 1; }; %s`,
				describe, shell.Quote(strings.TrimSpace(string(description))), script)
		}
		return h.runOnce(ctx, script, sink)
	})
	return h.nameTransfer("read", path, err)
}

func (h *Host) nameTransfer(verb, path string, err error) error {
	if _, exited := errors.AsType[*ExitError](err); exited {
		return fmt.Errorf("%s: %s %s: %w", h.name, verb, path, err)
	}
	return err
}

type meteredReader struct {
	reader io.Reader
	count  int64
	err    error
}

func (m *meteredReader) Read(p []byte) (n int, err error) {
	n, m.err = m.reader.Read(p)
	m.count += int64(n)
	return n, m.err
}

type meteredWriter struct {
	writer io.Writer
	count  int64
}

func (m *meteredWriter) Write(p []byte) (int, error) {
	n, err := m.writer.Write(p)
	m.count += int64(n)
	return n, err
}
