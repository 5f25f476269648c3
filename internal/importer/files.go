package importer

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/adopt"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/inventory/jinja"
	"github.com/drover-rke2/drover/inventory/vault"
)

// File is one of the new repository's.
type File struct {
	Content []byte
	Mode    fs.FileMode

	// template says that the content is Jinja in the terms of the old inventory.
	template bool
}

func absolute(name string) string {
	if whole, err := filepath.Abs(name); err == nil {
		return whole
	}
	return name
}

func isRelative(data any) bool {
	name, _ := data.(string)
	return name != "" && !strings.ContainsAny(name[:1], "/~$")
}

// find looks for the file that a value names, where Ansible would and then around the inventory.
func (h *host) find(v value) (string, error) {
	rendered, err := h.render(v)
	if err != nil {
		return "", err
	}
	if rendered.empty() {
		return "", errors.New("the path is empty") // it would stand for the whole folder, with its passwords
	}
	name := inventory.ExpandPath(fmt.Sprint(rendered.data))
	candidates := []string{name}
	// Templates see the working folder as playbook_dir.
	if below, err := filepath.Rel(absolute("."), name); err == nil && isTemplate(v.data) {
		candidates = []string{filepath.Join(h.Playbook.Dir, below), name}
	} else if !filepath.IsAbs(name) {
		candidates = nil
		for _, dir := range []string{
			filepath.Join(h.Playbook.Dir, "files"), filepath.Join(h.Playbook.Dir, "templates"), h.Playbook.Dir, ".",
			filepath.Join(h.Inventory.Dir(), "files"), h.Inventory.Dir(), filepath.Dir(h.Inventory.Dir()),
		} {
			candidates = append(candidates, filepath.Join(dir, name))
		}
	}
	for _, candidate := range candidates {
		if _, err := os.Stat(candidate); !errors.Is(err, fs.ErrNotExist) {
			return absolute(candidate), err
		}
	}
	if rendered.vault != "" {
		name = "the file that it names"
	}
	return "", fmt.Errorf("%s does not exist\nRun import in the playbook's folder, or give --playbook.", name)
}

func isSealed(content []byte) bool {
	return vault.IsEncrypted([]byte(strings.TrimSpace(inventory.Text(content))))
}

// read gives the text of the file that a value names.
func (h *host) read(v value) value {
	name, err := h.find(v)
	var content []byte
	if err == nil {
		content, err = os.ReadFile(name)
	}
	if sealed := false; err == nil {
		if content, sealed, err = h.Inventory.DecryptFile(name, content); sealed && err == nil {
			v.vault = name
		}
	}
	if err != nil {
		h.fail("%s: %s: %w", v.origin, v.name, err)
	}
	return v.with(inventory.Text(content))
}

// carry copies the file or the folder that a value names, encrypted or not, into a folder of the repository.
// It returns the path from the inventory's folder.
func (h *host) carry(v value, folder string, template bool) string {
	source, err := h.find(v)
	if err == nil && h.carried[folder+source] == "" {
		h.carried[folder+source], err = h.copy(source, h.freeName(folder, filepath.Base(source)), template)
	}
	if err != nil {
		h.fail("%s: %s: %w", v.origin, v.name, err)
	}
	if inside, found := strings.CutPrefix(h.carried[folder+source], inventoryDir+"/"); found {
		return inside
	}
	return "../" + h.carried[folder+source]
}

// freeName keeps two files of one name apart, each in a folder with a number.
func (im *importer) freeName(folder, name string) string {
	dest := path.Join(folder, name)
	taken := func(file string) bool { return file == dest || file == dest+".j2" || strings.HasPrefix(file, dest+"/") }
	for i := 2; slices.ContainsFunc(sortedKeys(im.files), taken); i++ {
		dest = path.Join(fmt.Sprintf("%s/%d", folder, i), name)
	}
	return dest
}

