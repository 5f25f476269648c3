package observe

import (
	"fmt"
	"testing"

	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell/shelltest"
)

func TestCAFilesAreAClustersOnceRKE2HasRunWithThem(t *testing.T) {
	for trace, want := range map[string]string{
		"/srv/d/server/manifests/own.yaml":   "false map[etcd/peer-ca.key:key server-ca.crt:ca]",
		"/srv/d/server/cred/passwd":          "true map[]",
		"/srv/d/server/tls/client-admin.crt": "true map[]",
		"/srv/d/server/db/snapshots/one":     "true map[]",
		rke2.NodePasswordPath:                "true map[]",
	} {
		files := map[string]string{"/srv/d/server/tls/server-ca.crt": "ca", "/srv/d/server/tls/etcd/peer-ca.key": "key", trace: "x"}
		host := newMachine(t, files).read(t, query{data: "/srv/d", server: true})
		shelltest.Equal(t, fmt.Sprintf("%s: %t %s", trace, host.Membership.Identity.Known(), host.PlacedCAs), trace+": "+want)
	}
}
