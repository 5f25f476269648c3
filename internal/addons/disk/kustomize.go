package disk

import (
	"cmp"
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
	files := &readableFiles{FileSystem: filesys.MakeFsOnDisk()}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, path)
	if files.refusal != nil {
		return nil, files.refusal
	}
	if err != nil {
		return nil, fmt.Errorf("kustomize %s: %w", path, err)
	}
	content, err := built.AsYaml()
	if err != nil {
		return nil, fmt.Errorf("kustomize %s: %w", path, err)
	}
	return addons.Parse(content)
}

type readableFiles struct {
	filesys.FileSystem
	// refusal is kept aside, since kustomize answers a file's error by trying it as a folder.
	refusal error
}

func (f *readableFiles) ReadFile(path string) ([]byte, error) {
	content, err := f.FileSystem.ReadFile(path)
	var notText error
	if isManifest(path) {
		content, notText = readable(path, content)
	}
	f.refusal = cmp.Or(f.refusal, notText, refuseSOPS(path, content))
	return content, cmp.Or(err, notText)
}
