package snapshot_test

import (
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/drover-rke2/drover/internal/snapshot"
	"github.com/drover-rke2/drover/internal/snapshot/snapshottest"
)

func TestSurroundings(t *testing.T) {
	history := snapshottest.Cluster(t, "password", "v1.34.3+rke2r3")
	for key, value := range map[string]string{
		"minions/s9": `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "s9", "annotations": {"rke2.io/node-args":
			"[\"server\", \"--tls-san\", \"api.example.com\", ` +
			`\"--etcd-s3-endpoint\", \"s3.example.com:9000\", \"--server\", \"https://[fd00::1]:9345\"]"}}}`,
		"endpointslices/default/db": `{"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "endpoints": ` +
			`[{"addresses": ["192.0.2.77"]}]}`,
		"services/specs/default/encrypted": "k8s:enc:aescbc:v1:key:...",
		"apiextensions.k8s.io/customresourcedefinitions/x": `{"apiVersion": "apiextensions.k8s.io/v1beta1", "kind": ` +
			`"CustomResourceDefinition", "spec": {"conversion": {"webhookClientConfig": {"url": "https://convert.example.com/"}}}}`,
	} {
		history = append(history, snapshottest.Change{Key: "/registry/" + key, Value: []byte(value)})
	}
	opened, err := snapshot.Open(t.Context(), snapshottest.File(t, "snapshot", snapshottest.Database(t, history)), snapshot.Keys{})
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	for _, want := range []string{"api.example.com", "s3.example.com", "fd00::1", "192.0.2.77", "convert.example.com"} {
		if got := opened.Surroundings(); !slices.Contains(got, want) {
			t.Errorf("%s is missing from %q", want, got)
		}
	}
}

func TestADamagedMemberIsToldFromAFailedDownload(t *testing.T) {
	whole := snapshottest.Database(t, snapshottest.Cluster(t, "password", "v1.34.3+rke2r3"))
	for _, content := range [][]byte{nil, []byte("not a database"), whole[:len(whole)/2]} {
		_, err := snapshot.ReceivePosition(func(w io.Writer) error { _, err := w.Write(content); return err })
		if !errors.Is(err, snapshot.ErrDamagedMember) {
			t.Errorf("%d bytes: %v", len(content), err)
		}
	}
	if _, err := snapshot.ReceivePosition(func(io.Writer) error { return io.ErrClosedPipe }); err == nil ||
		errors.Is(err, snapshot.ErrDamagedMember) {
		t.Errorf("a lost link: %v", err)
	}
}
