package rke2

import (
	"path"
	"regexp"
	"strings"
)

// DefaultSnapshotRetention is how many snapshots of one name a server keeps.
const DefaultSnapshotRetention = 5

// OnDemandSnapshot is RKE2's own name for a snapshot that was asked for.
const OnDemandSnapshot = "on-demand"

// What RKE2 says of snapshots and resets. Its exit codes do not tell.
const (
	SnapshotBusyText = "already in progress"
	ResetDoneText    = "cluster membership has been reset"
)

var snapshotSaved = regexp.MustCompile(`Snapshot ([^\s/"]+) saved\.`)

// SavedSnapshots reads the output of rke2 etcd-snapshot save, which names the file once for each place that has it.
func SavedSnapshots(output string) (names []string) {
	for _, match := range snapshotSaved.FindAllStringSubmatch(output, -1) {
		names = append(names, match[1])
	}
	return names
}

var errorID = regexp.MustCompile(`error ID \d+`)

// SnapshotFailure reads the output of a save that failed. Where that gives only a number, or says nothing,
// the cause is empty, and is on the journal's last line with the text sought.
func SnapshotFailure(output string) (cause, sought string) {
	output = strings.TrimSpace(output)
	last := output[strings.LastIndexByte(output, '\n')+1:]
	if id := errorID.FindString(last); id != "" {
		return "", id + ":"
	}
	if last != "" && !strings.Contains(last, "Unknown flag") {
		return LogMessage(last), ""
	}
	return "", "Failed to take etcd snapshot"
}

// SnapshotMetadata is where RKE2 may keep a note on a snapshot: in a folder beside the snapshots' own.
func SnapshotMetadata(file string) string {
	return path.Join(path.Dir(file), "../.metadata", path.Base(file))
}

// BucketMetadata is SnapshotMetadata for an object in S3, where that folder lies within the snapshots' own.
func BucketMetadata(key string) string { return path.Join(path.Dir(key), ".metadata", path.Base(key)) }
