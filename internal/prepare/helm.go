package prepare

import (
	"fmt"
	"path"
	"strings"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

// helm installs the helm client, once its archive's sum is right. URLs may hold a password, so curl gets them on stdin.
func (n *Needs) helm(node *spec.Node) {
	client := node.Preparation.Helm
	if client == nil {
		return
	}
	config := ""
	if node.Proxy.HTTPS != "" {
		config = remote.CurlOption("proxy", node.Proxy.HTTPS) + "\n" + remote.CurlOption("noproxy", strings.Join(node.Proxy.NoProxy, ",")) + "\n"
	}
	target := path.Join(client.Dir, "helm")
	n.add(Setting{
		Name:  "install helm " + client.Version,
		Check: fmt.Sprintf(`[ "$(%s version --template '{{.Version}}')" = %s ]`, shell.Quote(target), shell.Quote(client.Version)),
		Apply: script("helm", shell.Vars{
			"target": target, "sum": client.SHA256, "any_arch": spec.HelmArch,
			"archive_request": config + remote.CurlOption("url", client.URL),
			"sum_request":     config + remote.CurlOption("url", client.URL+".sha256sum"),
		}),
	})
}
