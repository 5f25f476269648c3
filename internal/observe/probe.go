package observe

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/addons"
	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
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
	// adopting adds the files that only the comparison with a hand-built node needs.
	adopting bool
}

// section is one part of the probe: read-only shell text, and how to read what it prints.
type section struct {
	name  string
	shell func(query) string
	parse func(*Host, query, string) error
}

func fixed(shell string) func(query) string { return func(query) string { return shell } }

// sections run in one round trip. Processes are few, since they are most of a probe's cost.
// The files come last, so that nothing in them can pass for a section mark.
var sections = []section{
	{"names", fixed(namesShell), parseNames},
	{"network", fixed(networkShell), parseNetwork},
	{"units", fixed(unitsShell), parseUnits},
	{"install", installShell, parseInstall},
	{"machine", systemShell, parseSystemState},
	{"membership", membershipShell, parseMembership},
	{"storage", storageShell, parseStorage},
	{"settings", settingsShell, parseSettings},
	{"modes", modesShell, parseModes},
	{"release", fixed(releaseShell), parseRelease},
	{"files", fixed(filesShell), parseFiles},
}

func (q query) script() string {
	var script strings.Builder
	script.WriteString("exec 2>/dev/null\n")
	for _, s := range sections {
		fmt.Fprintf(&script, "printf '\\n\\036drover:%s\\n'\n%s\n", s.name, s.shell(q))
	}
	script.WriteString("exit 0\n")
	return script.String()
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

func settingsShell(q query) string {
	var shell strings.Builder
	for i, setting := range q.settings {
		if setting.Check != "" {
			fmt.Fprintf(&shell, "{ %s; } >/dev/null || echo %d\n", setting.Check, i)
		}
	}
	return shell.String()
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
	paths := slices.Concat(q.files, prepare.Paths, factPaths, systemPaths, []string{
		record.Path, record.ImagesPath, rke2.ConfigPath, rke2.KubeconfigPath, rke2.RegistriesPath,
		q.data.ServerCA(), q.data.AgentCA(), q.data.Token(), q.data.AgentToken(), q.data.EtcdName(),
	})
	if q.server {
		paths = append(paths, record.DatastorePath, record.RecipientsPath, rke2.MountsDropInPath)
	}
	for _, setting := range q.settings {
		paths = append(paths, setting.Reads...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// modesShell leaves the names of the files in "$@", and prints a stamp, a mode and a name for each that exists.
// One stat also serves $program. It prints into $stats, or else it would send a packet at each file that is missing.
func modesShell(q query) string {
	words := q.paths()
	for i, word := range words {
		words[i] = remote.Quote(word)
	}
	if q.adopting {
		words = append(words, remote.Quote(path.Dir(q.data.KubeletDropIn()))+"/*.conf", "/etc/default/rke2-*")
	}
	manifests := " " + remote.Quote(q.data.Manifests()) + "/"
	// A file that is named twice would be read as twice its content.
	return fmt.Sprintf(`set -- %s %[2]s/*.yaml %[2]s/*.yml
for file in%[3]s; do
	[ -e "$file" ] || continue
	for named do [ "$named" = "$file" ] && continue 2; done
	set -- "$@" "$file"
done
stats=$(stat -L --printf '%[4]s|%%a|%%n\037' -- $program "$@")
printf '%%s\n' "$stats"`,
		strings.Join(words, " "), rke2.ConfigDropInDir, manifests+strings.Join(addons.FilePatterns, manifests), record.StampFormat)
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

// filesShell prints pairs that each end in NUL: a name and its content.
const filesShell = `grep -aHZzs '' -- "$@"`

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
