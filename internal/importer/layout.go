package importer

import (
	"cmp"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/internal/adopt"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/inventory/secrecy"
	"github.com/drover-rke2/drover/inventory/vault"
)

const (
	inventoryDir = "inventory"

	groupAll          = "all"
	groupCluster      = "k8s_cluster"
	groupControlPlane = "kube_control_plane"
	groupEtcd         = "etcd"
	groupWorkers      = "kube_node"
)

type group struct {
	name            string
	hosts, children []string
}

// groups are those of the new inventory, without all.
type groups []*group

func (gs groups) find(name string) *group {
	return pick.First(gs, func(g *group) bool { return g.name == name })
}

// members gives the hosts of a group and of its descendants.
func (gs groups) members(name string) (hosts []string) {
	if g := gs.find(name); g != nil {
		hosts = slices.Clone(g.hosts)
		for _, child := range g.children {
			hosts = append(hosts, gs.members(child)...)
		}
	}
	return hosts
}

// arrangeGroups keeps the old groups, for the templates' sake and the user's, and puts drover's above them.
func (im *importer) arrangeGroups() {
	for _, name := range im.Inventory.Groups() {
		if hosts, children := im.Inventory.Members(name); name != groupAll && name != "ungrouped" {
			im.groups = append(im.groups, &group{name, hosts, children})
		}
	}
	external := !im.nodes[0].out["rke2_external_datastore"].empty()
	im.fill(groupControlPlane, func(h *host) bool { return h.server && !h.noAPI })
	im.fill(groupEtcd, func(h *host) bool { return h.server && !h.noEtcd && !external })
	// The roles give a server no taint of their own, as drover would outside this group.
	im.fill(groupWorkers, func(*host) bool { return true })
}

// fill gives one of drover's groups exactly these nodes, through the role's groups where it can.
func (im *importer) fill(name string, belongs func(*host) bool) {
	rest := pick.Map(pick.Where(im.nodes, belongs), func(h *host) string { return h.name })
	g := im.groups.find(name)
	if g == nil {
		g = &group{name: name}
		im.groups = append(im.groups, g)
	}
	without := func(hosts, others []string) []string {
		return pick.Where(hosts, func(host string) bool { return !slices.Contains(others, host) })
	}
	if len(without(im.groups.members(name), rest)) > 0 {
		im.note("The group %s meant nothing to the role. It now has the hosts that run as such.", name)
		g.hosts, g.children = nil, nil
	}
	wanted := rest
	rest = without(rest, im.groups.members(name))
	for _, child := range []string{im.serversGroup, im.agentsGroup} {
		hosts := im.groups.members(child)
		takes := len(without(hosts, wanted)) == 0 && len(without(hosts, rest)) < len(hosts) || len(hosts) == 0 && name == groupWorkers
		if takes && im.groups.find(child) != nil && child != name && !im.groups.holds(child, name) {
			g.children, rest = pick.Add(g.children, child), without(rest, hosts)
		}
	}
	g.hosts = append(slices.Clip(g.hosts), rest...)
}

func (gs groups) holds(parent, name string) bool {
	return slices.ContainsFunc(gs.find(parent).children, func(child string) bool { return child == name || gs.holds(child, name) })
}

// place is a group's or a host's folder of variables.
type place struct{ folder, name string }

// placeVariable finds the groups and hosts that give each host its value. No two groups ever compete, whatever their depth:
// a group gets a value only if each of its hosts has that one, or one of its own. Only all may also lose to other groups.
func (im *importer) placeVariable(name string, members map[string][]*host, set func(place, value)) {
	pending, allTaken := map[*host]bool{}, false
	for _, h := range im.hosts {
		v, has := h.out[name]
		if pending[h] = has && !v.ofHost; has && v.ofHost {
			set(place{"host_vars", h.name}, v)
		}
	}
	others := slices.SortedStableFunc(slices.Values(sortedKeys(members)), func(a, b string) int { return len(members[b]) - len(members[a]) })
	for _, h := range im.hosts {
		v := h.out[name]
		same := func(other *host) bool {
			w, has := other.out[name]
			return has && !w.ofHost && w.vault == v.vault && reflect.DeepEqual(w.data, v.data)
		}
		for _, candidate := range slices.Concat([]string{cmp.Or(v.group, groupAll), im.serversGroup, im.agentsGroup}, others) {
			suits := func(other *host) bool {
				w, has := other.out[name]
				return same(other) || w.ofHost || has && candidate == groupAll || !v.own && !slices.Contains(im.nodes, other)
			}
			if !pending[h] || candidate == groupAll && (allTaken || cmp.Or(v.group, groupAll) != groupAll) ||
				!slices.Contains(members[candidate], h) || slices.ContainsFunc(members[candidate], func(o *host) bool { return !suits(o) }) {
				continue
			}
			set(place{"group_vars", candidate}, v)
			allTaken = allTaken || candidate == groupAll
			for _, other := range pick.Where(members[candidate], same) {
				pending[other] = false
			}
		}
		if pending[h] {
			set(place{"host_vars", h.name}, v)
		}
	}
}

// members gives the hosts of each group as drover will see them.
func (im *importer) members() map[string][]*host {
	members := map[string][]*host{groupAll: im.hosts}
	for _, g := range im.groups {
		names := im.groups.members(g.name)
		members[g.name] = pick.Where(im.hosts, func(h *host) bool {
			return slices.Contains(names, h.name) || g.name == groupCluster && slices.Contains(im.nodes, h)
		})
	}
	return members
}

