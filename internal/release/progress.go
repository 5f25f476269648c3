package release

import (
	"io"
	"time"

	"github.com/drover-rke2/drover/engine"
)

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
