package action

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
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

// raiseFenceScript also has every later start of RKE2 raise the fence first, as after a reboot.
func raiseFenceScript(targets []string) string {
	ranges, names := SplitTargets(targets)
	var list strings.Builder
	for _, prefix := range ranges {
		fmt.Fprintln(&list, prefix)
	}
	fence := script("fence", shell.Vars{"fence": fencePath, "table": fenceTable, "if_inet6": "/proc/net/if_inet6"})
	write := remote.WriteFileScript(fencePath, 0o600, []byte(fence)) +
		remote.WriteFileScript(fenceDropIn, 0o644, []byte("[Service]\nExecStartPre=/bin/sh "+fencePath+"\n"))
	return remote.WriteFileScript(fencePath+".targets", 0o600, []byte(list.String())) + define("write_fence", write) +
		script("raise-fence", shell.Vars{"fence": fencePath, "names": names})
}

// testFenceScript prints the single addresses to which the kernel would still send.
func testFenceScript(targets []string) string {
	ranges, _ := SplitTargets(targets)
	return step("routed", pick.Map(ranges, func(prefix netip.Prefix) string { return prefix.Addr().String() })...)
}
