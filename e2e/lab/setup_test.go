package lab

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func TestDownloadsAreChecked(t *testing.T) {
	for served, wantErr := range map[string]bool{"program": false, "tampered": true} {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, ".sha256") {
				fmt.Fprintf(w, "%x", sha256.Sum256([]byte("program")))
			} else {
				fmt.Fprint(w, served)
			}
		}))
		dir := t.TempDir()
		err := downloadKubernetes(site.URL, "1.34.3", dir)
		site.Close()
		if _, missing := os.Stat(filepath.Join(dir, "kubectl")); (err != nil) != wantErr || (missing != nil) != wantErr {
			t.Errorf("%s: got %v and %v", served, err, missing)
		}
	}
}

func TestThirdPartySourcesArePassedOver(t *testing.T) {
	const targets = `Vendor noble main https://vendor.invalid/
Ubuntu noble-updates main http://updates.invalid/
Ubuntu noble main http://mirror.invalid/
`
	if got := distributionMirror(targets, "noble"); got != "http://mirror.invalid/" {
		t.Errorf("got %q", got)
	}
}

func TestServersFillEmptyRoles(t *testing.T) {
	for shape, want := range map[Shape]map[string][]string{
		{Servers: 1, Spare: 1}:           {"kube_control_plane": {"server1"}, "etcd": {"server1"}, "kube_node": {"server1"}},
		{Servers: 1, Agents: 1, Etcd: 1}: {"kube_control_plane": {"server1"}, "etcd": {"etcd1"}, "kube_node": {"agent1"}},
	} {
		nodes, err := shape.nodes()
		if got := groups(nodes); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%+v: got %v, %v", shape, got, err)
		}
	}
}
