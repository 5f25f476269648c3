package release

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/drover-rke2/drover/internal/rke2"
)

// Images returns the names of all of a release's container images.
func Images(ctx context.Context, getter Getter, root string, version rke2.Version, arch rke2.Arch) ([]string, error) {
	url := rke2.ArtifactURL(root, version, arch.ImageList())
	response, err := getter.Get(ctx, url, true)
	if err == nil && response.Status != http.StatusOK {
		err = fmt.Errorf("HTTP %d", response.Status)
	}
	if err != nil {
		return nil, fmt.Errorf("fetch %s: %w", url, err)
	}
	return strings.Fields(string(response.Body)), nil
}
