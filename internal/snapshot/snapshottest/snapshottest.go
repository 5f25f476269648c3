// Package snapshottest writes small databases in etcd's layout, for tests.
package snapshottest

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/drover-rke2/drover/internal/rke2"
)

// CA is the text that Cluster publishes as the cluster's CA.
const CA = "the test cluster's CA\n"

// Change is one revision. A nil Value deletes the key.
type Change struct {
	Key   string
	Value []byte
}

// Cluster is the history of a cluster of server1 and agent1, with that token and release.
func Cluster(t testing.TB, password, version string) []Change {
	node := func(name, address string, labels map[string]string) Change {
		return Change{"/registry/minions/" + name, encode(t, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
			Status: corev1.NodeStatus{
				NodeInfo:  corev1.NodeSystemInfo{KubeletVersion: version},
				Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}, {Type: corev1.NodeHostName, Address: name}},
			},
		})}
	}
	return []Change{
		{rke2.BootstrapKey(password), []byte("salt:sealed")},
		{"/registry/configmaps/kube-system/kube-root-ca.crt", encode(t, &corev1.ConfigMap{Data: map[string]string{"ca.crt": CA}})},
		node("server1", "192.0.2.1", map[string]string{"node-role.kubernetes.io/control-plane": "true"}),
		node("agent1", "192.0.2.2", nil),
	}
}

func encode(t testing.TB, object runtime.Object) []byte {
	encoder := scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), corev1.SchemeGroupVersion)
	encoded, err := runtime.Encode(encoder, object)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

// Database returns a snapshot of that history, with its checksum. The first change is revision 2, as in etcd.
func Database(t testing.TB, history []Change) []byte {
	t.Helper()
	db, err := bbolt.Open(filepath.Join(t.TempDir(), "db"), 0o600, &bbolt.Options{NoSync: true, PageSize: 4096})
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	err = errors.Join(
		db.Update(func(tx *bbolt.Tx) error { return fill(tx, history) }),
		db.View(func(tx *bbolt.Tx) error {
			_, err := tx.WriteTo(&out)
			return err
		}),
		db.Close())
	if err != nil {
		t.Fatal(err)
	}
	return WithChecksum(out.Bytes())
}

// WithChecksum appends what etcd does.
func WithChecksum(database []byte) []byte {
	sum := sha256.Sum256(database)
	return append(bytes.Clone(database), sum[:]...)
}

func fill(tx *bbolt.Tx, history []Change) (err error) {
	put := func(name string, key, value []byte) {
		bucket, failure := tx.CreateBucketIfNotExists([]byte(name))
		if failure == nil {
			failure = bucket.Put(key, value)
		}
		err = errors.Join(err, failure)
	}
	put("cluster", []byte("clusterVersion"), []byte("3.6.0"))
	put("members", []byte("a1"), []byte(`{"id":161,"peerURLs":["https://192.0.2.1:2380"],"name":"server1-0a1b2c3d"}`))
	for i, change := range history {
		revision := uint64(i) + 2
		at := append(binary.BigEndian.AppendUint64(nil, revision), "_\x00\x00\x00\x00\x00\x00\x00\x00"...)
		record := protowire.AppendString(protowire.AppendTag(nil, 1, protowire.BytesType), change.Key)
		if change.Value == nil {
			at = append(at, 't')
		} else {
			record = protowire.AppendVarint(protowire.AppendTag(record, 3, protowire.VarintType), revision)
			record = protowire.AppendBytes(protowire.AppendTag(record, 5, protowire.BytesType), change.Value)
		}
		put("key", at, record)
	}
	return err
}

// File writes content into a new folder, and returns its path.
func File(t testing.TB, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
