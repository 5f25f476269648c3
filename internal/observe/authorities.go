package observe

import (
	"context"
	"path"

	"github.com/drover-rke2/drover/internal/ca"
	"github.com/drover-rke2/drover/internal/rke2"
)

// takePlacedCAs moves the CAs that RKE2 has never run with out of the host's files, since they are of no cluster yet.
func takePlacedCAs(host *Host, data rke2.DataDir) {
	if host.PlacedCAs == nil {
		return
	}
	for _, name := range ca.Names() {
		if file, exists := host.Files[path.Join(data.TLS(), name)]; exists {
			host.PlacedCAs[name] = append([]byte{}, file.Content...)
			delete(host.Files, path.Join(data.TLS(), name))
		}
	}
}

// ReadCAs reads a server's CAs with their keys.
func ReadCAs(ctx context.Context, connection Runner, data rke2.DataDir) (ca.Files, error) {
	return ReadFiles(ctx, connection, data.TLS(), ca.Names()...)
}
