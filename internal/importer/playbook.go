package importer

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/inventory"
)

// Playbook is what the play that runs the role adds to the inventory.
type Playbook struct {
	// Dir is where Ansible looks for files, group_vars and host_vars.
	Dir string
	// ExtraVars holds the play's variables as values of -e, the weakest first. Like those, they beat the inventory's.
	ExtraVars []string

	origins map[string]inventory.Origin
	// unread are the places that set variables while the playbook runs.
	unread []inventory.Origin
}

func (p Playbook) originOf(name string, origin inventory.Origin) string {
	if own, found := p.origins[name]; found && origin.Line == 0 {
		return own.String()
	}
	return origin.String()
}

type play struct {
	Vars      yaml.Node
	VarsFiles yaml.Node   `yaml:"vars_files"`
	Prompts   []yaml.Node `yaml:"vars_prompt"`
	PreTasks  []yaml.Node `yaml:"pre_tasks"`
	Roles     []yaml.Node
	Tasks     []yaml.Node
}

// ReadPlaybook reads the variables of the play that runs a role with rke2 in its name.
func ReadPlaybook(path string) (Playbook, error) {
	p := Playbook{Dir: filepath.Dir(path), origins: map[string]inventory.Origin{}}
	content, err := os.ReadFile(path)
	if err != nil {
		return p, err
	}
	var plays []play
	if err := yaml.Unmarshal([]byte(inventory.Text(content)), &plays); err != nil {
		return p, fmt.Errorf("%s is no list of plays: %w", path, err)
	}
	found := false
	for _, play := range plays {
		for _, task := range slices.Concat(play.PreTasks, play.Tasks) {
			p.findUnread(path, &task)
		}
		for _, prompt := range play.Prompts {
			p.unread = append(p.unread, inventory.Origin{File: path, Line: prompt.Line})
		}
		calls := slices.DeleteFunc(slices.Concat(play.Roles, play.Tasks), func(call yaml.Node) bool {
			return !strings.Contains(roleOf(&call), "rke2")
		})
		if len(calls) == 0 {
			continue
		}
		earlier := p.ExtraVars
		if p.ExtraVars = nil; p.readPlay(path, play, calls) != nil || found && !slices.Equal(earlier, p.ExtraVars) {
			return p, fmt.Errorf("%s: the role's variables differ from play to play, or are no map\n"+
				"Move them into group_vars, and import again.", path)
		}
		found = true
	}
	if !found {
		return p, fmt.Errorf("%s has no play that runs a role with rke2 in its name\n"+
			"Name the playbook that has it, not one that imports it.", path)
	}
	return p, nil
}

func (p *Playbook) findUnread(path string, task *yaml.Node) {
	if field(task, "include_vars").Kind != 0 || field(task, "set_fact").Kind != 0 {
		p.unread = append(p.unread, inventory.Origin{File: path, Line: task.Line})
	}
	for _, inner := range field(task, "block").Content {
		p.findUnread(path, inner)
	}
}

var playbookDir = regexp.MustCompile(`^\{\{\s*playbook_dir\s*\}\}/`)

func (p *Playbook) readPlay(path string, play play, calls []yaml.Node) error {
	if err := p.add(path, &play.Vars); err != nil {
		return err
	}
	for _, file := range append(play.VarsFiles.Content, &play.VarsFiles) {
		name := playbookDir.ReplaceAllString(file.Value, "")
		if file != &play.VarsFiles && file.Kind == yaml.SequenceNode {
			p.unread = append(p.unread, inventory.Origin{File: path, Line: file.Line}) // the first that exists for each host
		}
		if name == "" {
			continue
		}
		if _, err := os.Stat(filepath.Join(p.Dir, "vars", name)); err == nil {
			name = filepath.Join("vars", name)
		}
		if !filepath.IsAbs(name) {
			name = filepath.Join(p.Dir, name)
		}
		p.ExtraVars = append(p.ExtraVars, "@"+name)
	}
	for _, call := range calls {
		// Beside its keywords, the entry of a role may hold variables.
		parameters := &yaml.Node{Kind: yaml.MappingNode}
		for pair := range slices.Chunk(call.Content, 2) {
			if strings.Contains(pair[0].Value, "rke2") || pair[0].Value == "disable_kube_proxy" || pair[0].Value == "k8s_node_label" {
				parameters.Content = append(parameters.Content, pair...)
			}
		}
		for _, variables := range []*yaml.Node{field(&call, "vars"), parameters} {
			if err := p.add(path, variables); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Playbook) add(path string, variables *yaml.Node) error {
	if len(variables.Content) == 0 {
		return nil
	}
	if variables.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d has no map", variables.Line)
	}
	for pair := range slices.Chunk(variables.Content, 2) {
		p.origins[pair[0].Value] = inventory.Origin{File: path, Line: pair[0].Line}
	}
	text, err := yaml.Marshal(inFlow(variables))
	p.ExtraVars = append(p.ExtraVars, string(text))
	return err
}

// inFlow copies a node in the style that -e takes, without comments.
func inFlow(n *yaml.Node) *yaml.Node {
	flow := &yaml.Node{Kind: n.Kind, Tag: n.Tag, Value: n.Value, Style: n.Style, Anchor: n.Anchor, Alias: n.Alias}
	switch {
	case n.Kind == yaml.MappingNode || n.Kind == yaml.SequenceNode:
		flow.Style |= yaml.FlowStyle
	case n.Tag == "!!null":
		flow.Value = "null"
	}
	for _, child := range n.Content {
		flow.Content = append(flow.Content, inFlow(child))
	}
	return flow
}

// field gives a map's value, or an empty node.
func field(n *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(n.Content, 2) {
		if n.Kind == yaml.MappingNode && strings.TrimPrefix(pair[0].Value, "ansible.builtin.") == key {
			return pair[1]
		}
	}
	return &yaml.Node{}
}

// roleOf names the role of an entry of roles, or of a task.
func roleOf(call *yaml.Node) string {
	name := call.Value + field(call, "role").Value + field(field(call, "include_role"),
		"name").Value + field(field(call, "import_role"), "name").Value
	return strings.ToLower(name)
}
