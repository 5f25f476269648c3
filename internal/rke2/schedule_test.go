package rke2

import (
	"strings"
	"testing"
)

func TestTheBucketKeepsAsManySnapshotsAsTheDisk(t *testing.T) {
	const name, thirty = "etcd-snapshot-name: \"n\"\n", "etcd-snapshot-retention: 30\n"
	for _, c := range []struct{ version, config, want string }{
		{"1.34.3", "", name},
		{"1.34.3", thirty, name + "etcd-s3-retention: 30\n"},
		{"1.34.3", thirty + "etcd-snapshot-name: own", "etcd-s3-retention: 30\n"},
		{"1.34.3", "etcd-snapshot-name: own", ""},
		{"1.34.3", "etcd-snapshot-retention: 2", name},
		{"1.34.3", thirty + "etcd-s3-retention: 9", name},
		{"1.34.3", thirty + "etcd-s3-config-secret: s3", name},
		{"1.32.7", thirty, name},
	} {
		version, _ := ParseVersion(c.version)
		config, _ := ParseConfig([]byte(c.config))
		file := ScheduleDropIn(config, version, "n")
		if strings.TrimPrefix(string(file.Content), Header) != c.want || file.Live != (c.want != "") {
			t.Errorf("%s with %q: got %+v, want %q", c.version, c.config, file, c.want)
		}
	}
}
