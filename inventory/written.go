package inventory

import (
	"slices"

	"github.com/drover-rke2/drover/internal/pick"
)

type (
	// Template is a text with Jinja in it, not rendered.
	Template string
	// Sealed is the envelope of an inline Vault value.
	Sealed string
	// Decimal is a number with a fraction as it was spelled, since 1.30 may be a version.
	Decimal string
)

// Written is a variable as its file has it.
type Written struct {
	// Data is like a Value's, but may also hold a Template, a Sealed and a Decimal. A string is never to be rendered.
	Data   any
	Origin Origin
	// Group is the group that sets it. It is empty for the host's own, and "all" for one of -e.
	Group string
	// Encrypted says that its file is encrypted as a whole.
	Encrypted bool
}

// Written returns, by name, the definitions that count for a host.
func (inv *Inventory) Written(host string) map[string]Written {
	h := inv.hosts[host]
	if h == nil {
		return nil
	}
	owners := map[*varSet]string{&inv.extra: groupAll}
	for _, g := range h.profile.groups {
		owners[&g.inline] = g.name
		for i := range g.files {
			owners[&g.files[i]] = g.name
		}
	}
	written := map[string]Written{}
	for _, layer := range slices.Backward(inv.layers(h)) {
		for _, v := range layer.list {
			written[v.name] = Written{Data: asWritten(v.value, v.text), Origin: v.origin, Group: owners[layer], Encrypted: v.secret}
		}
	}
	return written
}

// EncryptedFiles lists the files that were decrypted.
func (inv *Inventory) EncryptedFiles() []string { return slices.Clone(inv.encrypted) }

func asWritten(raw any, text string) any {
	switch raw := raw.(type) {
	case []any:
		return pick.Map(raw, func(item any) any { return asWritten(item, "") })
	case mapping:
		fields := make(map[string]any, len(raw))
		for _, e := range raw {
			fields[scalarText(e.key)] = asWritten(e.value, e.text)
		}
		return fields
	case unsafeText:
		return string(raw)
	case *template:
		return Template(raw.text)
	case *sealed:
		return Sealed(raw.envelope)
	case float64:
		if spelled, err := typedScalar(implicitTag(text), text); err == nil && spelled == raw {
			return Decimal(text)
		}
	}
	return raw
}
