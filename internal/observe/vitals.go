package observe

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
)

const (
	// LeastRoom is the size of one of etcd's log files. With less, a start of RKE2 fails half-way through its files.
	LeastRoom   = 64 << 20
	leastInodes = 100
	// systemdPatience is how long one question to systemd may take.
	systemdPatience = 10 * time.Second
)

// ErrSystemdHangs is a host whose shell works while systemctl blocks.
var ErrSystemdHangs = errors.New("systemd does not answer; look for a hung disk or mount there, or reboot the host")

// RoomShell prints, for CheckRoom, the room where drover and RKE2 write.
func RoomShell(data rke2.DataDir) string {
	return shell.Args(writtenFolders(data)...) + script("vitals", shell.Vars{"patience": ""})
}

func writtenFolders(data rke2.DataDir) []string {
	return []string{string(data), record.Dir, rke2.ConfigDir}
}

// CheckRoom names the first place that is full. A file system that gives no totals is not.
// Only the data folder, which comes first, needs room for more than a few small files.
func CheckRoom(output string) error {
	need := int64(LeastRoom)
	for _, line := range valuesOf(output, "room") {
		var blocks, free, size, inodes, freeInodes int64
		_, err := fmt.Sscan(line, &blocks, &free, &size, &inodes, &freeInodes)
		switch place := line[strings.IndexByte(line, '/')+1:]; {
		case err != nil:
		case blocks > 0 && free*size < need:
			return fmt.Errorf("its disk is full, with %d MiB free in /%s; make room there", free*size>>20, place)
		case inodes > 0 && freeInodes < leastInodes:
			return fmt.Errorf("its disk is full, with %d inodes free in /%s; make room there", freeInodes, place)
		}
		need = 1 << 20
	}
	return nil
}

func checkSystemd(output string) error {
	if keyValues(output)["systemd"] == "hangs" {
		return ErrSystemdHangs
	}
	return nil
}

// SystemdHangs asks systemd one question. A host that cannot be asked does not count.
func SystemdHangs(ctx context.Context, host Runner) bool {
	output, _ := readOnly(host)(ctx, "vitals", shell.Vars{"patience": systemdPatience.Seconds()})
	return checkSystemd(string(output)) != nil
}

// Ailment says what makes a host fail at anything, whatever the words of that failure: it is silent, its disk is full,
// or its systemd hangs. It is nil for a host that is well.
func Ailment(ctx context.Context, host Runner, data rke2.DataDir) error {
	limited, cancel := context.WithTimeout(ctx, 2*systemdPatience)
	defer cancel()
	output, err := readOnly(host)(limited, "vitals", shell.Vars{"patience": systemdPatience.Seconds()}, writtenFolders(data)...)
	if limited.Err() != nil || errors.Is(err, remote.ErrUnreachable) {
		return errors.New("it does not answer")
	}
	return errors.Join(CheckRoom(string(output)), checkSystemd(string(output)))
}
