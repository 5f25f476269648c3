package prepare

import (
	"fmt"
	"path"
	"strings"

	"github.com/drover-rke2/drover/internal/remote"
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
	fetch := func(url, file string) string {
		return fmt.Sprintf(`printf '%%s\n' %s | sed "s/%s/$arch/g" | curl -q -fsSL -g --connect-timeout 15 --retry 3 -K - -o "$work/%s"`,
			remote.Quote(config+remote.CurlOption("url", url)), spec.HelmArch, file)
	}
	sum := "sum=" + remote.Quote(client.SHA256)
	if client.SHA256 == "" {
		sum = fetch(client.URL+".sha256sum", "sum") + "\n" + `sum=$(cut -d ' ' -f 1 "$work/sum")`
	}
	target := remote.Quote(path.Join(client.Dir, "helm"))
	n.add(Setting{
		Name:  "install helm " + client.Version,
		Check: fmt.Sprintf(`[ "$(%s version --template '{{.Version}}')" = %s ]`, target, remote.Quote(client.Version)),
		Apply: fmt.Sprintf(`arch=amd64; [ "$(uname -m)" != aarch64 ] || arch=arm64
work=$(mktemp -d); trap 'rm -rf "$work"' EXIT
%s
%s
[ "$(sha256sum <"$work/archive" | cut -d ' ' -f 1)" = "$sum" ] || { echo "helm's archive does not have the SHA-256 $sum" >&2; exit 1; }
tar -xzf "$work/archive" -C "$work" "linux-$arch/helm"
install -D -m 755 "$work/linux-$arch/helm" %[3]s.new
mv -f %[3]s.new %[3]s`, fetch(client.URL, "archive"), sum, target),
	})
}
