package importer

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/inventory/jinja"
	"github.com/drover-rke2/drover/inventory/vault"
)

type tree = map[string]any

// value is data as inventory.Written has it, and where it came from.
type value struct {
	data any
	// name and origin are those of the variable to blame.
	name, origin string
	// group is the group that it was set for. It is empty for a host's own, which ofHost tells from a default.
	group  string
	ofHost bool
	// asked says that the inventory has a part in it, and own that it is the user's variable rather than a translation.
	asked, own bool
	// vault is the encrypted file that a part of it came from, or anyVault.
	vault string
}

// anyVault stands for the source of a value that was computed from something encrypted.
const anyVault = "*"

func (v value) with(data any) value { v.data = data; return v }

// join makes a value that rests on several others. The narrowest place among theirs is its own.
func join(data any, parts ...value) value {
	joined := value{data: data}
	for _, part := range parts {
		if part.group != "" && (joined.group == "" || part.group != groupAll) {
			joined.group = part.group
		}
		if part.asked && !joined.asked {
			joined.name, joined.origin = part.name, part.origin
		}
		joined.ofHost, joined.asked, joined.vault = joined.ofHost || part.ofHost, joined.asked || part.asked, cmp.Or(joined.vault, part.vault)
	}
	return joined
}

func listOf(items []value) value {
	return join(pick.Map(items, func(item value) any { return item.data }), items...)
}

func mapOf(fields map[string]value) value {
	data, parts := tree{}, []value{}
	for _, key := range sortedKeys(fields) {
		data[key], parts = fields[key].data, append(parts, fields[key])
	}
	return join(data, parts...)
}

func (v value) empty() bool {
	switch data := v.data.(type) {
	case []any:
		return len(data) == 0
	case tree:
		return len(data) == 0
	}
	return v.data == nil || v.data == ""
}

// mapLeaves copies data with each scalar replaced.
func mapLeaves(data any, replace func(any) any) any {
	switch data := data.(type) {
	case []any:
		return pick.Map(data, func(item any) any { return mapLeaves(item, replace) })
	case tree:
		fields := make(tree, len(data))
		for _, key := range sortedKeys(data) {
			fields[key] = mapLeaves(data[key], replace)
		}
		return fields
	}
	return replace(data)
}

// host reads one host's old variables, and collects its new ones.
type host struct {
	*importer
	name    string
	written map[string]inventory.Written
	server  bool
	// noEtcd and noAPI are set for a server with a split role.
	noEtcd, noAPI bool
	// config holds the keys of config.yaml that are not yet translated, and out the new variables.
	config, out map[string]value
}

func (h *host) has(name string) bool { _, set := h.written[name]; return set }

// set gives the first of the variables that the inventory sets.
func (h *host) set(names ...string) value {
	for _, name := range names {
		if w, set := h.written[name]; set {
			v := value{data: w.Data, name: name, origin: h.Playbook.originOf(name, w.Origin), group: w.Group, ofHost: w.Group == "", asked: true}
			if w.Encrypted {
				v.vault = w.Origin.File
			}
			return v
		}
	}
	return value{}
}

// get is set, or else the role's default.
func (h *host) get(name string) value {
	if h.has(name) {
		return h.set(name)
	}
	return value{name: name, data: mapLeaves(h.defaults[name], func(leaf any) any {
		if text, _ := leaf.(string); jinja.IsTemplate(text) {
			return inventory.Template(text)
		}
		return leaf
	})}
}

// forRole narrows a value that counts on servers only, or on agents only, so that it never goes to a group with both.
func (h *host) forRole(v value) value {
	group := map[bool]string{true: h.serversGroup, false: h.agentsGroup}[h.server]
	if _, children := h.Inventory.Members(v.group); v.group == groupAll || v.group == groupCluster || slices.Contains(children, group) {
		v.group = group
	}
	return v
}

// put gives the host a new variable, unless the value is empty.
func (h *host) put(name string, v value) {
	if !v.empty() {
		h.out[name] = v
	}
}

// render computes a value as Ansible would. One that draws on a secret is marked for the vault, where there is one.
func (h *host) render(v value) (value, error) {
	var failure error
	v.data = mapLeaves(v.data, func(leaf any) any {
		switch leaf := leaf.(type) {
		case inventory.Sealed:
			plain, err := h.Inventory.Decrypt([]byte(leaf))
			if failure = cmp.Or(failure, err); err == nil {
				v.vault = cmp.Or(v.vault, anyVault)
			}
			return string(plain)
		case inventory.Template:
			result, err := h.old.Render(h.name, string(leaf))
			if failure = cmp.Or(failure, err); err != nil {
				return nil
			}
			if result.Secret && (len(h.Passwords) > 0 || len(result.Secrets) > len(result.InTheClear)) {
				v.vault = cmp.Or(v.vault, anyVault)
			}
			return result.Data
		}
		return leaf
	})
	return v, failure
}

