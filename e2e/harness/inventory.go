package harness

import (
	"os"
	"path/filepath"
	"slices"

	"gopkg.in/yaml.v3"
)

// Vars are inventory variables.
type Vars map[string]any

// Inventory is the inventory's folder.
func (c *Cluster) Inventory() string { return c.machines.Inventory() }

// WriteInventoryFile writes a file below the inventory's folder.
func (c *Cluster) WriteInventoryFile(name, content string) {
	c.t.Helper()
	path := filepath.Join(c.Inventory(), name)
	c.must(os.MkdirAll(filepath.Dir(path), 0o755))
	c.must(os.WriteFile(path, []byte(content), 0o644))
}

// SetGroupVars adds variables to a group, over those in its other files. A nil value removes one set earlier.
func (c *Cluster) SetGroupVars(group string, vars Vars) {
	c.t.Helper()
	c.mergeVars(filepath.Join("group_vars", group), vars)
}

// SetHostVars is SetGroupVars for a host.
func (c *Cluster) SetHostVars(host string, vars Vars) {
	c.t.Helper()
	c.mergeVars(filepath.Join("host_vars", host), vars)
}

func (c *Cluster) mergeVars(dir string, vars Vars) {
	c.t.Helper()
	name := filepath.Join(dir, "zz-scenario.yml") // the last file of a folder wins
	merged := Vars{}
	if earlier, err := os.ReadFile(filepath.Join(c.Inventory(), name)); err == nil {
		c.must(yaml.Unmarshal(earlier, &merged))
	}
	for key, value := range vars {
		if merged[key] = value; value == nil {
			delete(merged, key)
		}
	}
	c.writeYAML(name, merged)
}

func (c *Cluster) writeYAML(name string, value any) {
	c.t.Helper()
	text, err := yaml.Marshal(value)
	c.must(err)
	c.WriteInventoryFile(name, string(text))
}

// hostGroup is a group of hosts.yml. Hosts is a node because their order matters.
type hostGroup struct {
	Hosts    yaml.Node             `yaml:"hosts,omitempty"`
	Children map[string]*hostGroup `yaml:"children,omitempty"`
}

func (g *hostGroup) setMember(host string, member bool) {
	g.Hosts.Kind, g.Hosts.Style = yaml.MappingNode, 0
	at := slices.IndexFunc(g.Hosts.Content, func(n *yaml.Node) bool { return n.Value == host })
	switch {
	case member && at < 0:
		g.Hosts.Content = append(g.Hosts.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: host}, &yaml.Node{Kind: yaml.MappingNode})
	case !member && at >= 0:
		g.Hosts.Content = slices.Delete(g.Hosts.Content, at, at+2)
	}
}

// SetGroups puts a host into exactly these groups, such as kube_node. With none it becomes a spare.
func (c *Cluster) SetGroups(host string, groups ...string) {
	c.t.Helper()
	c.editHosts(func(all *hostGroup) {
		for _, name := range groups {
			if all.Children[name] == nil {
				all.Children[name] = &hostGroup{}
			}
		}
		for name, group := range all.Children {
			group.setMember(host, slices.Contains(groups, name))
		}
	})
}

// RemoveHost takes a host out of the inventory altogether.
func (c *Cluster) RemoveHost(host string) {
	c.t.Helper()
	c.SetGroups(host)
	c.editHosts(func(all *hostGroup) { all.setMember(host, false) })
}

func (c *Cluster) editHosts(edit func(all *hostGroup)) {
	c.t.Helper()
	text, err := os.ReadFile(filepath.Join(c.Inventory(), "hosts.yml"))
	c.must(err)
	var file struct{ All hostGroup }
	c.must(yaml.Unmarshal(text, &file))
	edit(&file.All)
	c.writeYAML("hosts.yml", &file)
}
