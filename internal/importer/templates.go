package importer

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/inventory/secrecy"
	"github.com/drover-rke2/drover/inventory/sops"
)

// renamedPrefix goes before the name of an old variable that drover would refuse, or act on.
const renamedPrefix = "imported_"

// clashes reports whether a name means something to drover, other than what it means to Ansible.
func clashes(name string) bool {
	return table.Lookup(name) != nil && !strings.HasPrefix(name, "ansible_")
}

var (
	jinjaTag = regexp.MustCompile(`(?s)\{\{.*?\}\}|\{%.*?%\}`)
	token    = regexp.MustCompile(`'[^']*'|"[^"]*"|\w+`)
	// viaHostvars ends where the name of a variable follows as an attribute or a string.
	viaHostvars = regexp.MustCompile(
		`(hostvars(\[([^][]|\[([^][]|\[[^][]*\])*\])*\]|\.\w+)\s*[.[]|hostvars\s*,\s*\[?|\bvars\[|'vars'\s*,)\s*$`)
	notVariable = regexp.MustCompile(`([.|]|\bis|\bis\s+not)\s*$`)
	// argumentName follows a function's name or that of a keyword argument.
	argumentName = regexp.MustCompile(`^\s*(\(|=[^=])`)
	assignment   = regexp.MustCompile(`\bset\s+$`)
	fileLookup   = regexp.MustCompile(
		`(lookup\(\s*['"](?:ansible\.builtin\.|community\.sops\.)?(file|password|sops)['"]\s*,\s*['"])([^'"{ ]+)((?: [^'"]*)?['"]\s*[,)])`)
)

// renameVariables passes each variable that a template names through rename.
func renameVariables(template string, rename func(string) string) string {
	return jinjaTag.ReplaceAllStringFunc(template, func(tag string) string {
		var out strings.Builder
		done := 0
		for _, span := range token.FindAllStringIndex(tag, -1) {
			before, word, after := tag[:span[0]], tag[span[0]:span[1]], tag[span[1]:]
			name := strings.Trim(word, `'"`)
			bare := name == word && !notVariable.MatchString(before) && (!argumentName.MatchString(after) || assignment.MatchString(before))
			if bare || viaHostvars.MatchString(before) {
				out.WriteString(tag[done:span[0]] + strings.Replace(word, name, rename(name), 1))
				done = span[1]
			}
		}
		return out.String() + tag[done:]
	})
}

// rewrite is a template before and after the import, which must come to the same on a host.
type rewrite struct {
	host, origin, name string
	before, after      inventory.Template
}

// renameInTemplates has every template read what it read. An old variable that one names stays, under a name that is free.
func (im *importer) renameInTemplates() {
	var needed []string
	rename := func(name string) string {
		if !clashes(name) && name != "playbook_dir" && name != "inventory_dir" {
			return name
		}
		if !slices.Contains(needed, name) {
			needed = append(needed, name)
		}
		return renamedPrefix + name
	}
	for _, name := range sortedKeys(im.files) {
		if file := im.files[name]; file.template {
			file.Content = []byte(renameVariables(string(file.Content), rename))
			im.files[name] = file
		}
	}
	for _, h := range im.hosts {
		for _, name := range sortedKeys(h.out) {
			h.rewrite(name, rename)
		}
	}
	for i := 0; i < len(needed); i++ { // it grows
		for _, h := range im.hosts {
			if v, name := h.kept(needed[i]), renamedPrefix+needed[i]; !v.empty() || v.asked {
				v.own, v.asked = true, true
				h.out[name] = v
				h.rewrite(name, rename)
			}
		}
	}
}

// kept gives the definition of a variable that stays for the sake of templates.
func (h *host) kept(name string) value {
	folder := map[string]string{"playbook_dir": absolute(h.Playbook.Dir), "inventory_dir": h.Inventory.Dir()}[name]
	if folder == "" {
		return h.get(name)
	}
	h.note("A template reads files through %s, which is now %s%s, and still leads to the old repository.", name, renamedPrefix, name)
	return value{data: folder}
}

func (h *host) rewrite(name string, rename func(string) string) {
	v := h.out[name]
	h.out[name] = v.with(mapLeaves(v.data, func(leaf any) any {
		before, is := leaf.(inventory.Template)
		if !is {
			return leaf
		}
		after := inventory.Template(h.carryLookups(name, v, renameVariables(string(before), rename)))
		if v.asked {
			h.rewrites = append(h.rewrites, rewrite{h.name, v.origin, v.name, before, after})
		}
		return after
	}))
}

// carryLookups copies the files that a template reads by a relative path. Those with a secret go where Git ignores them.
func (h *host) carryLookups(name string, v value, template string) string {
	return fileLookup.ReplaceAllStringFunc(template, func(call string) string {
		match := fileLookup.FindStringSubmatch(call)
		file := v.with(match[3])
		source, err := h.find(file)
		if err != nil || !isRelative(file.data) {
			return call // check tells of it, if it matters
		}
		folder := "files"
		if match[2] == "password" || len(secrecy.Of(name).Find("any value")) > 0 || h.holdsSecret(source) {
			folder = inventoryDir + "/credentials/imported"
		}
		return match[1] + h.carry(file, folder, false) + match[4]
	})
}

// holdsSecret reports whether a file's clear text is a secret by its form, or ends up in one through whichever variables and maps.
func (h *host) holdsSecret(source string) bool {
	if known, found := h.secretFiles[source]; found {
		return known
	}
	content, _ := os.ReadFile(source) // carry says what is wrong with it
	text := strings.TrimSpace(inventory.Text(content))
	h.secretFiles[source] = text != "" && !isSealed(content) && sops.Parse(source, content) == nil &&
		(inTheClear(secrecy.Anywhere, text) || slices.ContainsFunc(h.hosts, func(other *host) bool { return other.makesSecretOf(text) }))
	return h.secretFiles[source]
}

func (h *host) makesSecretOf(text string) bool {
	return slices.ContainsFunc(sortedKeys(h.written), func(name string) bool {
		rendered, _ := h.render(h.set(name)) // what can be computed of it
		return inTheClear(secrecy.Of(name), mapLeaves(rendered.data, func(leaf any) any {
			if whole, _ := leaf.(string); strings.Contains(whole, text) {
				return whole
			}
			return nil
		}))
	})
}
