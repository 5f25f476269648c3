package rke2

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/internal/pick"
)

// Config holds keys of config.yaml. A value is a string, a bool, an int or a []string.
type Config map[string]any

// File renders config.yaml with sorted keys. Every string is quoted, since RKE2 applies
// YAML 1.1 typing first and would read 0644 as 420.
func (c Config) File() (File, error) {
	quoted := func(text string) *yaml.Node {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Style: yaml.DoubleQuotedStyle}
	}
	root := &yaml.Node{Kind: yaml.MappingNode}
	for _, key := range slices.Sorted(maps.Keys(c)) {
		var node *yaml.Node
		switch value := c[key].(type) {
		case string:
			node = quoted(value)
		case bool, int:
			node = &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(value)}
		case []string:
			node = &yaml.Node{Kind: yaml.SequenceNode, Content: pick.Map(value, quoted)}
		default:
			return File{}, fmt.Errorf("config key %s cannot hold a %T", key, value)
		}
		root.Content = append(root.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, node)
	}
	return YAMLFile(ConfigPath, root)
}

// ParseConfig merges config.yaml and its drop-ins, given in reading order, as RKE2 does:
// a later key replaces the earlier value, and key+ appends to it.
func ParseConfig(documents ...[]byte) (Config, error) {
	config := Config{}
	for _, document := range documents {
		var root yaml.Node
		if err := yaml.Unmarshal(document, &root); err != nil {
			return nil, err
		}
		if len(root.Content) == 0 || root.Content[0].Tag == "!!null" {
			continue
		}
		pairs := root.Content[0]
		if pairs.Kind != yaml.MappingNode {
			return nil, fmt.Errorf("line %d: expected keys and values", pairs.Line)
		}
		for i := 0; i+1 < len(pairs.Content); i += 2 {
			key, appends := strings.CutSuffix(pairs.Content[i].Value, "+")
			value := configValue(pairs.Content[i+1])
			if appends {
				value = append(config.List(key), Config{key: value}.List(key)...)
			}
			config[key] = value
		}
	}
	return config, nil
}

func configValue(node *yaml.Node) any {
	if node.Alias != nil {
		node = node.Alias
	}
	if node.Kind == yaml.SequenceNode {
		return pick.Map(node.Content, func(item *yaml.Node) string { return item.Value })
	}
	if node.Style == 0 {
		switch strings.ToLower(node.Value) {
		case "true", "yes", "on":
			return true
		case "false", "no", "off":
			return false
		case "null", "~":
			return ""
		}
		if number, err := strconv.ParseInt(node.Value, 0, 0); err == nil {
			return int(number)
		}
	}
	return node.Value
}

// List returns a key's items; a scalar is one item.
func (c Config) List(key string) []string {
	switch value := c[key].(type) {
	case nil:
		return nil
	case []string:
		return slices.Clone(value)
	default:
		if value == "" {
			return nil
		}
		return []string{fmt.Sprint(value)}
	}
}

// Words is List for the keys whose items RKE2 also splits at commas.
func (c Config) Words(key string) []string {
	return strings.FieldsFunc(strings.Join(c.List(key), ","), func(r rune) bool { return r == ',' || r == ' ' })
}

// Text returns a scalar key. Of a repeated one, the last value counts.
func (c Config) Text(key string) string {
	if items := c.List(key); len(items) > 0 {
		return items[len(items)-1]
	}
	return ""
}

// Bool returns a switch; an absent one is off.
func (c Config) Bool(key string) bool {
	on, _ := strconv.ParseBool(c.Text(key))
	return on
}

// Same reports whether two configs mean the same to RKE2, apart from some keys.
func (c Config) Same(other Config, except ...string) bool {
	lists := func(config Config) map[string][]string {
		values := map[string][]string{}
		for key := range config {
			if !slices.Contains(except, key) {
				values[key] = config.List(key)
			}
		}
		return values
	}
	return maps.EqualFunc(lists(c), lists(other), slices.Equal)
}

// SplitFlag takes apart a component's --name=value. A flag without a value is a switch.
func SplitFlag(text string) (name, value string) {
	name, value, found := strings.Cut(strings.TrimLeft(text, "-"), "=")
	if !found {
		value = "true"
	}
	return name, value
}
