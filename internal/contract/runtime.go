package contract

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// containerdV3 lists the releases whose containerd reads version 3 of its configuration.
const containerdV3 rke2.Since = "v1.32.2"

var tomlKey = regexp.MustCompile(`^[-A-Za-z0-9_]+$`)

func (t *translator) addRuntime(r *reader, node *spec.Node, s settings) {
	if runtime := r.Text("containerd_default_runtime"); runtime != "runc" {
		s.setAny(table.Config, "default-runtime", runtime)
	}
	if registry := strings.TrimRight(r.Text("docker_image_repo"), "/"); registry != dockerHub && !strings.Contains(registry, "/") {
		s.setAny(table.Config, "system-default-registry", registry)
	}

	var tables strings.Builder
	for _, e := range r.entriesOf("containerd_additional_runtimes", "name", "type", "engine", "root", "options", "base_runtime_spec") {
		if e.require("name", "type") {
			tables.WriteString(e.runtimeTables())
		}
	}
	if extra := strings.TrimSpace(r.Text("containerd_extra_args")); extra != "" {
		if first := regexp.MustCompile(`(?m)^\s*[^#\s]`).FindString(extra); !strings.HasSuffix(first, "[") ||
			strings.Contains(extra, "io.containerd.grpc.v1.cri") {
			r.refuse("containerd_extra_args", "must be whole tables in version 3 of containerd's format, as they follow RKE2's own").
				instead("Start with a [table] line, and use io.containerd.cri.v1.runtime or io.containerd.cri.v1.images for CRI settings.")
		}
		tables.WriteString("\n" + extra + "\n")
	}
	if tables.Len() == 0 {
		return
	}
	t.needRelease(r, r.firstGiven("containerd_additional_runtimes", "containerd_extra_args"), "containerd's template", containerdV3)
	node.ExtraFiles = append(node.ExtraFiles, rke2.ContainerdTemplate(rke2.DataDir(node.DataDir), tables.String()))
}

func (e entry) runtimeTables() string {
	name := e.text("name", table.Text)
	if !tomlKey.MatchString(name) || name == "runc" {
		e.refuse("name must be a word other than runc, which RKE2 defines")
	}
	for _, key := range []string{"engine", "root", "base_runtime_spec"} {
		if e.has(key) {
			e.refuse("%s has no counterpart in RKE2's containerd", key).instead("Remove the key.")
		}
	}
	header := "plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.'" + name + "'"
	text := fmt.Sprintf("\n[%s]\n  runtime_type = %s\n", header, strconv.Quote(e.text("type", table.Text)))
	options := e.entry("options")
	if options.fields != nil {
		text += "\n[" + header + ".options]\n"
	}
	for _, key := range options.keys() {
		// Kubespray pastes values into TOML, so they come with their quotes or as bare words.
		value := options.text(key, table.Text)
		if _, err := strconv.Atoi(value); err != nil && value != "true" && value != "false" {
			value = strconv.Quote(strings.Trim(value, `"'`))
		}
		text += fmt.Sprintf("  %s = %s\n", strconv.Quote(key), value)
	}
	return text
}
