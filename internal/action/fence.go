package action

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
)

// The fence is a routing table of prohibited targets, looked up before any other. It needs no firewall, and
// rke2-killall.sh and the CNIs, which rewrite iptables, leave it alone.
const (
	fenceTable  = "9345"
	fencePath   = record.Dir + "/fence.sh"
	fenceDropIn = "/etc/systemd/system/" + rke2.ServerUnit + ".service.d/drover-fence.conf"
)

// hostName keeps a text from a snapshot from being anything else to getent.
var hostName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// SplitTargets leaves out the host's own loopback, and a range that is everything.
func SplitTargets(targets []string) (ranges []netip.Prefix, names []string) {
	for _, target := range targets {
		prefix, err := netip.ParsePrefix(target)
		if address, notAddress := netip.ParseAddr(target); notAddress == nil {
			address = address.Unmap().WithZone("")
			prefix, err = netip.PrefixFrom(address, address.BitLen()), nil
		}
		switch {
		case err != nil && hostName.MatchString(target):
			names = append(names, target)
		case err == nil && !prefix.Addr().IsLoopback() && !prefix.Addr().IsUnspecified():
			ranges = append(ranges, prefix.Masked())
		}
	}
	return ranges, names
}

// raiseFenceScript also has every later start of RKE2 raise the fence first, as after a reboot. Answers of sshd pass it
// (TCP by its number, as /etc/protocols may be missing), since the operator may be at one of the targets.
// Names are resolved before the fence can cut off the name server.
func raiseFenceScript(targets []string) string {
	ranges, names := SplitTargets(targets)
	var list strings.Builder
	for _, prefix := range ranges {
		fmt.Fprintln(&list, prefix)
	}
	raise := fmt.Sprintf(`set -e
for family in -4 -6; do
	if [ $family = -6 ] && [ ! -e /proc/net/if_inet6 ]; then continue; fi
	if [ $family = -6 ]; then match=:; else match='^[0-9.]*\(/.*\)\?$'; fi
	grep -e "$match" %[2]s.targets | sed 's/.*/route replace prohibit & table %[1]s/' | ip $family -batch -
	if ip $family rule | grep -q 'lookup %[1]s'; then continue; fi
	ip $family rule add pref 13 nop
	for port in $(cat %[2]s.ports); do ip $family rule add pref 11 ipproto 6 sport "$port" goto 13; done
	ip $family rule add pref 12 lookup %[1]s
done
`, fenceTable, fencePath)
	return remote.WriteFileScript(fencePath+".targets", 0o600, []byte(list.String())) + fmt.Sprintf(`
for name in %[2]s; do timeout 5 getent ahosts "$name" | cut -d ' ' -f 1 | grep -v -e '^127\.' -e '^::1$' >>%[1]s.targets & done
wait
{ echo 22; ss -Htanp | grep '"sshd' | sed -E 's/^([^ ]+ +){3}[^ ]*:([0-9]+) .*/\2/'; } | sort -u >%[1]s.ports
%[3]s
%[4]s
systemctl daemon-reload
sh %[1]s
`, fencePath, strings.Join(names, " "), remote.WriteFileScript(fencePath, 0o600, []byte(raise)),
		remote.WriteFileScript(fenceDropIn, 0o644, []byte("[Service]\nExecStartPre=/bin/sh "+fencePath+"\n")))
}

// testFenceScript prints the single addresses to which the kernel would still send.
func testFenceScript(targets []string) string {
	ranges, _ := SplitTargets(targets)
	var addresses []string
	for _, prefix := range ranges {
		addresses = append(addresses, prefix.Addr().String())
	}
	return fmt.Sprintf(`for target in %s; do if ip route get "$target" 2>/dev/null | grep -qv -e '^local ' -e '^ '; then echo "$target"; fi; done`, strings.Join(addresses, " "))
}

// liftFenceScript does nothing on a host that has no fence.
const liftFenceScript = `if [ -f ` + fencePath + ` ]; then
	for family in -4 -6; do
		ip $family rule del pref 12 lookup ` + fenceTable + ` 2>/dev/null || :
		while ip $family rule del pref 11 goto 13 2>/dev/null; do :; done
		ip $family rule del pref 13 nop 2>/dev/null || :
		ip $family route flush table ` + fenceTable + ` 2>/dev/null || :
	done
	rm -f ` + fenceDropIn + `
fi
`
