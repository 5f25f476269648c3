package install

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/observe"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

func TestPackagesAreInstalledWhileTheUnitIsStopped(t *testing.T) {
	const tools = `systemctl() { if [ "$1" = show ]; then echo "$STATE"; else echo "$@"; fi; }
yum() { echo yum; return "$YUM"; }
`
	const around = "stop rke2-agent\nyum\n--no-block start rke2-agent"
	script := RPMs{
		Version: rke2.Version{Major: 1, Minor: 34, Patch: 3, Revision: 3}, Node: &spec.Node{}, Host: &observe.Host{},
	}.InstallScript()
	for _, test := range []struct{ state, status, want string }{
		{"inactive", "0", "yum"}, {"active", "0", around}, {"activating", "0", around}, {"active", "1", around},
	} {
		command := exec.CommandContext(t.Context(), "sh", "-c", tools+script)
		command.Env = []string{"STATE=" + test.state, "YUM=" + test.status}
		output, err := command.CombinedOutput()
		if got := strings.TrimSpace(string(output)); got != test.want || (err == nil) != (test.status == "0") {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
	}
}
