package lab

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	serverGroup  = "releases"
	bootDeadline = 2 * time.Minute
	bootsAtOnce  = 8
)

// Up boots a new lab in dir. If owner is not 0, the lab removes itself when that process ends.
func Up(dir string, shape Shape, owner int, progress io.Writer) (*Lab, error) {
	nodes, err := shape.nodes()
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	// Down removes the whole folder, so it must hold nothing else.
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return nil, fmt.Errorf("%s is not empty: run `lab down` if it holds a lab, or set LAB_DIR to another folder", dir)
	}
	assets, err := Setup(shape, progress)
	if err != nil {
		return nil, err
	}
	cgroups, err := cgroupsFor("drover-lab-"+rand.Text()[:8], assets.Real != nil)
	if err != nil {
		return nil, err
	}
	l := &Lab{Dir: dir, Format: stateFormat, Nodes: nodes, Assets: assets, OwnDisks: shape.OwnDisks, Cgroups: cgroups}
	if err := l.claim(); err != nil {
		return nil, err
	}
	if err := l.bringUp(owner); err != nil {
		return nil, errors.Join(err, l.Down())
	}
	return l, nil
}

// claim records the lab before anything runs, so that Down can always clean up.
func (l *Lab) claim() error {
	if err := os.MkdirAll(l.Dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(l.path(stateFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(l), file.Close())
}

func (l *Lab) bringUp(owner int) error {
	if err := errors.Join(l.create(), l.writeKeys(), l.writeRegistryKeys(), l.writeInventory()); err != nil {
		return err
	}
	log := l.path("releases.log")
	if err := l.spawn(serverGroup, log, syscall.CLONE_NEWNET, "serve", strconv.Itoa(owner)); err != nil {
		return err
	}
	if err := l.awaitPort(serverGroup, ReleaseAddress, log); err != nil {
		return err
	}
	var boots errgroup.Group
	boots.SetLimit(bootsAtOnce)
	for _, node := range l.Nodes {
		boots.Go(func() error { return l.Wipe(node) })
	}
	return boots.Wait()
}

// spawn starts this program again, detached, in new namespaces and in a cgroup of the lab.
func (l *Lab) spawn(group, logPath string, namespaces uintptr, args ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(l.group(group), 0o755); err != nil {
		return err
	}
	cgroup, err := os.Open(l.group(group))
	if err != nil {
		return err
	}
	defer cgroup.Close()
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(self, args...)
	cmd.Dir = "/"
	cmd.Env = []string{"LAB_DIR=" + l.Dir, "PATH=/usr/sbin:/usr/bin:/sbin:/bin"}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: namespaces, UseCgroupFD: true, CgroupFD: int(cgroup.Fd())}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", group, err)
	}
	return cmd.Process.Release()
}

// awaitPort waits until something that spawn started listens.
func (l *Lab) awaitPort(group, address, logPath string) error {
	for deadline := time.Now().Add(bootDeadline); time.Now().Before(deadline) && populated(l.group(group)); {
		if conn, err := l.Dial(address, 100*time.Millisecond); err == nil {
			return conn.Close()
		}
		time.Sleep(25 * time.Millisecond)
	}
	log, _ := os.ReadFile(logPath)
	return fmt.Errorf("%s did not start:\n%s", group, log)
}

// Down ends every process of the lab and removes its folder. Its mounts and links go with its namespaces.
func (l *Lab) Down() error {
	if err := l.destroy(""); err != nil {
		return err
	}
	return os.RemoveAll(l.Dir)
}
