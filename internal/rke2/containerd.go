package rke2

import "strings"

// ContainerdTemplate renders the template that appends TOML tables to RKE2's own containerd configuration.
// The tables stay text: braces in them are not template actions.
func ContainerdTemplate(data DataDir, tables string) File {
	text := Header + "{{ template \"base\" . }}\n" + strings.ReplaceAll(tables, "{{", `{{ "{{" }}`)
	return File{Path: data.Join("agent/etc/containerd/config-v3.toml.tmpl"), Mode: 0o600, Content: []byte(text)}
}
