package contract

import (
	"cmp"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/spec"
)

// readHelmClient gives the control plane hosts the helm client.
func (t *translator) readHelmClient() {
	r := t.shared
	if !r.On("helm_enabled") {
		return
	}
	client := &spec.HelmClient{
		Version: "v" + strings.TrimPrefix(cmp.Or(r.Text("helm_version"), table.HelmVersion), "v"),
		SHA256:  strings.TrimPrefix(r.Text("helm_archive_checksum"), "sha256:"),
	}
	client.URL = cmp.Or(r.Text("helm_download_url"), "https://get.helm.sh/helm-"+client.Version+"-linux-"+spec.HelmArch+".tar.gz")
	if client.SHA256 != "" && !sha256Sum.MatchString(client.SHA256) {
		r.refuse("helm_archive_checksum", "must be a SHA-256 sum of 64 hex digits")
	}
	for _, node := range t.cluster.Nodes {
		if node.Role.ControlPlane {
			own := *client
			own.Dir = cmp.Or(node.Preparation.KubectlDir, "/usr/local/bin")
			node.Preparation.Helm = &own
		}
	}
}
