package snapshots

import (
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// s3Node takes the place of a node's name for a snapshot in a bucket.
const s3Node = "s3"

// File describes a snapshot, in the shape of an ETCDSnapshotFile.
type File struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		SnapshotName string            `json:"snapshotName"`
		NodeName     string            `json:"nodeName"`
		Location     string            `json:"location"`
		S3           map[string]string `json:"s3,omitempty"`
	} `json:"spec"`
	Status struct {
		Size         *resource.Quantity `json:"size"`
		CreationTime time.Time          `json:"creationTime"`
		ReadyToUse   bool               `json:"readyToUse"`
		Error        map[string]string  `json:"error,omitempty"`
	} `json:"status"`
}

// List is the answer to the operation list. Items is null when there are none.
type List struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Items      []File `json:"items"`
}

func newFile(name, node, location string, size int64, modified time.Time) File {
	file := File{APIVersion: "k3s.cattle.io/v1", Kind: "ETCDSnapshotFile"}
	file.Metadata.Name = "local-" + name
	if node == s3Node {
		file.Metadata.Name = "s3-" + name
	}
	file.Spec.SnapshotName, file.Spec.NodeName, file.Spec.Location = name, node, location
	file.Status.Size = resource.NewQuantity(size, resource.DecimalSI)
	file.Status.CreationTime, file.Status.ReadyToUse = createdAt(name, modified), true
	return file
}

func failedFile(name, node string, at time.Time, cause error) File {
	file := newFile(name, node, "", 0, at)
	file.Status.ReadyToUse, file.Status.Error = false, map[string]string{"message": cause.Error()}
	return file
}

// Covers reports whether List would include a snapshot, if it still existed.
func (s *Store) Covers(file File) bool {
	if file.Spec.NodeName == s3Node {
		return s.bucket != nil && file.Spec.Location == s.bucket.location(file.Spec.SnapshotName)
	}
	return file.Spec.NodeName == s.folder.node && file.Spec.Location == "file://"+filepath.Join(s.folder.dir, file.Spec.SnapshotName)
}
