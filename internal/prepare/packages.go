package prepare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/spec"
)

// ExportProxy is shell text that points downloads at the node's proxy.
func ExportProxy(proxy spec.Proxy) string {
	var script strings.Builder
	export := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&script, "export %s=%s\n", name, remote.Quote(value))
		}
	}
	export("http_proxy", proxy.HTTP)
	export("https_proxy", proxy.HTTPS)
	export("no_proxy", strings.Join(slices.Concat(proxy.NoProxy, proxy.NoProxyNodes), ","))
	export("CURL_CA_BUNDLE", proxy.CAFile)
	return script.String()
}

// installPackages is shell text that installs the distribution's packages, with whichever manager the host has.
func installPackages(proxy spec.Proxy, names ...string) string {
	words := make([]string, len(names))
	for i, name := range names {
		words[i] = remote.Quote(name)
	}
	return ExportProxy(proxy) + fmt.Sprintf(`if command -v apt-get >/dev/null; then
	apt-get -qq update >&2 || :
	DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install %[1]s >&2
elif command -v zypper >/dev/null; then
	zypper --quiet --non-interactive install %[1]s >&2
else
	yum -q -y install %[1]s >&2
fi`, strings.Join(words, " "))
}
