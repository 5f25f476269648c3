package install

import (
	"fmt"

	"github.com/drover-rke2/drover/internal/remote"
)

// Uncut runs script as the transient unit drover-NAME, so that a lost connection cannot cut it in half.
// It first awaits a unit of that name from an earlier run; the script must then find nothing left to do.
// The start of a oneshot unit blocks like --wait, which would need D-Bus.
//
// The script and its log lie in /run, so a power cut leaves neither behind and a full disk is no obstacle. Each run
// has a folder of its own, since the shell of a killed run outlives it and clears up late.
func Uncut(name, script string) string {
	return fmt.Sprintf(`set -e
while systemctl show -p ActiveState %[1]s | grep -q activating; do sleep 0.2; done
rm -rf /run/%[1]s.*
uncut=$(mktemp -d /run/%[1]s.XXXXXX)
printf '%%s\n' %[2]s >"$uncut/script"
status=0
systemd-run --quiet --collect --service-type=oneshot --unit=%[1]s /bin/sh "$uncut/script" || status=$?
cat "$uncut/log" >&2 || :
rm -rf "$uncut"
exit "$status"`, "drover-"+name, remote.Quote("exec >\"${0%/*}/log\" 2>&1\nrm -f \"$0\"\numask 022\n"+script))
}
