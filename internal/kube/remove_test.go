package kube

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestOnlyTheStoppedServersLeasesAreReleased(t *testing.T) {
	holders := map[string]string{"rke2": "stays", "rke2-etcd": "leaves"}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var lease coordinationv1.Lease
		name := path.Base(r.URL.Path)
		if r.Method == http.MethodPut && json.NewDecoder(r.Body).Decode(&lease) == nil {
			holders[name] = *lease.Spec.HolderIdentity
		}
		lease.Name, lease.Spec.HolderIdentity = name, new(holders[name])
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(lease)
	}))
	defer server.Close()
	client := &Client{
		typed: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}),
	}
	if err := client.ReleaseLeadership(t.Context(), "leaves"); err != nil || holders["rke2"] != "stays" || holders["rke2-etcd"] != "" {
		t.Errorf("the holders are %q: %v", holders, err)
	}
}