var headings = map[string]string{
	"rke2.yml": "# Translated from the role's variables. 'drover explain NAME' says what each does.\n",
	"own.yml":  "# Your own variables. Those that begin with " + renamedPrefix + " had a name that means something to drover.\n",
	adopt.DefaultsFile: "# The defaults of RKE2 and of the role, where an unset variable would mean Kubespray's.\n" +
		"# Before the takeover, 'drover plan' checks them against what runs. After it, change them as you like.\n",
}

func (im *importer) writeInventory() {
	var names []string
	for _, h := range im.hosts {
		names = append(names, sortedKeys(h.out)...)
	}
	slices.Sort(names)
	documents, inline, keys := map[string]tree{}, map[string]tree{}, map[string]vault.Password{}
	members := im.members()
	for _, name := range slices.Compact(names) {
		im.placeVariable(name, members, func(at place, v value) {
			into, file := documents, path.Join(inventoryDir, at.folder, at.name, "rke2.yml")
			switch dir := path.Dir(file); {
			case path.Base(dir) != at.name:
				im.fail("%q cannot name a folder of %s\nRename it.", at.name, at.folder)
			case v.vault != "":
				file = im.vaultFile(dir, v.vault, keys)
			case v.ofHost && strings.HasPrefix(name, "ansible_") && !inTheClear(secrecy.Of(name), v.data):
				into, file = inline, at.name
			case v.own:
				file = path.Join(dir, "own.yml")
			case !v.asked:
				file = path.Join(dir, adopt.DefaultsFile)
			}
			if into[file] == nil {
				into[file] = tree{}
			}
			into[file][name] = v.data
		})
	}
	hosts := path.Join(inventoryDir, "hosts.yml")
	documents[hosts] = im.hostsFile(inline)
	for _, h := range im.hosts {
		if source := im.Inventory.HostOrigin(h.name).File; slices.Contains(im.Inventory.EncryptedFiles(), source) {
			keys[hosts] = im.passwordOf(source)
		}
	}
	for _, name := range sortedKeys(documents) {
		im.writeDocument(name, documents[name], keys)
	}
}

func (im *importer) writeDocument(name string, document tree, keys map[string]vault.Password) {
	content, err := rke2.MarshalYAML(nodeOf(document))
	file := File{Content: append([]byte(headings[path.Base(name)]), content...), Mode: 0o644}
	if password, sealed := keys[name]; sealed && err == nil {
		file.Content, err = vault.Encrypt(file.Content, password)
	} else if slices.ContainsFunc(sortedKeys(document), func(key string) bool { return inTheClear(secrecy.Of(key), document[key]) }) {
		file.Mode = 0o600
		im.note("%s holds a secret in the clear, as the old files did. Encrypt it before you commit it.", name)
	}
	if err != nil {
		im.fail("%s: %w", name, err)
	}
	im.files[name] = file
}

func inTheClear(at secrecy.Place, data any) bool {
	switch data := data.(type) {
	case string:
		return len(at.Find(data)) > 0
	case []any:
		return slices.ContainsFunc(data, func(item any) bool { return inTheClear(at.Item(""), item) })
	case tree:
		sibling := func(key string) (string, bool) { text, _ := data[key].(string); return text, data[key] != nil }
		return slices.ContainsFunc(sortedKeys(data), func(key string) bool { return inTheClear(at.Field(key, sibling), data[key]) })
	}
	return false
}

// vaultFile names the file in a folder for what came from a Vault file, and notes its password. Each password has a file of its own.
func (im *importer) vaultFile(dir, source string, keys map[string]vault.Password) string {
	password := im.passwordOf(source)
	for name := "vault"; ; name += "-other" {
		file := path.Join(dir, name+".yml")
		if known, taken := keys[file]; !taken || known == password {
			keys[file] = password
			return file
		}
	}
}

// passwordOf finds the password that opens a Vault file, with that file's vault id. For other secrets the first one serves.
func (im *importer) passwordOf(source string) vault.Password {
	if known, found := im.passwords[source]; found {
		return known
	}
	content, _ := os.ReadFile(source) // anyVault is no file
	_, password, err := vault.Open([]byte(inventory.Text(content)), im.Passwords)
	switch what := strings.Replace(source, anyVault, "a template", 1); {
	case err == nil:
	case len(im.Passwords) == 0:
		im.fail("the secrets of %s go into a Vault file, and no vault password was given\nGive a new one with --vault-password-file.", what)
		password.Secret = "none" // so that this stays the only error
	default:
		if password = im.Passwords[0]; source != anyVault {
			im.note("What SOPS encrypted in %s is now encrypted with your vault password.", source)
		}
	}
	im.passwords[source] = password
	return password
}

// hostsFile keeps the order of hosts, which says who the first server is.
func (im *importer) hostsFile(inline map[string]tree) tree {
	ordered := func(names []string, data func(string) any) *yaml.Node {
		node := &yaml.Node{Kind: yaml.MappingNode}
		for _, name := range names {
			node.Content = append(node.Content, plainNode(name), nodeOf(data(name)))
		}
		return node
	}
	nothing := func(string) any { return tree{} }
	children := ordered(pick.Map(im.groups, func(g *group) string { return g.name }), func(name string) any {
		g, fields := im.groups.find(name), tree{}
		for key, names := range map[string][]string{"hosts": g.hosts, "children": g.children} {
			if len(names) > 0 {
				fields[key] = ordered(names, nothing)
			}
		}
		return fields
	})
	hosts := ordered(pick.Map(im.hosts, func(h *host) string { return h.name }), func(name string) any { return inline[name] })
	return tree{
		groupAll: ordered([]string{"hosts", "children"}, func(key string) any { return tree{"hosts": hosts, "children": children}[key] }),
	}
}
