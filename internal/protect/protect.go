// Package protect finds the protections that a change of a node's files takes away. The contract's table has the rules.
package protect

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/internal/rke2"
)

// Rule is one protection, with the settings that provide it.
type Rule struct {
	// Name begins a sentence.
	Name string
	// Variables are the names that set it. Each may hold one *.
	Variables []string
	Settings  []Setting
	// PerHost says that hosts of one role may differ in it.
	PerHost bool
}

// Setting is a value in a rendered file.
type Setting struct {
	// File is a base name. Key is a path in it, and may hold one *: see settingsOf.
	File, Key string
	// Default holds where the file lacks the key.
	Default []string
	Weaker  Comparison
}

// Comparison says how a value has become weaker, or nothing.
type Comparison func(had, has []string) string

// Covers reports whether a variable sets the protection.
func (r Rule) Covers(variable string) bool {
	return slices.ContainsFunc(r.Variables, func(pattern string) bool { return matches(pattern, variable) })
}

func matches(pattern, name string) bool {
	prefix, suffix, open := strings.Cut(pattern, "*")
	return name == pattern || open && len(name) >= len(pattern)-1 && strings.HasPrefix(name, prefix) && strings.HasSuffix(name, suffix)
}

// Lost gives a sentence for each setting that is weaker in a file's new content. It quotes no secret.
func Lost(rules []Rule, file string, before, after []byte) (losses []string) {
	var had, has map[string][]string
	for _, rule := range rules {
		for _, setting := range rule.Settings {
			if setting.File != path.Base(file) {
				continue
			}
			if had == nil {
				had, has = settingsOf(file, before), settingsOf(file, after)
			}
			keys := slices.Concat(slices.Collect(maps.Keys(had)), slices.Collect(maps.Keys(has)))
			slices.Sort(keys)
			for _, key := range slices.Compact(keys) {
				if !matches(setting.Key, key) {
					continue
				}
				if how := setting.Weaker(setting.value(had, key), setting.value(has, key)); how != "" {
					losses = append(losses, fmt.Sprintf("%s: %s in %s %s.", rule.Name, key, setting.File, how))
				}
			}
		}
	}
	return losses
}

func (s Setting) value(settings map[string][]string, key string) []string {
	if value := settings[key]; len(value) > 0 {
		return value
	}
	return s.Default
}

// settingsOf flattens a file. In config.yaml a component's flag is "kube-apiserver-arg.name". Elsewhere dots part the levels,
// an item of a list is "list[its name]", and a HelmChartConfig's values begin at "spec.valuesContent".
func settingsOf(file string, content []byte) map[string][]string {
	settings := map[string][]string{}
	if file != rke2.ConfigPath {
		var document any
		_ = yaml.Unmarshal(content, &document) // what RKE2 cannot read protects nothing
		flatten(settings, "", document)
		return settings
	}
	config, _ := rke2.ParseConfig(content) // likewise
	for key := range config {
		if !strings.HasSuffix(key, "-arg") {
			settings[key] = config.Words(key)
			continue
		}
		for _, argument := range config.List(key) {
			name, value := rke2.SplitFlag(argument)
			settings[key+"."+name] = append(settings[key+"."+name], strings.Split(value, ",")...)
		}
	}
	return settings
}

func flatten(settings map[string][]string, key string, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		settings[key] = []string{"set"}
		for name, inner := range value {
			if text, isText := inner.(string); isText && name == "valuesContent" {
				_ = yaml.Unmarshal([]byte(text), &inner) // it then counts as one text
			}
			flatten(settings, strings.TrimPrefix(key+"."+name, "."), inner)
		}
	case []any:
		for _, item := range value {
			fields, _ := item.(map[string]any)
			issuer, _ := fields["issuer"].(map[string]any)
			if name, named := cmp.Or(fields["name"], issuer["url"]).(string); named {
				flatten(settings, key+"["+name+"]", item)
			}
		}
	default:
		settings[key] = []string{fmt.Sprint(value)}
	}
}
