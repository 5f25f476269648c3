package prepare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

// ExportProxy is shell text that points downloads at the node's proxy.
func ExportProxy(proxy spec.Proxy) string {
	var text strings.Builder
	export := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&text, "export %s=%s\n", name, shell.Quote(value))
		}
	}
	export("http_proxy", proxy.HTTP)
	export("https_proxy", proxy.HTTPS)
	export("no_proxy", strings.Join(slices.Concat(proxy.NoProxy, proxy.NoProxyNodes), ","))
	export("CURL_CA_BUNDLE", proxy.CAFile)
	return text.String()
}
