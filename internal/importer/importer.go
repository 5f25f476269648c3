// Package importer turns the inventory of an Ansible role for RKE2 into one of drover's, for the same cluster.
//
// For each host it works out the config.yaml that the role writes, with templates and Vault values left as they are.
// It says that again in drover's variables, and then finds the groups that they belong to.
package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/internal/ansiblecfg"
	"github.com/drover-rke2/drover/internal/contract"
	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/inventory/vault"
)

// Source is an inventory, and what Ansible had beside it.
type Source struct {
	Inventory *inventory.Inventory
	// Role is empty where the inventory is to tell.
	Role      table.RKE2Role
	Playbook  Playbook
	Config    ansiblecfg.Config
	Passwords []vault.Password
}

// Report says what an import has done.
type Report struct {
	Role      table.RKE2Role `json:"role"`
	Servers   []string       `json:"servers"`
	Agents    []string       `json:"agents"`
	Files     []string       `json:"files"`
	Variables []Variable     `json:"variables"`
	// Review holds what the operator should read before the first plan.
	Review []string `json:"review"`
	// Findings are what validate says of the new inventory.
	Findings []contract.Finding `json:"findings"`
}

// Own is the fate of a variable that is the user's, or Ansible's.
const Own table.Fate = "own"

// Variable is the account of one that the old inventory sets.
type Variable struct {
	Name   string     `json:"name"`
	Origin string     `json:"origin"`
	Fate   table.Fate `json:"fate"`
	Note   string     `json:"note,omitempty"`
}

type importer struct {
	Source
	old      *inventory.Resolver
	defaults map[string]any
	// hosts holds all of the inventory's, and nodes those that run RKE2, the servers first.
	hosts, nodes              []*host
	serversGroup, agentsGroup string
	groups                    groups

	files map[string]File
	// carried holds the new place of each file that was copied, by its old one.
	carried map[string]string
	// secretFiles holds the answers of holdsSecret.
	secretFiles map[string]bool
	// idle says, of variables that would count in another inventory, why they do not in this one.
	idle      map[string]string
	rewrites  []rewrite
	passwords map[string]vault.Password
	review    []string
	errs      []error
}

// Import writes a repository into dir: the new inventory, with the files of layout around it. After an error it has left nothing there.
func Import(source Source, layout map[string][]byte, dir string) (*Report, error) {
	im := &importer{Source: source, files: map[string]File{}, carried: map[string]string{}, idle: map[string]string{},
		passwords: map[string]vault.Password{}, secretFiles: map[string]bool{}}
	for _, origin := range source.Playbook.unread {
		im.note("%s: the variables that are set here were not read, since only a run can tell them. "+
			"If the role reads any, import again with them in -e.", origin)
	}
	for name, content := range layout {
		im.files[name] = File{Content: content, Mode: 0o644}
	}
	if err := im.findNodes(); err != nil {
		return nil, err
	}
	for _, h := range im.nodes {
		if im.Role == table.Lablabs {
			h.readLablabs()
		} else {
			h.readRKE2Ansible()
		}
		h.translateConfig()
	}
	im.shareClusterVariables()
	im.splitRawConfig()
	im.addDefaults()
	for _, h := range im.hosts {
		h.carryOwnVariables()
	}
	im.renameInTemplates()
	im.arrangeGroups()
	im.writeInventory()
	if err := multierror.Append(nil, im.errs...).ErrorOrNil(); err != nil {
		return nil, err
	}
	report := &Report{Role: im.Role, Servers: im.names(true), Agents: im.names(false), Variables: im.account()}
	err := publish(dir, im.files, func(staged string) (err error) {
		report.Findings, err = im.check(staged, dir)
		return err
	})
	report.Files, report.Review = slices.Sorted(maps.Keys(im.files)), append([]string{}, im.review...)
	return report, err
}

func (im *importer) note(format string, args ...any) {
	im.review = pick.Add(im.review, fmt.Sprintf(format, args...))
}

// fail records an error once, however many hosts meet it.
func (im *importer) fail(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	if !slices.ContainsFunc(im.errs, func(known error) bool { return known.Error() == err.Error() }) {
		im.errs = append(im.errs, err)
	}
}

func (im *importer) names(servers bool) []string {
	names := []string{}
	for _, h := range im.nodes {
		if h.server == servers {
			names = append(names, h.name)
		}
	}
	return names
}

