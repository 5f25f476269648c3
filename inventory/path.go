package inventory

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// ExpandPath replaces a leading ~ and the environment variables that are set, as Ansible does in the paths it is given.
func ExpandPath(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		path = "${HOME}" + path[1:]
	}
	return os.Expand(path, func(name string) string {
		if value, ok := os.LookupEnv(name); ok {
			return value
		}
		return "$" + name
	})
}

// absolute falls back to the path itself, where there is no working folder.
func absolute(path string) string {
	abs, _ := filepath.Abs(path)
	return cmp.Or(abs, path)
}
