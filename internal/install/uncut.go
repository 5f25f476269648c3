package install

import (
	"fmt"

	"github.com/drover-rke2/drover/internal/remote"
)

// stepsDir is on a tmpfs, so a power cut leaves no script or log behind, and a full disk is no obstacle.
const stepsDir = "/run/drover"

// Uncut runs script as the transient unit drover-NAME, so that a lost connection cannot cut it in half.
// It first awaits a unit of that name from an earlier run; the script must then find nothing left to do.
// The start of a oneshot unit blocks like --wait, which would need D-Bus.
//
// The shell of a killed run outlives it, and may still be waiting for its turn. Only the shell that asked last gets one.
func Uncut(name, script string) string {
	return fmt.Sprintf(`set -e
[ -d %[1]s ] || mkdir -p -m 700 %[1]s
echo $$ >%[2]s.latest
exec 9>%[2]s.lock
flock 9
while systemctl show -p LoadState %[3]s | grep -q =loaded; do sleep 0.2; done
if [ "$(cat %[2]s.latest)" != $$ ]; then echo 'a later run of drover has taken over this step' >&2; exit 1; fi
printf '%%s\n' %[4]s >%[2]s.sh
: >%[2]s.log
status=0
systemd-run --quiet --collect --service-type=oneshot --unit=%[3]s /bin/sh %[2]s.sh || status=$?
if [ "$status" = 0 ]; then cat %[2]s.log; else cat %[2]s.log >&2; fi || :
rm -f %[2]s.sh %[2]s.log
exit "$status"`, stepsDir, stepsDir+"/"+name, "drover-"+name, remote.Quote("exec >\"${0%.sh}.log\" 2>&1\nrm -f \"$0\"\numask 022\n"+script))
}
