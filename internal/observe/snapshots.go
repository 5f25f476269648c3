package observe

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
)

type SnapshotFile struct {
	// Location is a path on the host, or an s3:// address.
	Location string
	Size     int64
	Modified time.Time
}

// ReadSnapshots looks into the folders themselves, since rke2 etcd-snapshot ls needs a running RKE2.
// Two names for one folder count once, and a snapshot that is still being written is left out.
func ReadSnapshots(ctx context.Context, connection Runner, folders ...string) ([]SnapshotFile, error) {
	output, err := readOnly(connection).ask(ctx, "snapshots", folders...)
	if err != nil {
		return nil, err
	}
	var files []SnapshotFile
	seen := map[string]bool{}
	for field := range slices.Chunk(strings.Split(string(output), "\x00"), 4) {
		if len(field) < 4 || seen[field[0]] {
			continue
		}
		seen[field[0]] = true
		size, _ := strconv.ParseInt(field[2], 10, 64) // find prints numbers
		seconds, _ := strconv.ParseInt(field[3], 10, 64)
		files = append(files, SnapshotFile{path.Clean(field[1]), size, time.Unix(seconds, 0)})
	}
	return files, nil
}

// AskForBucketSnapshots has a running RKE2 list its bucket, with credentials that only it has.
func AskForBucketSnapshots(ctx context.Context, connection Runner, prefix string) ([]SnapshotFile, error) {
	var list struct {
		Items []struct {
			Spec   struct{ Location string }
			Status struct {
				Size         resource.Quantity
				CreationTime time.Time
			}
		}
	}
	if err := readOnly(connection).askJSON(ctx, &list, "bucket-snapshots", rke2.Binary(prefix), rke2.LogToStderr); err != nil {
		return nil, err
	}
	var files []SnapshotFile
	for _, item := range list.Items {
		if strings.HasPrefix(item.Spec.Location, "s3://") {
			files = append(files, SnapshotFile{item.Spec.Location, item.Status.Size.Value(), item.Status.CreationTime})
		}
	}
	return files, nil
}

// ReadBucketSecret returns the etcd-s3-* keys of the Secret that etcd-s3-config-secret names.
func ReadBucketSecret(ctx context.Context, connection Runner, data rke2.DataDir, name string) (rke2.Config, error) {
	get := func(kind, name string, into any) error {
		return readOnly(connection).askJSON(ctx, into, "object", data.Kubectl(), rke2.KubeconfigPath, kind+"/"+name)
	}
	var secret struct{ Data map[string][]byte }
	if err := get("secret", name, &secret); err != nil {
		return nil, err
	}
	config := rke2.Config{}
	for key, value := range secret.Data {
		config[key] = string(value)
	}
	if name := config.Text("etcd-s3-endpoint-ca-name"); name != "" {
		var authorities struct{ Data map[string]string }
		if err := get("configmap", name, &authorities); err != nil {
			return nil, err
		}
		for _, text := range authorities.Data {
			config["etcd-s3-endpoint-ca"] = config.Text("etcd-s3-endpoint-ca") + "\n" + text
		}
	}
	return config, nil
}

func (read reader) askJSON(ctx context.Context, into any, question string, args ...string) error {
	output, err := read.ask(ctx, question, args...)
	if err != nil {
		return err
	}
	return json.Unmarshal(output, into)
}

// SnapshotHolds reports whether a snapshot on a host, plain or zipped, holds a text.
func SnapshotHolds(ctx context.Context, connection Runner, file, text string) (bool, error) {
	output, err := readOnly(connection)(ctx, "ask", shell.Vars{"question": "snapshot-holds"}, file, text) // may outlast probeTimeout
	return strings.TrimSpace(string(output)) == "1", err
}
