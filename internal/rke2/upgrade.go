package rke2

import (
	"fmt"
	"strings"
)

// MostKubeletLag is how many minors a kubelet may be behind an API server.
const MostKubeletLag = 3

// etcd must run 3.5.26 before 3.6, or members that were removed long ago can come back and break quorum.
var (
	firstWithSafeEtcd = map[int]Version{32: {Major: 1, Minor: 32, Patch: 11, Revision: 2}, 33: {Major: 1, Minor: 33, Patch: 7, Revision: 2}}
	firstWithEtcd36   = Version{Major: 1, Minor: 33, Patch: 11}
)

// CheckUpgrade refuses a step that a server cannot take at once, and names the versions to pass through.
// RKE2 itself checks none of this.
func CheckUpgrade(from, to Version, hasEtcd bool) error {
	if to.Compare(from) < 0 {
		return fmt.Errorf("%s is older than %s, and a cluster cannot be downgraded.\n"+
			"The way back is to restore a snapshot that was taken on the older version.", to, from)
	}
	var causes, route []string
	next := from.Minor + 1
	safe, needsStop := firstWithSafeEtcd[from.Minor]
	if hasEtcd && needsStop && from.Compare(safe) < 0 && to.AtLeast(firstWithEtcd36.Major, firstWithEtcd36.Minor, firstWithEtcd36.Patch) {
		causes = append(causes, "etcd must run 3.5.26 before 3.6, or long-removed members can come back and break quorum")
		route = append(route, fmt.Sprintf("a release from %s to v1.33.%d", firstWithSafeEtcd[33], firstWithEtcd36.Patch-1))
		next = firstWithEtcd36.Minor + 1
	}
	if to.Major != from.Major || to.Minor > from.Minor+1 {
		causes = append(causes, "no minor version may be skipped")
	}
	for ; next < to.Minor; next++ {
		route = append(route, fmt.Sprintf("the newest v%d.%d", from.Major, next))
	}
	if len(causes) == 0 {
		return nil
	}
	return fmt.Errorf("%s cannot go straight to %s: %s.\nUpgrade to %s.",
		from, to, strings.Join(causes, "; and "), strings.Join(append(route, to.String()), ", then to "))
}