// findNodes settles the role, and which hosts it makes servers and agents.
func (im *importer) findNodes() error {
	inv := im.Inventory
	if err := inv.Locked(); err != nil {
		return err
	}
	found, _ := contract.RoleSigns(inv)
	if im.Role = cmp.Or(im.Role, found); im.Role == "" {
		return errors.New("the inventory has no group or variable of the lablabs role or of rke2-ansible\n" +
			"If the playbook sets them, add --playbook. A Kubespray inventory needs no import: try 'drover validate'.")
	}
	im.defaults = roleDefaults[im.Role]
	im.old = inv.Resolver(inventory.Context{Defaults: im.defaults})
	byName := map[string]*host{}
	for _, name := range inv.Hosts("all") {
		byName[name] = &host{importer: im, name: name, written: inv.Written(name), config: map[string]value{}, out: map[string]value{}}
		im.hosts = append(im.hosts, byName[name])
	}
	usualServers, usualAgents := im.Role.Groups()
	// The other names are those of an inventory that was half renamed.
	im.serversGroup = im.findGroup("rke2_servers_group_name", usualServers, "masters", "rke2_servers", groupControlPlane)
	im.agentsGroup = im.findGroup("rke2_agents_group_name", usualAgents, "workers", "rke2_agents", groupWorkers)
	var agents []*host
	for _, name := range pick.Add(nil, slices.Concat(inv.Hosts(im.serversGroup), inv.Hosts(im.agentsGroup), inv.Hosts("all"))...) {
		h := byName[name]
		switch kind := h.text(h.get("rke2_type")); {
		case slices.Contains(inv.Hosts(im.serversGroup), name) || kind == "server":
			h.server, im.nodes = true, append(im.nodes, h)
		case slices.Contains(inv.Hosts(im.agentsGroup), name) || kind == "agent" && h.inClusterGroup():
			agents = append(agents, h)
		case h.inClusterGroup():
			im.note("%s is in neither %s nor %s, so it is no node, and drover never contacts it.", name, im.serversGroup, im.agentsGroup)
		}
	}
	if len(im.nodes) == 0 {
		return fmt.Errorf("%s takes its servers from the group %s, which has no hosts; the groups are %s\n"+
			"If the playbook names another group, add --playbook, or -e rke2_servers_group_name=NAME.",
			im.Role.Title(), im.serversGroup, words.List(inv.Groups()))
	}
	im.nodes = append(im.nodes, agents...)
	return nil
}

// findGroup gives the group that a variable names, or else the first of the usual ones that has hosts.
func (im *importer) findGroup(variable string, usual ...string) string {
	for _, h := range im.hosts {
		if v := h.set(variable); v.data != nil {
			return h.text(v)
		}
	}
	return usual[max(0, slices.IndexFunc(usual, func(group string) bool { return len(im.Inventory.Hosts(group)) > 0 }))]
}

func (h *host) inClusterGroup() bool {
	return slices.Contains(h.Inventory.Hosts(cmp.Or(h.text(h.get("rke2_cluster_group_name")), groupCluster)), h.name)
}

// account answers for each variable of the old inventory.
func (im *importer) account() []Variable {
	variables := map[string]Variable{}
	for _, h := range slices.Concat(im.nodes, im.hosts) {
		for name := range h.written {
			if known, seen := variables[name]; !seen || known.Fate == table.WithoutEffect {
				if variable := h.fateOf(name); !seen || variable.Fate != table.WithoutEffect {
					variables[name] = variable
				}
			}
		}
	}
	sorted := []Variable{}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		sorted = append(sorted, variables[name])
	}
	return sorted
}

func (h *host) fateOf(name string) Variable {
	v := h.set(name)
	variable := Variable{Name: name, Origin: v.origin, Fate: table.WithoutEffect}
	switch answer := h.Role.Lookup(name); {
	case h.idle[name] != "":
		variable.Note = h.idle[name]
	case answer == nil && table.OfRKE2Role(name) != nil:
		variable.Note = "It belongs to another role, and " + h.Role.Title() + " does not read it."
	case answer == nil && clashes(name):
		variable.Fate, variable.Note = Own, "It is now "+renamedPrefix+name+", since drover would act on it, and the role does not."
	case answer == nil:
		variable.Fate = Own
	case answer.Fate == table.NotCarriedOver && (!h.asks(v) || answer.IsUsual(h.text(v))):
		variable.Note = "It asks for nothing."
	default:
		variable.Fate, variable.Note = answer.Fate, answer.Answer()
	}
	return variable
}

// carryOwnVariables keeps what is not the role's.
func (h *host) carryOwnVariables() {
	for _, name := range slices.Sorted(maps.Keys(h.written)) {
		v := h.set(name)
		switch v.own = true; {
		case h.Role.Lookup(name) != nil || table.OfRKE2Role(name) != nil:
		case clashes(name):
			h.out[renamedPrefix+name] = v
			h.note("%s: %s is now %s%s: the role does not read it, and drover would. Take the prefix off if you mean it for drover.",
				v.origin, name, renamedPrefix, name)
		case strings.HasSuffix(name, "private_key_file") && isRelative(v.data):
			h.out[name] = v.with(absolute(v.data.(string)))
			h.note("%s: the SSH key was not copied, and %s now has its absolute path.", v.origin, name)
		default:
			h.out[name] = v
		}
	}
	// The new repository has no such ansible.cfg. Of each setting's names the first is written, unless the inventory has one.
	for names, text := range map[string]string{
		"ansible_user ansible_ssh_user":                                   h.Config.RemoteUser,
		"ansible_ssh_private_key_file ansible_private_key_file":           h.Config.PrivateKeyFile,
		"ansible_ssh_common_args ansible_ssh_args ansible_ssh_extra_args": h.Config.SSHArgs,
		"ansible_become_method":                                           h.Config.BecomeMethod,
	} {
		if list := strings.Fields(names); text != "" && !slices.ContainsFunc(list, h.has) {
			h.out[list[0]] = value{data: text, group: groupAll, asked: true, own: true}
		}
	}
	if h.Config.SkipHostKeyCheck {
		h.note("Ansible was told not to check host keys. That is not carried over: drover checks them.")
	}
}
