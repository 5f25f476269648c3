package adopt

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/inventory/jinja"
)

// scope says who can have a value of their own.
type scope int

const (
	// ofCluster values are set once. The first node's counts.
	ofCluster scope = iota
	// ofHost values are set for each host, or once if all agree.
	ofHost
)

type Lines struct {
	nodes  []*spec.Node
	origin func(host, variable string) string
	// order holds the variables as they were first set, and why their comments.
	order []string
	why   map[string]string
	// values is keyed by variable, then by host; the host is empty for the whole cluster.
	values map[string]map[string]any
	// keys is keyed by a key of config.yaml, then by host.
	keys map[string]map[string]any
}

// Empty reports whether the inventory lacks nothing.
func (l *Lines) Empty() bool { return len(l.values) == 0 && len(l.keys) == 0 }

func put(tree *map[string]map[string]any, outer, inner string, value any) {
	if *tree == nil {
		*tree = map[string]map[string]any{}
	}
	if (*tree)[outer] == nil {
		(*tree)[outer] = map[string]any{}
	}
	if _, set := (*tree)[outer][inner]; !set {
		(*tree)[outer][inner] = value
	}
}

func (l *Lines) set(n Node, where scope, variable string, value any, why string) {
	if l.values[variable] == nil {
		if l.order = append(l.order, variable); l.why == nil {
			l.why = map[string]string{}
		}
		l.why[variable] = why
	}
	host := n.Host
	if where == ofCluster {
		host = ""
	}
	put(&l.values, variable, host, value)
}

func (l *Lines) setKey(n Node, key string, value any) { put(&l.keys, key, n.Host, value) }

// agreed returns the value that all of those nodes have, if there is one.
func agreed(byHost map[string]any, nodes []*spec.Node) (any, bool) {
	if len(nodes) == 0 {
		return nil, false
	}
	value := byHost[nodes[0].Host]
	return value, value != nil && !slices.ContainsFunc(nodes, func(n *spec.Node) bool { return !reflect.DeepEqual(byHost[n.Host], value) })
}

// neverShared are the variables that would clash with the next host's.
var neverShared = []string{"ip", "ip6", "kube_override_hostname"}

// byFile sorts the lines by the host whose file they belong in; the host is empty for all.
func (l *Lines) byFile() map[string]map[string]any {
	var files map[string]map[string]any
	for variable, byHost := range l.values {
		if value, all := agreed(byHost, l.nodes); all && !slices.Contains(neverShared, variable) {
			byHost = map[string]any{"": value}
		}
		for host, value := range byHost {
			put(&files, host, variable, value)
		}
	}
	putKey := func(host, variable, key string, value any) {
		put(&files, host, variable, map[string]any{})
		files[host][variable].(map[string]any)[key] = value
	}
	for key, byHost := range l.keys {
		known, _ := rke2.LookupConfigKey(key)
		for variable, servers := range map[string]bool{"rke2_server_config": true, "rke2_agent_config": false} {
			nodes := pick.Where(l.nodes, func(n *spec.Node) bool { return n.Role.Server() == servers })
			value, all := agreed(byHost, nodes)
			for _, n := range nodes {
				switch own := byHost[n.Host]; {
				case own == nil:
				case !all && servers && known.Shared: // the servers must agree on it
					value, all = own, true
				case !all || strings.HasPrefix(key, "node-external") || strings.HasSuffix(key, "-address"):
					putKey(n.Host, "rke2_host_config", key, own)
					all = false
				}
			}
			if all {
				putKey("", variable, key, value)
			}
		}
	}
	return files
}

// String spells the lines as YAML, with a comment before each file.
func (l *Lines) String() string {
	files := l.byFile()
	var text strings.Builder
	for _, host := range slices.Sorted(maps.Keys(files)) {
		if host == "" {
			text.WriteString("# ---- group_vars/all/adopted.yml\n")
		} else {
			fmt.Fprintf(&text, "# ---- host_vars/%s/adopted.yml\n", host)
		}
		lastWhy := ""
		for _, variable := range append(slices.Clone(l.order), "rke2_server_config", "rke2_agent_config", "rke2_host_config") {
			value, set := files[host][variable]
			if !set {
				continue
			}
			if why := l.comment(host, variable, value); why != lastWhy {
				text.WriteString("# " + why + "\n")
				lastWhy = why
			}
			text.WriteString(spell(variable, value))
		}
	}
	return text.String()
}

func (l *Lines) comment(host, variable string, value any) string {
	for _, n := range l.nodes {
		if origin := l.origin(n.Host, variable); origin != "" && (host == "" || host == n.Host) {
			if _, isMap := value.(map[string]any); isMap {
				return "add this to the map at " + origin
			}
			return "this replaces the value at " + origin
		}
	}
	return cmp.Or(l.why[variable], "from config.yaml and its drop-ins")
}

// vaulted stands for a secret, which is never printed. It names a variable for the operator to set.
type vaulted string

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func (v vaulted) MarshalYAML() (any, error) {
	name := "vault_" + notInName.ReplaceAllString(strings.ToLower(string(v)), "_")
	return &yaml.Node{
		Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: "{{ " + name + " }}",
		LineComment: "a secret: copy it from the host into a vault, as " + name,
	}, nil
}

// literal is a text from a host, which the inventory must not take for a template.
type literal string

func (t literal) MarshalYAML() (any, error) {
	if text := string(t); jinja.IsTemplate(text) {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!unsafe", Style: yaml.DoubleQuotedStyle, Value: text}, nil
	}
	return string(t), nil
}

func spell(variable string, value any) string {
	text, err := rke2.MarshalYAML(map[string]any{variable: value})
	if err != nil {
		return fmt.Sprintf("# %s cannot be written: %v\n", variable, err)
	}
	return string(text)
}
