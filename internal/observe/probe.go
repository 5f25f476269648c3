package observe

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/addon"
	"github.com/drover-rke2/drover/internal/ca"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

// sectionMark opens each part of the probe's answer.
const sectionMark = "\n\x1edrover:"

// query is what to ask of one host.
type query struct {
	data rke2.DataDir
	// files are read besides those that every probe reads.
	files    []string
	settings []prepare.Setting
	server   bool
	site     spec.Site
	// adopting adds the files that only the comparison with a hand-built node needs.
	adopting bool
}

// sections are the parts of the answer of scripts/probe.sh, in their order.
var sections = []struct {
	name  string
	parse func(*Host, query, string) error
}{
	{"names", parseNames}, {"network", parseNetwork}, {"units", parseUnits}, {"install", parseInstall},
	{"machine", parseSystemState}, {"membership", parseMembership}, {"storage", parseStorage}, {"site", parseSite},
	{"settings", parseSettings},
	{"modes", parseModes}, {"release", parseRelease}, {"files", parseFiles},
}

// vars are the inputs of scripts/probe.sh besides the paths.
func (q query) vars() shell.Vars {
	var checks []string
	for i, setting := range q.settings {
		if setting.Check != "" {
			checks = append(checks, fmt.Sprintf("{ %s; } >/dev/null || echo %d", setting.Check, i))
		}
	}
	return shell.Vars{
		"site_dir":   record.SiteFilesDir,
		"site_files": pick.Map(q.site.Files, func(file spec.SiteFile) string { return record.SiteFileID(file.Dest) + " " + file.Dest }),
		"data":       q.data, "server": q.server, "adopting": q.adopting, "checks": checks,
		"manifests": q.data.Manifests(), "kubelet_drop_ins": path.Dir(q.data.KubeletDropIn()),
		"tar_prefix": rke2.TarPrefix, "fallback_prefix": rke2.FallbackPrefix, "rpm_prefix": rke2.RPMPrefix,
		"node_password": rke2.NodePasswordPath, "drop_ins": rke2.ConfigDropInDir, "addon_patterns": addon.FilePatterns,
		"ca_files":  pick.Where(ca.Names(), func(name string) bool { return name != ca.ServerCA }), // that one is always read
		"stage_dir": record.StageDir, "release_note": record.ReleasePath, "stamp_format": record.StampFormat,
		"agent_note": record.AgentUpPath, "wants": "/etc/systemd/system/multi-user.target.wants", "unit_properties": UnitProperties,
	}
}

func (q query) parse(answer []byte) (*Host, error) {
	parts := strings.SplitN(string(answer), sectionMark, len(sections)+1)[1:]
	if len(parts) != len(sections) {
		return nil, fmt.Errorf("the probe ended after %d of its %d parts", len(parts), len(sections))
	}
	host := &Host{Files: map[string]File{}, Unmet: map[string]bool{}}
	for i, s := range sections {
		if err := s.parse(host, q, strings.TrimPrefix(parts[i], s.name+"\n")); err != nil {
			return nil, err
		}
	}
	return host, nil
}

func parseSettings(host *Host, q query, text string) error {
	for word := range strings.FieldsSeq(text) {
		if i, err := strconv.Atoi(word); err == nil && i < len(q.settings) {
			host.Unmet[q.settings[i].Name] = true
		}
	}
	return nil
}

func (q query) paths() []string {
	paths := slices.Concat(q.files, sitePaths(q.site), prepare.Paths, factPaths, systemPaths, []string{
		record.Path, record.ImagesPath, rke2.ConfigPath, rke2.KubeconfigPath, rke2.RegistriesPath,
		q.data.ServerCA(), q.data.AgentCA(), q.data.Token(), q.data.AgentToken(), q.data.EtcdName(),
	})
	if q.server {
		paths = append(paths, record.DatastorePath, record.RecipientsPath, rke2.MountsDropInPath)
	}
	for _, setting := range q.settings {
		paths = append(append(paths, setting.Reads...), setting.Private...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func parseModes(host *Host, _ query, text string) error {
	for entry := range strings.SplitSeq(text, "\x1f") {
		if fields := strings.SplitN(entry, "|", 3); len(fields) == 3 && fields[2] != rke2.Binary(host.Install.Prefix) {
			mode, _ := strconv.ParseUint(fields[1], 8, 32)
			host.Files[fields[2]] = File{Mode: fs.FileMode(mode).Perm()}
		}
	}
	return nil
}

func parseFiles(host *Host, q query, text string) error {
	fields := strings.Split(text, "\x00")
	for i := 0; i+1 < len(fields); i += 2 {
		name, content := fields[i], []byte(fields[i+1])
		file := host.Files[name]
		if file.Content != nil { // grep splits a file at each NUL in it
			content = bytes.Join([][]byte{file.Content, content}, []byte{0})
		}
		file.Content = content
		host.Files[name] = file
	}
	if host.Files[meminfoPath].Mode == 0 || host.text(meminfoPath) == "" {
		return fmt.Errorf("the probe could not read %s; drover needs GNU coreutils and grep on its hosts", meminfoPath)
	}
	if err := readFacts(host); err != nil {
		return err
	}
	readSystem(host)
	readSettings(host, q)
	return readRKE2(host, q.data)
}

func readSettings(host *Host, q query) {
	for _, setting := range q.settings {
		for _, folder := range setting.Private {
			if found, exists := host.Files[folder]; !exists || found.Mode&0o007 != 0 {
				host.Unmet[setting.Name] = true
			}
			delete(host.Files, folder)
		}
		if setting.Holds == nil {
			continue
		}
		files := map[string]string{}
		for _, path := range setting.Reads {
			if file, exists := host.Files[path]; exists {
				files[path] = string(file.Content)
			}
		}
		if !setting.Holds(files) {
			host.Unmet[setting.Name] = true
		}
	}
}

func (h *Host) text(path string) string { return string(h.Files[path].Content) }

func (h *Host) value(path string) string { return strings.TrimSpace(h.text(path)) }
