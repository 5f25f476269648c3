package registry

import (
	"os"
	"runtime"
)

// workload is the image for a scenario's own pods.
const workload = "library/busybox:1"

// BuildWorkload makes a store with that image in an empty folder, from a tar file with a static bin/busybox.
func BuildWorkload(files, store string) error {
	file, err := os.Open(files)
	if err != nil {
		return err
	}
	defer file.Close()
	layer, err := put(store, file)
	if err != nil {
		return err
	}
	config, err := putJSON(store, map[string]any{
		"architecture": runtime.GOARCH, "os": "linux",
		"config": map[string]any{"Cmd": []string{"busybox", "sh"}, "Env": []string{"PATH=/bin:/usr/bin"}},
		"rootfs": map[string]any{"type": "layers", "diff_ids": []string{layer.Digest}},
	})
	if err != nil {
		return err
	}
	image := savedImage{Config: "config", Layers: []string{"layer"}, RepoTags: []string{workload}}
	return tag(store, []savedImage{image}, map[string]descriptor{"config": config, "layer": layer})
}
