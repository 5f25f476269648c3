// Package inventory reads an Ansible inventory as ansible-core 2.20 does: hosts files, scripts, group_vars,
// host_vars, extra variables, Vault and SOPS. Load reads it; a Resolver gives the values of a host's variables.
// Nothing here writes a file.
package inventory

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/inventory/sops"
	"github.com/drover-rke2/drover/inventory/vault"
)

// Options says what Load reads.
type Options struct {
	// Sources are the values of -i: files, folders, scripts or lists such as "a,b". Later ones win.
	Sources []string
	// PlaybookDir, if set, is a folder whose group_vars and host_vars go above those of the sources.
	PlaybookDir string
	// Ignore holds regular expressions for further names to skip in a source that is a folder.
	Ignore []string
	// ExtraVars are the values of -e: "k=v k2=v2", "@file", or a YAML or JSON map.
	ExtraVars      []string
	VaultPasswords []vault.Password
	// OnVaultFile, if set, is told of each file encrypted with Vault that is read: by Load, by a lookup or by DecryptFile.
	OnVaultFile func(path string)
	// SOPS decrypts the files of SOPS. Nil means the sops on PATH.
	SOPS *sops.Program
	// Derived groups are filled in order, before group_vars are read.
	Derived []DerivedGroup
	// KnownGroups are the names that mean something to the caller. A group that nearly has one draws a warning.
	KnownGroups []string
}

// DerivedGroup gives a group the hosts of other groups, after any that it has already. As with Ansible's group_by,
// no group gets deeper by it, so precedence stays as it was. A group that would be empty is not made.
type DerivedGroup struct {
	Name     string
	Children []string
}

// Origin is a place in a file. Line is 0 where there is none, as in "-e".
type Origin struct {
	File string
	Line int
}

func (o Origin) String() string {
	if o.Line == 0 {
		return o.File
	}
	return o.File + ":" + strconv.Itoa(o.Line)
}

// MarshalText gives file:line.
func (o Origin) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

func (o Origin) errorf(format string, args ...any) *Error {
	return &Error{o, fmt.Errorf(format, args...)}
}

// Error is a fault at a place in the inventory.
type Error struct {
	Origin Origin
	Err    error
}

func (e *Error) Error() string {
	if e.Origin.File == "" {
		return e.Err.Error()
	}
	return e.Origin.String() + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// Warning is something that Ansible accepts, but that is probably a mistake.
type Warning struct {
	Origin  Origin `json:"origin"`
	Message string `json:"message"`
}

func (w Warning) String() string { return w.Origin.String() + ": " + w.Message }

// Definition says where a variable is set.
type Definition struct {
	Name   string
	Origin Origin
	// OfHost says that Origin sets it for this host alone, not for a group or with -e.
	OfHost bool
	// Overridden are the places that lost to Origin, the strongest first.
	Overridden []Origin
}

// Inventory is a loaded inventory. It does not change, and is safe for concurrent use.
type Inventory struct {
	hosts      map[string]*host
	hostOrder  []*host
	groups     map[string]*group
	groupOrder []*group
	extra      varSet
	dir        string
	folders    []string
	// playbookDir is set only for an import.
	playbookDir string
	keys
	warnings, unread []Warning
	// encrypted are the files that were decrypted; unused are the group_vars and host_vars files that apply to no host.
	encrypted, unused []string
	// locked holds an *Error for each file of SOPS that did not open.
	locked []error
}

// Dir returns the absolute folder of the first source that has one, or else the working folder.
func (inv *Inventory) Dir() string { return inv.dir }

// Decrypt opens the content of a Vault file with the passwords that the inventory was loaded with.
func (inv *Inventory) Decrypt(content []byte) ([]byte, error) {
	plain, err := vault.Decrypt(bytes.TrimSpace(content), inv.passwords)
	return plain, withVaultHint(err)
}

// Warnings returns the near misses that Load noticed.
func (inv *Inventory) Warnings() []Warning { return slices.Clone(inv.warnings) }

// HasGroup reports whether the group exists, with or without hosts.
func (inv *Inventory) HasGroup(name string) bool { return inv.groups[name] != nil }

// Groups returns the names of all groups, in the order in which they were first named.
func (inv *Inventory) Groups() []string { return groupNames(inv.groupOrder) }

// HasHost reports whether the host exists.
func (inv *Inventory) HasHost(name string) bool { return inv.hosts[name] != nil }

// Hosts returns the hosts of a group and of its descendants, in Ansible's order. An unknown group has none.
func (inv *Inventory) Hosts(group string) []string {
	if g := inv.groups[group]; g != nil {
		return hostNames(g.allHosts())
	}
	return nil
}

// Members returns the hosts and the groups that are directly in a group. As in Ansible, "all" has only groups.
func (inv *Inventory) Members(group string) (hosts, children []string) {
	g := inv.groups[group]
	if g == nil {
		return nil, nil
	}
	for _, edge := range g.children {
		children = append(children, edge.child.name)
	}
	if group == groupAll {
		return nil, children
	}
	return hostNames(g.hosts), children
}

// HostOrigin returns the place that first names a host.
func (inv *Inventory) HostOrigin(host string) Origin {
	if h := inv.hosts[host]; h != nil {
		return h.origin
	}
	return Origin{}
}

// GroupOrigin returns the place that first names a group. A derived group has that of the first group that fed it.
func (inv *Inventory) GroupOrigin(group string) Origin {
	if g := inv.groups[group]; g != nil {
		return g.origin
	}
	return Origin{}
}

// Definitions returns the variables that the inventory and -e set for a host, sorted by name.
func (inv *Inventory) Definitions(host string) []Definition {
	h := inv.hosts[host]
	if h == nil {
		return nil
	}
	var definitions []Definition
	position := map[string]int{}
	for _, layer := range inv.layers(h) {
		for _, v := range slices.Backward(layer.list) {
			if i, ok := position[v.name]; ok {
				definitions[i].Overridden = append(definitions[i].Overridden, v.origin)
				continue
			}
			position[v.name] = len(definitions)
			definitions = append(definitions, Definition{Name: v.name, Origin: v.origin, OfHost: layer == &h.vars})
		}
	}
	return pick.Map(slices.Sorted(maps.Keys(position)), func(name string) Definition { return definitions[position[name]] })
}

// Names returns, sorted, every variable that is set for some host. It costs far less than Definitions for each host.
func (inv *Inventory) Names() []string {
	names := map[string]bool{}
	for v := range inv.variables {
		names[v.name] = true
	}
	return slices.Sorted(maps.Keys(names))
}

// layers returns the sets that hold a host's variables, the strongest first.
func (inv *Inventory) layers(h *host) []*varSet {
	return append([]*varSet{&inv.extra, &h.vars}, h.profile.layers...)
}

// variables yields every definition that reaches a host, overridden or not.
func (inv *Inventory) variables(yield func(*variable) bool) {
	seen := map[*varSet]bool{}
	for _, h := range inv.hostOrder {
		for _, layer := range inv.layers(h) {
			if seen[layer] {
				continue
			}
			seen[layer] = true
			for _, v := range layer.list {
				if !yield(v) {
					return
				}
			}
		}
	}
}
