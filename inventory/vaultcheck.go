package inventory

import (
	"slices"
	"strings"
)

// VaultReport is the outcome of CheckVault.
type VaultReport struct {
	// Opened are the encrypted files and inline values that the passwords, or the keys of SOPS, open.
	Opened []Origin
	// Failed holds an *Error for each that they do not.
	Failed []error
	// InTheClear are values that look like secrets, and are not encrypted.
	InTheClear []Warning
}

// CheckVault opens every encrypted value: also those that are overridden, and those in files that apply to no host.
func (inv *Inventory) CheckVault() VaultReport {
	report := VaultReport{Failed: slices.Clone(inv.locked)}
	variables := slices.Collect(inv.variables)
	for _, g := range inv.groupOrder {
		variables = append(variables, g.inline.list...)
		for _, set := range g.files {
			variables = append(variables, set.list...)
		}
	}
	variables = append(variables, inv.extra.list...)
	encrypted := slices.Clone(inv.encrypted)
	for _, path := range inv.unused {
		l := &loader{inv: &Inventory{keys: inv.keys}}
		f := l.readFile(path)
		// That such a file does not parse is no concern of Vault's.
		report.Failed = append(report.Failed, l.errs...)
		if f != nil {
			variables = append(variables, l.parseVariables(f)...)
		}
		encrypted, report.Failed = append(encrypted, l.inv.encrypted...), append(report.Failed, l.inv.locked...)
	}
	for _, path := range encrypted {
		report.Opened = append(report.Opened, Origin{File: path})
	}

	seen := map[any]bool{}
	for _, v := range variables {
		if seen[v] {
			continue
		}
		seen[v] = true
		mapLeaves(v.spot(), v.value, func(at spot, leaf any) any {
			if s, ok := leaf.(*sealed); ok && !seen[s] {
				seen[s] = true
				if _, err := s.open(inv.passwords); err != nil {
					report.Failed = append(report.Failed, explain(v, err, nil))
				} else {
					report.Opened = append(report.Opened, s.origin)
				}
			}
			if w, ok := inTheClear(v, at, leaf); ok && !seen[w] {
				seen[w], report.InTheClear = true, append(report.InTheClear, w)
			}
			return nil
		})
	}
	return report
}

func inTheClear(v *variable, at spot, leaf any) (Warning, bool) {
	text, spans := secretParts(at, leaf)
	name := v.name
	if at.key != v.name {
		name = at.key + " in " + v.name
	}
	switch {
	case v.secret || v.origin == extraOrigin:
	case strings.HasPrefix(text, "$ANSIBLE_VAULT;"):
		return Warning{v.origin, name + " lacks the !vault tag, so it is used without being decrypted"}, true
	case len(spans) > 0:
		return Warning{v.origin, name + " looks like a secret, and is stored in the clear"}, true
	}
	return Warning{}, false
}
