package disk

import (
	"fmt"
	"os"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/drover-rke2/drover/internal/addons"
)

// Kustomize builds a base or an overlay as kubectl kustomize does: with no plugins, and no files outside a root.
func (r Reader) Kustomize(path string) (objects []addons.Object, err error) {
	path = r.locate(path)
	// kustomize panics at some input, such as a name with a comma. That must not stop the commands for an outage.
	defer func() {
		if cause := recover(); cause != nil {
			objects, err = nil, fmt.Errorf("kustomize %s: %v; check the names and kinds of its objects", path, cause)
		}
	}()
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(readableFiles{filesys.MakeFsOnDisk()}, path)
	if err != nil {
		return nil, fmt.Errorf("kustomize %s: %w", path, err)
	}
	content, err := built.AsYaml()
	if err != nil {
		return nil, fmt.Errorf("kustomize %s: %w", path, err)
	}
	return addons.Parse(content)
}

type readableFiles struct{ filesys.FileSystem }

func (f readableFiles) ReadFile(path string) ([]byte, error) {
	content, err := f.FileSystem.ReadFile(path)
	if isManifest(path) {
		content = readable(content)
	}
	return content, err
}
