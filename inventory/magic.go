package inventory

import (
	"cmp"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
)

const (
	factPrefix = "ansible_"
	allFacts   = "ansible_facts"
)

// awaitedFact stands for any fact of a host that has not been observed.
var awaitedFact = &variable{}

// notFacts are the starts of the names, after "ansible_", of connection settings and of Ansible's own state.
var notFacts = []string{
	"ssh_", "become", "sudo", "su_", "python_interpreter", "shell_", "private_key", "pass", "port", "connection", "timeout",
	"pipelining", "scp_", "sftp_", "control_", "host_key_", "remote_", "group_priority", "paramiko_", "winrm_", "psrp_",
	"play_", "run_tags", "skip_tags", "limit", "check_mode", "diff_mode", "verbosity", "version", "forks", "config_file", "managed",
}

// isFact goes by exclusion, since each network interface is a fact of its own: ansible_eth0.
func isFact(name string) bool {
	rest, ok := strings.CutPrefix(name, factPrefix)
	return ok && rest != "host" && rest != "user" &&
		!slices.ContainsFunc(notFacts, func(start string) bool { return strings.HasPrefix(rest, start) })
}

var magicNames = []string{"group_names", "inventory_hostname", "inventory_hostname_short", "inventory_dir", "inventory_file"}

// magic returns one of the variables that Ansible gives every host, or nil.
func (r *Resolver) magic(view *hostView, name string) *variable {
	switch name {
	case "group_names":
		return view.profile.groupNames
	case "inventory_dir", "inventory_file":
		// These are alike for the hosts of one source, and no variable's name holds a NUL.
		key := name + "\x00" + view.source
		if r.globals[key] == nil {
			r.globals[key] = &variable{name: name}
			if view.source != "" && name == "inventory_file" {
				r.globals[key].value = view.source
			} else if name == "inventory_dir" {
				r.globals[key].value = filepath.Dir(cmp.Or(view.source, filepath.Join(r.inv.dir, "-")))
			}
		}
		return r.globals[key]
	case "inventory_hostname", "inventory_hostname_short":
		if view.identity == nil {
			short := view.name
			if _, err := netip.ParseAddr(short); err != nil {
				short, _, _ = strings.Cut(short, ".")
			}
			view.identity = map[string]*variable{
				"inventory_hostname":       {name: "inventory_hostname", value: view.name, personal: true},
				"inventory_hostname_short": {name: "inventory_hostname_short", value: short, personal: true},
			}
		}
		return view.identity[name]
	}
	return nil
}

// groupHosts is the variable "groups".
type groupHosts struct {
	inv   *Inventory
	lists map[string][]any
}

func (g *groupHosts) Lookup(name string) (any, bool, error) {
	if !g.inv.HasGroup(name) {
		return nil, false, nil
	}
	if g.lists[name] == nil {
		g.lists[name] = rawFromGo(g.inv.Hosts(name), false).([]any)
	}
	return g.lists[name], true, nil
}

func (g *groupHosts) Keys() []string { return g.inv.Groups() }

// allHostVars is the variable "hostvars". Its scope is that of the template that reads it.
type allHostVars struct{ reader *scope }

func (a allHostVars) Lookup(name string) (any, bool, error) {
	if !a.reader.inv.HasHost(name) {
		return nil, false, nil
	}
	view, err := a.reader.view(name)
	return &scope{Resolver: a.reader.Resolver, host: view, trace: a.reader.trace, foreign: true}, true, err
}

func (a allHostVars) Keys() []string { return hostNames(a.reader.inv.hostOrder) }

// Keys lists the host's variables, for a template that walks hostvars[name].
func (s *scope) Keys() []string {
	names := slices.AppendSeq(slices.Clone(magicNames), maps.Keys(s.host.facts))
	for _, definition := range s.inv.Definitions(s.host.name) {
		names = append(names, definition.Name)
	}
	if !s.foreign {
		// The list is this host's own.
		s.lookUp("inventory_hostname")
	}
	slices.Sort(names)
	return slices.Compact(names)
}
