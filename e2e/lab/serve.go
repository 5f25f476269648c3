package lab

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/drover-rke2/drover/e2e/internal/cache"
	"github.com/drover-rke2/drover/e2e/registry"
	"github.com/drover-rke2/drover/e2e/release"
)

// Serve makes this process, which Up put into a new network namespace, the lab's network, release server and registry.
func (l *Lab) Serve(owner int) error {
	if err := createBridge(); err != nil {
		return err
	}
	var stores []string
	if l.Assets.Real != nil {
		stores = l.Assets.Real.Stores
	}
	entries := append([]string{l.Assets.Base, l.Assets.Layer, l.Assets.Releases}, stores...)
	for _, entry := range slices.AppendSeq(entries, maps.Values(l.Assets.Images)) {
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
	releases, err := release.NewServer(l.Assets.Releases, log)
	if err != nil {
		return err
	}
	if l.Assets.Real != nil {
		releases = release.WithImageLists(releases, l.Assets.Real.Images)
	}
	images, err := registry.NewServer(stores)
	if err != nil {
		return err
	}
	ended := make(chan error)
	go func() { ended <- http.ListenAndServe(ReleaseAddress, releases) }()
	go func() {
		ended <- http.ListenAndServeTLS(registryAddress, l.path(registryCertificate), l.path(registryKey), images)
	}()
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
	if err := l.leave(); err != nil {
		return err
	}
	return l.Down()
}
