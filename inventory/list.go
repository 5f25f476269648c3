package inventory

import (
	"bufio"
	"io"
	"slices"

	"github.com/drover-rke2/drover/inventory/jinja"
	"github.com/drover-rke2/drover/inventory/secrecy"
)

// WriteList writes what ansible-inventory --list prints: nothing is rendered, and inline Vault values stay encrypted.
// Secrets and the values of encrypted files are masked unless they are to be shown. With hosts, it lists only those.
func (inv *Inventory) WriteList(w io.Writer, hosts []string, showSecrets bool) error {
	listed := map[string]bool{}
	for _, name := range hosts {
		listed[name] = true
	}
	unlisted := func(name string) bool { return len(hosts) > 0 && !listed[name] }

	out := bufio.NewWriterSize(w, 64<<10)
	format := jsonFormat{showSecrets: showSecrets, indent: "    ", spill: out}
	l := &lister{inv, format, map[*profile]mapping{}}

	var hostvars mapping
	for _, h := range inv.hostOrder {
		if !unlisted(h.name) && slices.ContainsFunc(inv.layers(h), func(layer *varSet) bool { return len(layer.list) > 0 }) {
			hostvars = append(hostvars, entry{key: h.name, value: deferred(func() any { return l.hostVariables(h) })})
		}
	}
	top := mapping{{key: listingMeta, value: mapping{{key: "hostvars", value: hostvars}, {key: "profile", value: "inventory_legacy"}}}}
	for _, g := range inv.groupOrder {
		var members mapping
		hosts, children := inv.Members(g.name)
		for key, names := range map[string][]string{"hosts": slices.DeleteFunc(hosts, unlisted), "children": children} {
			if len(names) > 0 {
				members = append(members, entry{key: key, value: rawFromGo(names, false)})
			}
		}
		if len(members) > 0 {
			top = append(top, entry{key: g.name, value: members})
		}
	}
	// The writer keeps its first error for Flush.
	_, _ = out.Write(append(format.append(nil, top, 0), '\n'))
	return out.Flush()
}

// lister formats the variables of groups once, rather than for each of their hosts.
type lister struct {
	inv       *Inventory
	format    jsonFormat
	byProfile map[*profile]mapping
}

func (l *lister) hostVariables(h *host) mapping {
	const mostProfiles = 64
	inherited, ok := l.byProfile[h.profile]
	if !ok {
		if len(l.byProfile) == mostProfiles {
			clear(l.byProfile)
		}
		inherited = l.overlay(nil, h.profile.layers...)
		l.byProfile[h.profile] = inherited
	}
	return l.overlay(inherited, &l.inv.extra, &h.vars)
}

// overlay puts layers, the strongest first, over sorted entries, and returns sorted entries.
func (l *lister) overlay(below mapping, layers ...*varSet) mapping {
	const depth = 4
	var above mapping
	for _, layer := range slices.Backward(layers) {
		for _, v := range layer.list {
			value := v.value
			if v.secret {
				value = jinja.Secret{Value: value}
			} else if !l.format.showSecrets {
				value = mapLeaves(v.spot(), value, maskRaw)
			}
			above = append(above, entry{key: v.name, value: formatted(l.format.append(nil, value, depth))})
		}
	}
	above = above.lastWins()
	slices.SortFunc(above, byKey)
	merged := make(mapping, 0, len(below)+len(above))
	for _, e := range above {
		i, overrides := slices.BinarySearchFunc(below, e, byKey)
		if merged, below = append(append(merged, below[:i]...), e), below[i:]; overrides {
			below = below[1:]
		}
	}
	return append(merged, below...)
}

func maskRaw(at spot, leaf any) any {
	text, spans := secretParts(at, leaf)
	if len(spans) == 0 {
		return leaf
	}
	if _, unsafe := leaf.(unsafeText); unsafe {
		return unsafeText(secrecy.Hide(text, spans))
	}
	return secrecy.Hide(text, spans)
}
