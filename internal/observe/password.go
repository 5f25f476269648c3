package observe

import (
	"context"
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
)

// ReadRejection reports whether the cluster has rejected a host's node password since its unit last came up.
// The cluster keeps only a hash, whose form differs between releases, so RKE2's own verdict is read.
func ReadRejection(ctx context.Context, connection *remote.Host, unit string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	last, err := connection.Run(ctx, fmt.Sprintf("journalctl -q -o cat -n 500 -u %s | grep -F -e %s -e %s | tail -n 1",
		unit, remote.Quote(rke2.PasswordRejectedText), remote.Quote(rke2.CameUpText)))
	return strings.Contains(string(last), rke2.PasswordRejectedText), err
}