// copy follows links, as Ansible does. It returns the name that the copy has got.
func (im *importer) copy(source, dest string, template bool) (string, error) {
	info, err := os.Stat(source)
	switch {
	case err != nil:
		return "", err
	case info.IsDir():
		entries, err := os.ReadDir(source)
		for _, entry := range entries {
			if err == nil && !strings.HasPrefix(entry.Name(), ".") {
				_, err = im.copy(filepath.Join(source, entry.Name()), path.Join(dest, entry.Name()), template)
			}
		}
		return dest, err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is no file", source)
	}
	content, err := os.ReadFile(source)
	// drover renders exactly the files that end in .j2.
	file := File{
		Content: content, Mode: info.Mode().Perm() | 0o600, template: template && !isSealed(content) && jinja.IsTemplate(string(content)),
	}
	if dest = strings.TrimSuffix(dest, ".j2"); file.template {
		dest, file.Content = dest+".j2", []byte(inventory.Text(content))
	}
	im.files[dest] = file
	return dest, err
}

func (h *host) appendTo(name string, entry value) {
	list, _ := h.out[name].data.([]any)
	h.out[name] = join(append(slices.Clip(list), entry.data), h.out[name], entry)
}

func (h *host) addFile(entry value) { h.appendTo("rke2_files", entry) }

var notInAddonName = regexp.MustCompile(`[^a-z0-9]+`)

// addManifests makes an add-on of a file or a folder.
func (h *host) addManifests(v value, template bool) {
	place := h.carry(v, "addons", template)
	if !slices.ContainsFunc(sortedKeys(h.files), func(file string) bool { return strings.HasPrefix("../"+file, place) }) {
		return // an empty folder
	}
	stem, _, _ := strings.Cut(strings.ToLower(strings.TrimPrefix(place, "../addons/")), ".")
	const longest = 48
	name := notInAddonName.ReplaceAllString(stem, "-")
	h.addAddon(v, tree{"name": strings.Trim(name[:min(len(name), longest)], "-"), "manifests": place})
}

// addAddon adds one that is not enabled, since the role's own file on the server owns its objects.
func (h *host) addAddon(from value, entry tree) {
	entry["enabled"] = false
	h.appendTo("rke2_addons", from.with(entry))
	h.note("The role's manifests keep running from the servers' manifests folder. Their copies in rke2_addons are not enabled. " +
		"To have drover manage one, delete its file on the servers and its Addon in kube-system, and enable it.")
}

// putEnvironment takes the lines of the unit's environment file. drover writes that file for a proxy, so the rest gets its own.
func (h *host) putEnvironment(lines []value) {
	const file = adopt.EnvironmentPath
	var rest []value
	var content bytes.Buffer
	for _, line := range lines {
		text, tags, ok := hideTags(line.data)
		if name, _, _ := strings.Cut(text, "="); !ok || standIn.MatchString(name) {
			line = h.computed(line)
			text, tags = h.text(line), nil
		}
		name, setting, isSetting := strings.Cut(strings.TrimSpace(text), "=")
		switch {
		case !isSetting || strings.HasPrefix(name, "#"):
		case slices.Contains([]string{"http_proxy", "https_proxy", "no_proxy"}, strings.ToLower(name)):
			h.put(strings.ToLower(name), line.with(restoreTags(strings.Trim(setting, `"' `), tags)))
		case isTemplate(line.data):
			rest = append(rest, line)
			fmt.Fprintln(&content, line.data)
		default:
			rest = append(rest, line)
			fmt.Fprintln(&content, strings.NewReplacer("{{", "{{ '{{' }}", "{%", "{{ '{%' }}", "{#", "{{ '{#' }}").Replace(text))
		}
	}
	if len(rest) == 0 {
		return
	}
	var data any = content.String()
	if jinja.IsTemplate(content.String()) {
		data = inventory.Template(content.String())
	}
	from := h.forRole(join(nil, rest...))
	h.addFile(from.with(tree{"dest": file, "content": data, "mode": "0600", "restart": true}))
	h.addFile(from.with(tree{
		"dest":    "/etc/systemd/system/" + map[bool]string{true: "rke2-server", false: "rke2-agent"}[h.server] + ".service.d/environment.conf",
		"content": "[Service]\nEnvironmentFile=" + file + "\n", "restart": true,
	}))
}
