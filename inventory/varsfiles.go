package inventory

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/inventory/vault"
)

// varsExtensions are in Ansible's order of preference.
var varsExtensions = []string{"", ".yml", ".yaml", ".json"}

func hasVarsExtension(name string) bool { return slices.Contains(varsExtensions, filepath.Ext(name)) }

func isHiddenOrBackup(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~")
}

func (l *loader) readVarsFolders(folders, knownGroups []string) {
	for _, g := range l.inv.groupOrder {
		g.files = make([]varSet, 2*len(folders))
	}
	for i, folder := range folders {
		groupVars := l.openVarsFolder(filepath.Join(folder, "group_vars"))
		for _, g := range l.inv.groupOrder {
			if g.used || g.name == groupAll {
				plain, encrypted := groupVars.read(g.name)
				g.files[2*i].add(plain...)
				g.files[2*i+1].add(encrypted...)
			}
		}
		groupVars.reportUnread("group", append(slices.Sorted(maps.Keys(l.inv.groups)), knownGroups...))

		hostVars := l.openVarsFolder(filepath.Join(folder, "host_vars"))
		for _, h := range l.inv.hostOrder {
			plain, encrypted := hostVars.read(h.name)
			variables := slices.Concat(plain, encrypted)
			for _, v := range variables {
				v.personal = true
			}
			h.vars.add(variables...)
		}
		hostVars.reportUnread("host", hostNames(l.inv.hostOrder))
		l.warnOfMisspeltFolders(folder)
	}
}

// varsFolder is a group_vars or host_vars folder. It is listed once, which saves four lookups for each host.
type varsFolder struct {
	*loader
	path   string
	unread map[string]bool
}

func (l *loader) openVarsFolder(path string) *varsFolder {
	folder := &varsFolder{l, path, map[string]bool{}}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		for _, name := range l.listFolder(path) {
			folder.unread[name] = true
		}
	}
	return folder
}

// read returns the variables of a group or host: those of Ansible's own files, and those of community.sops.
func (d *varsFolder) read(name string) (plain, encrypted []*variable) {
	var sopsFiles []string
	d.first(name, sopsExtensions, func(path string) { sopsFiles = append(sopsFiles, path) })
	d.first(name, varsExtensions, func(path string) {
		if hasSOPSExtension(strings.TrimPrefix(path, filepath.Join(d.path, name))) {
			sopsFiles = append(sopsFiles, path)
		} else {
			plain = append(plain, d.readVarsFile(path)...)
		}
	})
	return plain, d.readSOPSFiles(sopsFiles)
}

// first visits the files of the first extension with which the name exists, as of NAME, NAME.yml, NAME.yaml and NAME.json.
func (d *varsFolder) first(name string, extensions []string, visit func(path string)) {
	winner := ""
	for _, extension := range extensions {
		if _, exists := d.unread[name+extension]; !exists {
			continue
		}
		d.unread[name+extension] = false
		path := filepath.Join(d.path, name+extension)
		if winner != "" {
			d.warnUnread(Origin{File: path}, ", because %s comes first; merge the two", winner)
			d.inv.unused = append(d.inv.unused, d.varsFiles(path, nil)...)
			continue
		}
		if _, err := os.Stat(path); err == nil {
			winner = path
		}
		for _, path := range d.varsFiles(path, nil) {
			visit(path)
		}
	}
}

// reportUnread warns of entries that belong to none of the names.
func (d *varsFolder) reportUnread(kind string, names []string) {
	known := make(map[string]bool, len(names))
	for _, name := range names {
		known[name] = true
	}
	for _, entry := range slices.Sorted(maps.Keys(d.unread)) {
		if !d.unread[entry] || isHiddenOrBackup(entry) || len(d.inv.warnings) == maxErrors {
			continue
		}
		at := Origin{File: filepath.Join(d.path, entry)}
		stem := strings.TrimSuffix(entry, filepath.Ext(entry))
		if hasSOPSExtension(entry) {
			stem = strings.TrimSuffix(stem, filepath.Ext(stem))
		}
		name := entry
		if hasVarsExtension(entry) {
			name = stem
		}
		switch near := suggestion(name, names); {
		case known[name] || known[entry]:
		case d.ignored.MatchString(entry):
			continue
		case known[stem]:
			d.warnUnread(at, ", because its name does not end in .yml, .yaml or .json")
			continue
		case d.isShared() && (kind == "host" || near == ""):
			d.warn(at, "not read, because there is no %s %s%s", kind, quote(name), near)
		default:
			d.warnUnread(at, ", because there is no %s %s%s", kind, quote(name), near)
		}
		d.inv.unused = append(d.inv.unused, d.varsFiles(at.File, nil)...)
	}
}

// isShared reports whether the folder's source names no host.
func (d *varsFolder) isShared() bool {
	folder := absolute(filepath.Dir(d.path)) + string(filepath.Separator)
	return len(d.inv.folders) > 1 && !slices.ContainsFunc(d.inv.hostOrder, func(h *host) bool { return strings.HasPrefix(h.source, folder) })
}

// varsFiles returns the path itself, or the files under it in the order in which they apply.
func (l *loader) varsFiles(path string, above []fs.FileInfo) (files []string) {
	info := l.stat(path, above)
	if info == nil || l.aborted {
		return nil
	}
	if !info.IsDir() {
		return []string{path}
	}
	if len(above) > 0 && filepath.Ext(path) != "" {
		l.warnUnread(Origin{File: path}, ", because the folder has a dot in its name")
		return nil
	}
	for _, name := range l.listFolder(path) {
		inner := filepath.Join(path, name)
		switch {
		case isHiddenOrBackup(name):
		case hasVarsExtension(name):
			files = append(files, l.varsFiles(inner, append(above, info))...)
		case nearest(filepath.Ext(name), varsExtensions[1:]) != "" || strings.HasSuffix(name, ".yml.txt"):
			l.warnUnread(Origin{File: inner}, ", because its name does not end in .yml, .yaml or .json")
		}
	}
	return files
}

func (l *loader) readVarsFile(path string) []*variable {
	if l.aborted {
		return nil
	}
	if f := l.readFile(path); f != nil {
		return l.parseVariables(f)
	}
	return nil
}

func (l *loader) parseVariables(f *file) []*variable {
	document, ok := l.parseDocument(f)
	if !ok || isEmpty(document.value) {
		return nil
	}
	m, ok := document.value.(mapping)
	if text, _ := asText(document.value); vault.IsEncrypted([]byte(text)) {
		l.fail(f.at(document.line).errorf("an encrypted file must start with its $ANSIBLE_VAULT line; remove what stands before it"))
	} else if !ok {
		l.fail(f.at(document.line).errorf("variables must be a map of lines such as 'name: value', but this is %s", kindOf(document.value)))
	}
	if f.locked != nil {
		return l.lockedVariables(f, m)
	}
	return f.variables(m)
}
