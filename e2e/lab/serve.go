package lab

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/drover-rke2/drover/e2e/internal/cache"
	"github.com/drover-rke2/drover/e2e/release"
)

// Serve makes this process, which Up put into a new network namespace, the lab's network and release server.
func (l *Lab) Serve(owner int) error {
	if err := createBridge(); err != nil {
		return err
	}
	for _, entry := range slices.AppendSeq([]string{l.Assets.Base, l.Assets.Layer, l.Assets.Releases}, maps.Values(l.Assets.Images)) {
		held, err := cache.Hold(entry)
		if err != nil {
			return err
		}
		defer held.Close()
	}
	log, err := os.OpenFile(l.RequestLog(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	ended := make(chan error)
	go func() { ended <- http.ListenAndServe(ReleaseAddress, release.NewServer(l.Assets.Releases, log)) }()
	if owner != 0 {
		go func() { ended <- l.downAfter(owner) }()
	}
	return <-ended
}

// downAfter removes the lab once a process has ended, so that a killed test leaves nothing behind.
func (l *Lab) downAfter(owner int) error {
	process, err := unix.PidfdOpen(owner, 0)
	if err != nil {
		return fmt.Errorf("watch process %d: %w", owner, err)
	}
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(process), Events: unix.POLLIN}}, -1); err != unix.EINTR {
			break
		}
	}
	// Down kills the lab's cgroup, so this process must leave it first.
	outside := filepath.Join(filepath.Dir(l.Cgroup), "cgroup.procs")
	if err := os.WriteFile(outside, []byte(strconv.Itoa(os.Getpid())), 0); err != nil {
		return err
	}
	return l.Down()
}
