package rke2

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// SystemNamespaceKey is the datastore's key of the Namespace kube-system. That is made once, with the datastore, and a
// snapshot brings it back. So its UID names a cluster's data, whatever becomes of the CA.
const SystemNamespaceKey = "/registry/namespaces/kube-system"

// RootCAKey is the datastore's key of the ConfigMap in which a cluster publishes its CA.
const RootCAKey = "/registry/configmaps/kube-system/kube-root-ca.crt"

// DatastorePlace is the external datastore of a config without its login and options, or nothing.
func (c Config) DatastorePlace() string {
	scheme, rest, _ := strings.Cut(c.Text("datastore-endpoint"), "://")
	if strings.HasPrefix(scheme, "http") {
		return strings.Join(slices.Sorted(slices.Values(c.Words("datastore-endpoint"))), ",")
	}
	place, options, _ := strings.Cut(rest[strings.LastIndexByte(rest, '@')+1:], "?")
	// PostgreSQL also takes the place from its options.
	for option := range strings.SplitSeq(options, "&") {
		if name, _, _ := strings.Cut(option, "="); slices.Contains([]string{"host", "port", "dbname", "search_path"}, name) {
			place += " " + option
		}
	}
	return place
}

// ScheduleDropIn holds what a configuration lacks to keep its scheduled snapshots in S3. It has no Mode if that is nothing.
func ScheduleDropIn(config Config, v Version, name string) File {
	var text []byte
	// RKE2's retention in S3 takes every file whose name begins with its own, whichever cluster wrote it.
	if config.Text("etcd-snapshot-name") == "" {
		text = fmt.Appendf(text, "etcd-snapshot-name: %q\n", name)
	}
	// Many releases that have the key keep five without it, whatever the general retention. Beside a Secret, it would void the Secret.
	key, _ := LookupConfigKey("etcd-s3-retention")
	if count, _ := strconv.Atoi(config.Text("etcd-snapshot-retention")); count > DefaultSnapshotRetention && key.Since.Has(v) &&
		config.Text("etcd-s3-retention") == "" && config.Text("etcd-s3-config-secret") == "" {
		text = fmt.Appendf(text, "etcd-s3-retention: %d\n", count)
	}
	if text == nil {
		return File{Path: ScheduleDropInPath}
	}
	return File{Path: ScheduleDropInPath, Mode: 0o600, Live: true, Content: append([]byte(Header), text...)}
}

// MountsDropInPath is a file of the server's unit.
const MountsDropInPath = "/etc/systemd/system/" + ServerUnit + ".service.d/drover-mounts.conf"

// MountsDropIn keeps a server from starting before the disks of its data are mounted. It would begin with an empty datastore.
func MountsDropIn(paths ...string) File {
	text := Header + "[Unit]\n"
	for _, path := range slices.Compact(paths) {
		text += "RequiresMountsFor=" + strconv.Quote(strings.ReplaceAll(path, "%", "%%")) + "\n"
	}
	return File{Path: MountsDropInPath, Mode: 0o644, Live: true, Content: []byte(text)}
}
