package contract

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

const (
	// ReleaseSubject is the cluster's version of RKE2.
	ReleaseSubject = "release"
	addonPrefix    = "add-on "
	// wholeKey is the only key of a subject that is not taken apart.
	wholeKey = ""
	// orderSuffix ends the key that holds the order of a list's named items.
	orderSuffix = "#order"
)

// AddonSubject is an add-on of the cluster. Its content is its objects.
func AddonSubject(name string) string { return addonPrefix + name }

// place is a subject on a host or, without one, of the cluster.
type place struct{ host, subject string }

// keys holds a subject's settings by their whole path.
type keys map[string]setting

// setting has as its name the part of its path that a reader knows.
type setting struct{ name, value string }

// outcome is all that a cluster asks for.
type outcome map[place]keys

// outcomeOf leaves out the hosts that are as in base, which may be nil.
func outcomeOf(c, base *spec.Cluster) outcome {
	o := outcome{}
	release := fmt.Sprint(c.Release.Version, c.Release.Kubernetes)
	if c.Release.Version.IsZero() && c.Release.Kubernetes.IsZero() {
		release = c.Release.Channel
	}
	o.whole("", ReleaseSubject, release)
	for _, a := range c.Addons {
		o[place{"", AddonSubject(a.Name)}] = keysOf(a.Content)
	}
	shared := func(c *spec.Cluster, n *spec.Node) []any {
		if !n.Role.Server() {
			return []any{n, c.Token, c.AgentToken}
		}
		return []any{n, c.Token, c.AgentToken, c.Manifests, c.Local.SnapshotRecipients}
	}
	for _, n := range c.Nodes {
		n.Proxy.NoProxyNodes = nil // they follow the groups
		if base == nil || !reflect.DeepEqual(shared(c, n), shared(base, base.Node(n.Host))) {
			o.addNode(c, n)
		}
	}
	return o
}

func (o outcome) whole(host, subject string, content any) {
	o[place{host, subject}] = keys{wholeKey: {value: fmt.Sprint(content)}}
}

// addNode names each subject as a plan does.
func (o outcome) addNode(c *spec.Cluster, n *spec.Node) {
	needs := prepare.For(n)
	files, _ := c.Files(n, rke2.Tokens{Server: c.Token, Agent: c.AgentToken}) // what cannot be rendered is not asked for
	for _, file := range append(files, needs.Files...) {
		o[place{n.Host, file.Path}] = keysOf(file.Content)
	}
	for _, setting := range needs.Settings {
		o.whole(n.Host, setting.Name, true)
	}
	for _, file := range n.Site.Files {
		o.whole(n.Host, file.Dest, file.Mode)
	}
	for _, hook := range n.Site.Hooks {
		o.whole(n.Host, "hook "+hook.Name, true)
	}
	for key, text := range n.Labels {
		o.whole(n.Host, "label "+key+"="+text, true)
	}
	for _, key := range n.NullLabels {
		o.whole(n.Host, "remove label "+key, true)
	}
	for _, taint := range n.Taints {
		o.whole(n.Host, "taint "+taint.String(), true)
	}
	if n.Site.Firewall {
		o.whole(n.Host, record.FirewallPath, true)
	}
	if recipients := c.Local.SnapshotRecipients; len(recipients) > 0 {
		o.whole(n.Host, record.RecipientsPath, recipients)
	}
}

func changedKeys(before, after keys) keys {
	changed := keys{}
	for _, side := range []keys{before, after} {
		for key, setting := range side {
			if before[key] != after[key] {
				changed[key] = setting
			}
		}
	}
	return changed
}

// keysOf takes apart YAML documents or, failing that, lines.
func keysOf(content []byte) keys {
	k := keys{}
	k.addText("", "", content)
	return k
}

func (k keys) addText(path, name string, text []byte) {
	if documents, isYAML := mapsIn(text); isYAML {
		for _, document := range documents {
			at := path
			if metadata, isObject := document["metadata"].(tree); isObject {
				at = keyUnder(path, fmt.Sprint(document["kind"], "/", metadata["namespace"], "/", metadata["name"]))
			}
			k.add(at, name, document)
		}
		return
	}
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		// The items of a list such as NO_PROXY come from several variables.
		if key, list, _ := strings.Cut(line, "="); strings.Contains(list, ",") {
			for item := range strings.SplitSeq(strings.Trim(list, `"`), ",") {
				k.addItem(keyUnder(path, key), key, item)
			}
		} else {
			k.addItem(path, name, line)
		}
	}
}

func mapsIn(text []byte) (documents []tree, isYAML bool) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document tree
		if err := decoder.Decode(&document); err != nil {
			return documents, errors.Is(err, io.EOF)
		}
		documents = append(documents, document)
	}
}

func (k keys) add(path, name string, data any) {
	switch data := data.(type) {
	case tree:
		for key, field := range data {
			k.add(keyUnder(path, key), key, field)
		}
		if len(data) == 0 && path != "" {
			k.set(path, name, "{}")
		}
	case []any:
		for i, item := range data {
			if text, isScalar := scalarText(item); isScalar {
				k.addItem(path, name, text)
			} else if fields, _ := item.(tree); fields["name"] != nil {
				k.add(keyUnder(path, fmt.Sprint(fields["name"])), name, item)
				k.set(path+orderSuffix, name, fmt.Sprint(fields["name"]))
			} else {
				k.add(keyUnder(path, strconv.Itoa(i)), name, item)
			}
		}
	default:
		if text := fmt.Sprint(data); strings.Contains(text, "\n") {
			k.addText(path, name, []byte(text))
		} else {
			k.set(path, name, text)
		}
	}
}

// addItem knows an item by its text or, if it is name=value, by that name: its place in the list means nothing.
func (k keys) addItem(path, name, item string) {
	if key, text, named := strings.Cut(item, "="); named {
		key = strings.TrimSpace(key)
		k.set(keyUnder(path, key), key, text)
	} else {
		k.set(keyUnder(path, item), cmp.Or(name, item), "")
	}
}

// set keeps all the values of a key that is repeated.
func (k keys) set(path, name, text string) {
	k[path] = setting{name, k[path].value + text + "\n"}
}

func keyUnder(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }
