package release

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/drover-rke2/drover/engine"
	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/localfile"
	"github.com/drover-rke2/drover/internal/poll"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

const (
	// stallLimit is how long a request may go without a byte.
	stallLimit = 30 * time.Second
	// largestAnswer bounds what Get reads into memory.
	largestAnswer = 1 << 20
)

var errStalled = fmt.Errorf("nothing arrived for %s", stallLimit)

// statusError is an answer other than the one that was hoped for.
type statusError int

func (e statusError) Error() string { return fmt.Sprintf("HTTP %d", int(e)) }

// passing reports whether a server that answered so may do better later.
func (e statusError) passing() bool {
	return e >= http.StatusInternalServerError || e == http.StatusTooManyRequests || e == http.StatusRequestTimeout
}

// FromHere makes requests from the operator's machine, through the proxy that its environment names.
type FromHere struct {
	Retry spec.Retry
}

func (g FromHere) Get(ctx context.Context, address string, followRedirects bool) (answer Response, err error) {
	err = g.request(ctx, address, followRedirects, func(response *http.Response, body io.Reader) (err error) {
		answer = Response{Status: response.StatusCode, Location: response.Header.Get("Location")}
		answer.Body, err = io.ReadAll(io.LimitReader(body, largestAnswer))
		return err
	})
	return answer, err
}

// Fetch downloads a file unless path has it, and reports which. The file appears only when whole and of the right sum.
// A total of 0 is unknown.
func (g FromHere) Fetch(
	ctx context.Context, root string, file install.Artifact, path string, progress func(done, total int64),
) (fetched bool, err error) {
	if sum, err := sumOfFile(ctx, path); err == nil && sum == file.SHA256 {
		return false, nil
	}
	address := rke2.ArtifactURL(root, file.Version, file.Name)
	err = g.request(ctx, address, true, func(response *http.Response, body io.Reader) error {
		if response.StatusCode != http.StatusOK {
			return statusError(response.StatusCode)
		}
		return localfile.Stream(path, 0o644, func(w io.Writer) error {
			var done int64
			sum, err := sumWhileReading(io.TeeReader(Watch(body, func(n int) {
				done += int64(n)
				progress(done, max(response.ContentLength, 0))
			}), w))
			if err == nil && sum != file.SHA256 {
				return fmt.Errorf("its SHA-256 is %s, not %s; check the mirror, and that any rke2_checksums are this release's", sum, file.SHA256)
			}
			return err
		})
	})
	if err != nil {
		return false, fmt.Errorf("download %s: %w", address, err)
	}
	return true, nil
}

// request tries again after whatever may pass: a lost connection, a busy server, wrong bytes.
func (g FromHere) request(ctx context.Context, address string, followRedirects bool, read func(*http.Response, io.Reader) error) error {
	for tries := 0; ; tries++ {
		err := requestOnce(ctx, address, followRedirects, read)
		status, answered := errors.AsType[statusError](err)
		if _, onDisk := errors.AsType[*os.PathError](err); err == nil || onDisk || tries >= g.Retry.Times || (answered && !status.passing()) {
			return err
		}
		if err := poll.Sleep(ctx, g.Retry.Delay); err != nil {
			return err
		}
	}
}

func requestOnce(ctx context.Context, address string, followRedirects bool, read func(*http.Response, io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallLimit, func() { cancel(errStalled) })
	defer stall.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, http.NoBody)
	if err != nil {
		return err
	}
	// Some servers label a .tar.gz as gzip-encoded, and Go would then unpack it.
	request.Header.Set("Accept-Encoding", "identity")
	var client http.Client
	if !followRedirects {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	response, err := client.Do(request)
	if failure, named := errors.AsType[*url.Error](err); named {
		return failure.Err // the caller names the URL
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if status := statusError(response.StatusCode); status.passing() {
		return status
	}
	return read(response, Watch(response.Body, func(int) { stall.Reset(stallLimit) }))
}

func sumOfFile(ctx context.Context, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	return sumWhileReading(file)
}

func sumWhileReading(r io.Reader) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, r)
	return hex.EncodeToString(hash.Sum(nil)), err
}

// Cache downloads each file once into the user's cache folder, however many hosts wait for it. The zero value is ready.
type Cache struct {
	fetches sync.Map
}

// Path returns where the verified file lies. Only the first caller's progress is told.
func (c *Cache) Path(ctx context.Context, source spec.Release, file install.Artifact, progress func(done, total int64)) (string, error) {
	fetch, _ := c.fetches.LoadOrStore(file, sync.OnceValues(func() (string, error) {
		dir, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("find a folder to download into: %w", err)
		}
		path := filepath.Join(dir, "drover", "releases", file.Version.String(), file.Name)
		_, err = FromHere{source.Retry}.Fetch(ctx, source.ArtifactURL, file, path, progress)
		return path, err
	}))
	return fetch.(func() (string, error))()
}

// Reporting passes a transfer's progress on a few times a second, however small its steps.
func Reporting(report func(engine.Progress)) func(done, total int64) {
	var last time.Time
	return func(done, total int64) {
		if time.Since(last) > 200*time.Millisecond {
			last = time.Now()
			report(engine.Progress{Done: done, Total: total})
		}
	}
}

// Watch tells saw how much each read gave.
func Watch(r io.Reader, saw func(n int)) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		n, err := r.Read(p)
		saw(n)
		return n, err
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
