package release

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/drover-rke2/drover/internal/install"
	"github.com/drover-rke2/drover/internal/spec"
)

// Cache downloads each file once into the user's cache folder, however many hosts wait for it. The zero value is ready.
type Cache struct {
	fetches sync.Map
}

// Path returns where the verified file lies. Only the first caller's progress is told.
func (c *Cache) Path(ctx context.Context, source spec.Release, file install.Artifact, progress func(done, total int64)) (string, error) {
	fetch, _ := c.fetches.LoadOrStore(file, sync.OnceValues(func() (string, error) {
		dir, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("find a folder to download into: %w", err)
		}
		path := filepath.Join(dir, "drover", "releases", file.Version.String(), file.Name)
		_, err = FromHere{source.Retry}.Fetch(ctx, source.ArtifactURL, file, path, progress)
		return path, err
	}))
	return fetch.(func() (string, error))()
}
