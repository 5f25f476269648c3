package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	yaml11 "go.yaml.in/yaml/v2"
)

type entry struct {
	key    string
	values []string
}

func configPath(args []string) string {
	if path := os.Getenv("RKE2_CONFIG_FILE"); path != "" {
		return path
	}
	for i, arg := range args {
		switch name, value, joined := strings.Cut(arg, "="); {
		case name != "--config" && name != "-c":
		case joined:
			return value
		case i+1 < len(args):
			return args[i+1]
		}
	}
	return "/etc/rancher/rke2/config.yaml"
}

// readFiles merges a config file and its drop-ins. Keys keep the order of their first appearance.
func readFiles(path string) ([]entry, error) {
	files := []string{path}
	dropIns, err := os.ReadDir(path + ".d")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range dropIns {
		if ext := strings.ToLower(filepath.Ext(file.Name())); !file.IsDir() && (ext == ".yaml" || ext == ".yml") {
			files = append(files, filepath.Join(path+".d", file.Name()))
		}
	}
	var merged []entry
	for _, file := range files {
		content, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var items yaml11.MapSlice
		if err := errors.Join(err, yaml11.Unmarshal(content, &items)); err != nil {
			return nil, err
		}
		for _, item := range items {
			key, appends := strings.CutSuffix(scalar(item.Key), "+")
			at := slices.IndexFunc(merged, func(e entry) bool { return e.key == key })
			switch {
			case at < 0:
				merged = append(merged, entry{key, scalars(item.Value)})
			case !appends:
				merged[at].values = scalars(item.Value)
			case item.Value != nil:
				merged[at].values = append(merged[at].values, scalars(item.Value)...)
			}
		}
	}
	return merged, nil
}

func scalars(value any) []string {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	var texts []string
	for _, item := range items {
		texts = append(texts, scalar(item))
	}
	return texts
}

// scalar prints a value after YAML has typed it, so 0644 comes out as 420.
func scalar(value any) string {
	if value == nil {
		return ""
	}
	return strings.TrimSpace(fmt.Sprint(value))
}
