package rke2

import (
	"bytes"
	"fmt"
	"io/fs"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/internal/pick"
)

// Header opens every file that drover renders.
const Header = "# Managed by drover. Change the inventory, not this file.\n"

type File struct {
	Path    string
	Mode    fs.FileMode
	Content []byte
	// Live says that a change takes effect without a restart of RKE2.
	Live bool
	// Opaque says that the whole content is secret, so no diff of it is shown.
	Opaque bool
}

// YAMLFile renders value as a file that only root can read. Map keys are sorted.
func YAMLFile(path string, value any) (File, error) {
	text, err := MarshalYAML(value)
	if err != nil {
		return File{}, fmt.Errorf("render %s: %w", path, err)
	}
	return File{Path: path, Mode: 0o600, Content: append([]byte(Header), text...)}, nil
}

// MarshalYAML encodes value with two-space indents.
func MarshalYAML(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	if err := encoder.Close(); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// JoinCommas spells addresses or ranges as RKE2's comma-separated flags take them.
func JoinCommas[T fmt.Stringer](values []T) string {
	return strings.Join(pick.Map(values, T.String), ",")
}
