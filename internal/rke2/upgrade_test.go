package rke2

import (
	"strings"
	"testing"
)

func TestCheckUpgradeNamesTheWay(t *testing.T) {
	for _, c := range []struct {
		from, to string
		hasEtcd  bool
		want     string
	}{
		{"v1.33.4+rke2r1", "v1.33.10+rke2r1", true, ""},
		{"v1.33.7+rke2r2", "v1.34.3+rke2r3", true, ""},
		{"v1.32.11+rke2r2", "v1.33.13+rke2r2", true, ""},
		{"v1.33.4+rke2r1", "v1.34.3+rke2r3", false, ""},
		{"v1.34.3+rke2r1", "v1.34.3+rke2r3", true, ""},
		{"v1.34.3+rke2r3", "v1.34.3+rke2r1", true, "cannot be downgraded"},
		{"v1.33.7+rke2r1", "v1.33.11+rke2r1", true, "Upgrade to a release from v1.33.7+rke2r2 to v1.33.10, then to v1.33.11+rke2r1."},
		{"v1.32.5+rke2r1", "v1.35.1+rke2r1", true,
			"Upgrade to a release from v1.33.7+rke2r2 to v1.33.10, then to the newest v1.34, then to v1.35.1+rke2r1."},
		{"v1.33.13+rke2r2", "v1.36.0+rke2r1", true, "Upgrade to the newest v1.34, then to the newest v1.35, then to v1.36.0+rke2r1."},
	} {
		from, _ := ParseVersion(c.from)
		to, _ := ParseVersion(c.to)
		if err := CheckUpgrade(from, to, c.hasEtcd); (err == nil) != (c.want == "") || (err != nil && !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s to %s: got %v, want %q", c.from, c.to, err, c.want)
		}
	}
}
