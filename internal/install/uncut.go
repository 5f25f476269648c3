package install

import (
	"fmt"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
)

// Uncut runs script as the transient unit drover-NAME, so that a lost connection cannot cut it in half.
// It first awaits a unit of that name from an earlier run; the script must then find nothing left to do.
// The start of a oneshot unit blocks like --wait, which would need D-Bus.
func Uncut(name, script string) string {
	unit, file := "drover-"+name, record.Dir+"/"+name
	return fmt.Sprintf(`set -e
while systemctl show -p ActiveState %[1]s | grep -q activating; do sleep 0.2; done
%[2]s
status=0
systemd-run --quiet --collect --service-type=oneshot --unit=%[1]s /bin/sh %[3]s.sh || status=$?
cat %[3]s.log >&2 || :
rm -f %[3]s.sh %[3]s.log
exit "$status"`, unit, remote.WriteFileScript(file+".sh", 0o600, fmt.Appendf(nil, "umask 077\nexec >%s.log 2>&1\numask 022\n%s", file, script)), file)
}
