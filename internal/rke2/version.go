package rke2

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Version is an RKE2 release such as v1.34.3+rke2r3. With Revision 0 it names only a Kubernetes version.
type Version struct {
	Major, Minor, Patch int
	// Candidate is N of -rcN, or 0 for a final release.
	Candidate int
	// Revision is N of +rke2rN.
	Revision int
}

// OldestSupported is the first release that reads kubelet drop-ins.
var OldestSupported = Version{Major: 1, Minor: 32}

func CheckSupported(v Version) error {
	if !v.AtLeast(OldestSupported.Major, OldestSupported.Minor, 0) {
		return fmt.Errorf("RKE2 %s is not supported: drover needs %s or later", v, OldestSupported)
	}
	return nil
}

var versionPattern = regexp.MustCompile(`^v?(\d{1,4})\.(\d{1,4})\.(\d{1,4})(?:-rc(\d{1,4}))?(?:\+rke2r(\d{1,4}))?$`)

// ParseVersion reads v1.34.3+rke2r3, or a bare Kubernetes version such as 1.34.3.
func ParseVersion(text string) (Version, error) {
	match := versionPattern.FindStringSubmatch(text)
	if match == nil {
		return Version{}, fmt.Errorf("%q is not a version such as 1.34.3 or v1.34.3+rke2r3", text)
	}
	var parts [5]int
	for i := range parts {
		parts[i], _ = strconv.Atoi(match[i+1]) // an absent part stays 0
	}
	return Version{Major: parts[0], Minor: parts[1], Patch: parts[2], Candidate: parts[3], Revision: parts[4]}, nil
}

func (v Version) IsZero() bool { return v == Version{} }

// Kubernetes drops the RKE2 revision.
func (v Version) Kubernetes() Version {
	v.Revision = 0
	return v
}

func (v Version) String() string {
	text := fmt.Sprintf("v%d.%d.%d", v.Major, v.Minor, v.Patch)
	if v.Candidate > 0 {
		text += fmt.Sprintf("-rc%d", v.Candidate)
	}
	if v.Revision > 0 {
		text += fmt.Sprintf("+rke2r%d", v.Revision)
	}
	return text
}

// OrEmpty is String, but empty for the zero Version.
func (v Version) OrEmpty() string {
	if v.IsZero() {
		return ""
	}
	return v.String()
}

// Compare orders releases. Unlike semantic versioning, it counts the revision.
func (v Version) Compare(other Version) int {
	return cmp.Or(
		cmp.Compare(v.Major, other.Major),
		cmp.Compare(v.Minor, other.Minor),
		cmp.Compare(v.Patch, other.Patch),
		cmp.Compare(v.Revision, other.Revision),
		cmp.Compare(v.candidateRank(), other.candidateRank()),
	)
}

// AtLeast reports whether v is that Kubernetes version or a later one.
func (v Version) AtLeast(major, minor, patch int) bool {
	return cmp.Or(cmp.Compare(v.Major, major), cmp.Compare(v.Minor, minor), cmp.Compare(v.Patch, patch)) >= 0
}

// candidateRank puts a final release after its candidates.
func (v Version) candidateRank() int {
	if v.Candidate == 0 {
		return 1 << 30
	}
	return v.Candidate
}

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

// CacheDropsDNSService reports whether a release has CoreDNS's chart 1.45.205, which leaves out the Service beside a node-local cache.
func CacheDropsDNSService(v Version) bool {
	patch, affected := map[int]int{32: 13, 33: 10, 34: 6, 35: 3}[v.Minor]
	return affected && v.Patch == patch && (v.Minor > 32 || v.Revision == 2)
}
