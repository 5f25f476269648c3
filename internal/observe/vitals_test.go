package observe

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
)

type cannedHost struct {
	output string
	err    error
}

func (c cannedHost) Run(context.Context, string) ([]byte, error) { return []byte(c.output), c.err }

func TestAilment(t *testing.T) {
	const roomy = "room=900000 800000 4096 5000 4000 /data/\n"
	for want, host := range map[string]cannedHost{
		"<nil>":                          {output: roomy + "room=0 0 4096 0 0 /var/lib/\nroom=9000 300 4096 0 0 /etc/\n"},
		"with 1 MiB free in /my data/":   {output: "room=900000 300 4096 5000 4000 /my data/\n"},
		"with 0 MiB free in /etc/":       {output: roomy + "room=9000 3 4096 5000 4000 /etc/\n"},
		"with 2 inodes free in /var/lib": {output: roomy + "room=9000 8000 4096 5000 2 /var/lib/\n"},
		"systemd does not answer":        {output: roomy + "systemd=hangs\n"},
		"it does not answer":             {err: remote.ErrUnreachable},
	} {
		if got := fmt.Sprint(Ailment(t.Context(), host, rke2.DefaultDataDir)); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestRoomIsReadAtTheNearestFolderThatExists(t *testing.T) {
	folder := t.TempDir()
	output, err := exec.Command("sh", "-c", RoomShell(rke2.DataDir(folder+"/not/there"))).Output()
	if places := valuesOf(string(output), "room"); err != nil || len(places) != 3 || !strings.HasSuffix(places[0], " "+folder+"/") {
		t.Errorf("%v:\n%s", err, output)
	}
}
