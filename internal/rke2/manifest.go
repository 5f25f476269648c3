package rke2

import (
	"bytes"
	"path"
	"strings"

	"gopkg.in/yaml.v3"
)

// EmptyManifest is what a manifest is cut down to in order to delete its objects. Deleting the file would leave them.
const EmptyManifest = Header

// AddonName is the name under which RKE2 tracks a manifest: its file name up to the first dot.
func AddonName(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".")
	return name
}

// ManifestObjects names the objects of a manifest, as "Kind namespace/name", up to the first that does not parse.
func ManifestObjects(content []byte) []string {
	var objects []string
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	for {
		var object struct {
			Kind     string
			Metadata struct{ Name, Namespace string }
		}
		if decoder.Decode(&object) != nil {
			return objects
		}
		if object.Kind != "" {
			objects = append(objects, object.Kind+" "+path.Join(object.Metadata.Namespace, object.Metadata.Name))
		}
	}
}