// computed is render for a value that must be taken apart. Where that cannot be done, the value is lost, and the report says so.
func (h *host) computed(v value) value {
	result, err := h.render(v)
	switch {
	case errors.Is(err, vault.ErrNoPassword) || errors.Is(err, vault.ErrWrongPassword):
		h.fail("%s: %s must be read to be translated: %w", v.origin, v.name, err)
	case err != nil:
		h.note("%s: %s is not carried over in full, as it cannot be computed here: %s. 'drover plan' gives the lines that keep what runs.",
			v.origin, v.name, firstLine(err))
		return v.with(nil)
	default:
		if _, sealed := v.data.(inventory.Sealed); !sealed {
			h.note("%s: a template in %s had to be taken apart, so the new inventory has its present result.", v.origin, v.name)
		}
	}
	return result
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return strings.TrimSuffix(line, ".")
}

// text is what a scalar comes to, for a decision. It is empty where only the host can tell.
func (h *host) text(v value) string {
	if v, err := h.render(v); err == nil && v.data != nil {
		return fmt.Sprint(v.data)
	}
	return ""
}

// on reads a switch as Ansible's filter bool does.
func (h *host) on(v value) bool {
	if _, err := h.render(v); err != nil {
		h.computed(v)
	}
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(h.text(v)))
}

// asks reports whether a value is anything but empty or off.
func (h *host) asks(v value) bool {
	v, err := h.render(v)
	return err != nil || !v.empty() && !slices.Contains([]string{"false", "no", "off", "[]", "{}"}, strings.ToLower(fmt.Sprint(v.data)))
}

var reference = regexp.MustCompile(`^\{\{\s*(\w+)\s*\}\}$`)

// follow replaces a template that only names a variable with that one's definition.
func (h *host) follow(v value) value {
	for seen := map[string]bool{}; ; {
		text, _ := v.data.(inventory.Template)
		match := reference.FindStringSubmatch(strings.TrimSpace(string(text)))
		if match == nil || seen[match[1]] || h.get(match[1]).data == nil {
			return v
		}
		other := h.get(match[1])
		seen[match[1]], v = true, join(other.data, v, other)
	}
}

// open brings out the list or the map that a template or a text stands for. A scalar stays as it was.
func (h *host) open(v value) value {
	opened := h.follow(v)
	switch data := opened.data.(type) {
	case []any, tree:
		return opened
	case string:
		if strings.HasPrefix(data, "[") || strings.HasPrefix(data, "{") {
			if parsed, err := parseYAML(data, nil); err == nil {
				return opened.with(parsed)
			}
		}
	case inventory.Template, inventory.Sealed:
		result, err := h.render(opened)
		if _, isMap := result.data.(tree); err == nil && (isMap || isList(result.data) || result.empty()) {
			return h.computed(opened)
		}
	}
	return v
}

func isList(data any) bool { _, is := data.([]any); return is }

// items takes a list apart. A scalar is one item.
func (h *host) items(v value) []value {
	v = h.open(v)
	if list, is := v.data.([]any); is {
		return pick.Map(list, v.with)
	} else if v.empty() {
		return nil
	}
	return []value{v}
}

// fields takes a map apart.
func (h *host) fields(v value) map[string]value {
	if v = h.open(v); !v.empty() {
		if _, isMap := v.data.(tree); !isMap {
			v = h.open(h.computed(v))
		}
	}
	data, isMap := v.data.(tree)
	if !isMap && !v.empty() {
		h.fail("%s: %s has a list or a text where the role needs a map", v.origin, v.name)
	}
	fields := map[string]value{}
	for key, field := range data {
		fields[key] = v.with(field)
	}
	return fields
}

// words is items for the keys that RKE2 also splits at commas.
func (h *host) words(v value) (words []value) {
	for _, item := range h.items(v) {
		text, tags, ok := hideTags(item.data)
		if !strings.Contains(text, ",") && strings.Contains(h.text(item), ",") {
			item = h.computed(item)
			text, tags, ok = hideTags(item.data)
		}
		if !ok {
			words = append(words, item)
			continue
		}
		for word := range strings.SplitSeq(text, ",") {
			if word = strings.TrimSpace(word); word != "" {
				words = append(words, item.with(restoreTags(word, tags)))
			}
		}
	}
	return words
}

// peek gives the items of a list as they come out here, for a decision. It leaves the value as it is.
func (h *host) peek(v value) (texts []string) {
	items, is := h.follow(v).data.([]any)
	if !is {
		rendered, _ := h.render(v) // what cannot be computed decides nothing
		if items, is = rendered.data.([]any); !is {
			items = []any{rendered.data}
		}
	}
	return pick.Map(items, func(item any) string { return h.text(v.with(item)) })
}

// number turns a text that spells a number into that.
func number(text string) any {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	return text
}
